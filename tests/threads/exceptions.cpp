// An exception from the caller's code must reach the caller on any number of threads. Each test has many places that
// throw, and expects the first of them.

#include <numeric>
#include <residua/batch/curve_fit_batch.hpp>
#include <residua/sparse.hpp>
#include <vector>

#include "support/catch.hpp"

namespace thread_exceptions {

using namespace residua;
using Eigen::VectorXd;

/// Says where it was thrown.
struct Failure {
  double place;
};

constexpr double nothing_thrown = -1;

template <class Call>
double place_of_failure(Call call) {
  try {
    call();
  } catch (const Failure& failure) {
    return failure.place;
  }
  return nothing_thrown;
}

/// A line through the origin, which throws from `limit` on.
struct ShortLine {
  double limit = INFINITY;

  double operator()(double x, const VectorXd& p) const { return x < limit ? p[0] * x : throw Failure{x}; }
};

const VectorXd start = VectorXd::Ones(1);

/// A solver that is named keeps a fit from starting on a subsample, which one thread would take.
const LevenbergMarquardt all_rows;

TEST_CASE("an exception from a model or a loss leaves a fit") {
  const Threads threads{GENERATE(1, 2, 3)};
  const VectorXd x = VectorXd::LinSpaced(30001, 0, 30000), y = 2 * x;
  // The last row of the first chunk is reached later than the first row of the second.
  for (const double limit : {0, 4095, 20000, 30000}) {
    CHECK(place_of_failure([&] { return curve_fit(ShortLine{limit}, x, y, start, all_rows, threads); }) == limit);
  }
  const Loss loss{[](auto u) { return abs(u) < 9000 ? u * u / 2 : throw Failure{9000}; }, 1.0};
  CHECK(place_of_failure([&] { return curve_fit(ShortLine{}, x, y, start, all_rows, threads, loss); }) == 9000);

  const auto afterwards = curve_fit(ShortLine{}, x, y, start, all_rows, threads);
  CHECK_THAT(afterwards.parameters[0], WithinRel(2, 1e-9));
  CHECK(afterwards.threads == detail::threads_for(threads.count, threads.count));
}

TEST_CASE("an exception from a model or a progress callback leaves a batch") {
  const Threads threads{GENERATE(1, 2, 3)};
  const Eigen::MatrixXd x = VectorXd::LinSpaced(4000, 0, 3999).reshaped(10, 400), y = 2 * x;
  for (const double limit : {0, 79, 3999}) {
    CHECK(place_of_failure([&] { return curve_fit_batch(ShortLine{limit}, x, y, start, threads); }) == limit);
  }
  const OnProgress progress{[](Index /*done*/, Index total) { throw Failure{double(total)}; }};
  CHECK(place_of_failure([&] { return curve_fit_batch(ShortLine{}, x, y, start, threads, progress); }) == 400);
}

TEST_CASE("an exception from a residual leaves a sparse solve") {
  const Threads threads{GENERATE(1, 2, 3)};
  std::vector<double> data(2000);
  std::iota(data.begin(), data.end(), 0);
  double limit = 0;
  const auto residual = [&limit](const auto& datum, const auto& mean) {
    if (datum >= limit) throw Failure{datum == limit ? limit : INFINITY};
    return mean[0] - datum;
  };
  SparseProblem problem;
  const auto mean = problem.add_blocks(std::vector<Vector<double, 1>>(1, Vector<double, 1>::Zero()));
  problem.add_residuals(residual, data, mean[0]);
  for (const double first : {0, 255, 1999}) {
    limit = first;
    CHECK(place_of_failure([&] { return problem.solve(threads); }) == first);
  }
  limit = INFINITY;
  CHECK_THAT(problem.solve(threads)[mean][0][0], WithinRel(999.5, 1e-6));
}

TEST_CASE("an exception from a thread's scratch or from a merge leaves the loop") {
  const int threads = GENERATE(1, 2, 3);
  const auto no_memory = []() -> int { throw Failure{0}; };
  const auto scratch = [] { return 0; };
  const auto idle = [](Index /*task*/, int /*scratch*/) {};
  CHECK(place_of_failure([&] { detail::parallel_for(threads, 100, no_memory, idle); }) == 0);
  CHECK(place_of_failure([&] { detail::parallel_for_ordered(threads, 100, no_memory, idle, idle); }) == 0);

  Index merges = 0;
  const auto merge = [&](Index task, int /*scratch*/) { merges += task < 40 ? 1 : throw Failure{double(task)}; };
  CHECK(place_of_failure([&] { detail::parallel_for_ordered(threads, 100, scratch, idle, merge); }) == 40);
  CHECK(merges == 40);
}

}  // namespace thread_exceptions
