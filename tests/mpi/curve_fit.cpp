// Runs under mpirun. Each rank makes all the data, so that a fit of them on its own is the oracle.
// With the argument `single`, MPI is started without support for threads.
// It does without Catch2, where a failed REQUIRE on one rank would leave the others waiting.

#include "residua/mpi/curve_fit.hpp"

#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "residua/models/trends.hpp"

namespace {

using namespace residua;
using Eigen::VectorXd;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr auto decay = [](auto x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2]; };

struct World {
  int rank = 0;
  int ranks = 0;
  int failures = 0;
  VectorXd start = Eigen::Vector3d{80, 1, 5};

  [[nodiscard]] bool is_last() const { return rank == ranks - 1; }

  void check(bool holds, const std::string& name, const std::string& what) {
    if (holds) return;
    ++failures;
    std::cerr << "rank " + std::to_string(rank) + ", " + name + ": " + what + "\n";
  }

  /// Uneven shares, or none at all for rank 0.
  [[nodiscard]] VectorXd share(const VectorXd& all, bool first_is_empty = false) const {
    const auto edge = [&](Index k) { return first_is_empty && k == 1 ? 0 : all.size() * k * k / ranks / ranks; };
    return all.segment(edge(rank), edge(rank + 1) - edge(rank));
  }

  void check_same_bits(const std::string& name, const Fit<double>& fit) {
    VectorXd own(2 * fit.parameters.size() + 3);
    own << fit.parameters, fit.standard_errors(), fit.chi_square, fit.r_squared, fit.iterations;
    VectorXd first = own;
    MPI_Bcast(first.data(), static_cast<int>(first.size()), MPI_DOUBLE, 0, MPI_COMM_WORLD);
    check((first.array() == own.array() || (first.array().isNaN() && own.array().isNaN())).all(), name, "other bits");
  }

  void check_against(const std::string& name, const Fit<double>& fit, const Fit<double>& alone) {
    const auto is_near = [](double a, double b) {
      return a == b || std::abs(a - b) <= 1e-5 * std::abs(b) || (std::isnan(a) && std::isnan(b));
    };
    check(fit.converged() && alone.converged(), name, fit.message() + " / " + alone.message());
    check(fit.degrees_of_freedom == alone.degrees_of_freedom, name, "degrees of freedom");
    check(is_near(fit.chi_square, alone.chi_square) && is_near(fit.r_squared, alone.r_squared), name, "chi-square");
    for (Index j = 0; j < start.size(); ++j) {
      check(alone.undetermined(j) || is_near(fit.parameters[j], alone.parameters[j]), name, "a parameter");
      check(is_near(fit.standard_error(j), alone.standard_error(j)), name, "a standard error");
    }
    check_same_bits(name, fit);
  }

  void check_refused(const Fit<double>& fit, const std::string& text) {
    const bool says_so = fit.status == Status::invalid_input && fit.message().contains(text);
    check(says_so && fit.parameters.array().isNaN().all(), text, fit.message());
  }
};

struct Data {
  explicit Data(Index points) : x(VectorXd::LinSpaced(points, 0, 8)), y(points) {
    std::mt19937_64 random(5);
    for (Index i = 0; i < points; ++i) y[i] = std::poisson_distribution(100 * std::exp(-0.7 * x[i]) + 3)(random);
  }
  VectorXd x;
  VectorXd y;
};

template <class Model, class... Options>
void compare(World& world, const std::string& name, const Model& model, const Data& data, const Options&... options) {
  const auto alone = curve_fit(model, data.x, data.y, world.start, options...);
  for (const bool empty : {false, true}) {
    const VectorXd x = world.share(data.x, empty);
    const VectorXd y = world.share(data.y, empty);
    world.check_against(name, mpi::curve_fit(MPI_COMM_WORLD, model, x, y, world.start, options...), alone);
  }
}

void test_results(World& world) {
  Data data(101);
  compare(world, "plain", decay, data);
  compare(world, "long", decay, Data(20000), Threads{world.rank + 1});
  compare(world, "fewer points on a rank than parameters", decay, Data(6));
  compare(world, "counts", decay, data, Poisson{});
  compare(world, "a loss", decay, data, Tukey{15.0});
  compare(world, "bounds", decay, data, Bounds{{0, 0.8, 0}, {}}, Sigma{3.0});
  compare(world, "differences", numeric(decay), data);
  const auto redundant = [](auto x, const auto& p) { return p[0] * p[2] * exp(-p[1] * x); };
  compare(world, "rank two", redundant, data);
  const auto named = mpi::curve_fit(MPI_COMM_WORLD, models::Exponential(), world.share(data.x), world.share(data.y),
                                    VectorXd::Ones(2).eval());
  world.check(named.converged() && named.names == std::vector<std::string>{"amplitude", "rate"}, "a stock model",
              "names");

  const VectorXd sigma = (data.y.array() + 1).sqrt();
  world.check_against("sigma",
                      mpi::curve_fit(MPI_COMM_WORLD, decay, world.share(data.x), world.share(data.y), world.start,
                                     Sigma{world.share(sigma)}),
                      curve_fit(decay, data.x, data.y, world.start, Sigma{sigma}));
  data.y.head(30).setConstant(not_a_number);
  compare(world, "every y of a rank missing", decay, data, OmitMissing{});
}

void test_refusals(World& world) {
  const Data data(101);
  const VectorXd x = world.share(data.x);
  const VectorXd y = world.share(data.y);
  const bool is_odd = world.is_last();
  const std::string on_last = "on rank " + std::to_string(world.ranks - 1) + ", ";
  const auto fit = [&](const VectorXd& its_x, const VectorXd& its_y, const VectorXd& start, const auto&... options) {
    return mpi::curve_fit(MPI_COMM_WORLD, decay, its_x, its_y, start, options...);
  };
  const auto changed = [&](VectorXd values, double value) {
    if (is_odd) values[2] = value;
    return values;
  };
  world.check_refused(fit(x, changed(y, not_a_number), world.start), on_last + "y[2] is not finite");
  world.check(fit(changed(x, not_a_number), y, world.start).bad_index() == 2, "bad x", "its index");
  world.check_refused(fit(changed(x, -1e4), y, world.start), on_last + "residual 2 is not finite at the start");
  world.check_refused(fit(x, is_odd ? VectorXd() : y, world.start), on_last + "there are");
  world.check_refused(fit(x, y, world.start, Threads{is_odd ? 0 : 1}), on_last + "Threads is 0");
  world.check_refused(fit(x, y, world.start, Huber{}), "a loss needs a given scale");
  world.check_refused(fit({}, {}, world.start), "no rank has an observation");
  world.check_refused(fit(x, y, changed(world.start, 6)), "different steps");
  world.check_refused(fit(x, y, VectorXd::Ones(is_odd ? 4 : 3)), "different steps");
  world.check_refused(fit(x, y, world.start, Stopping{.max_iterations = is_odd ? 1 : 99}), "different steps");
  world.check_refused(is_odd ? fit(x, y, world.start, Poisson{}) : fit(x, y, world.start), "different steps");

  const OnIteration stop{[](const Iteration<double>& state) { return state.iteration < 2; }};
  const auto stopped = is_odd ? fit(x, y, world.start, stop) : fit(x, y, world.start);
  world.check(stopped.status == Status::stopped, "one rank's callback", stopped.message());
  world.check_same_bits("one rank's callback", stopped);

  const auto late = fit(x, y, world.start, Stopping{.max_seconds = is_odd ? 0 : 1e6});
  world.check(late.status == Status::out_of_budget, "one rank's time limit", late.message());
  world.check_same_bits("one rank's time limit", late);
}

void test_intercommunicator(World& world) {
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm between_groups = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.is_last() ? 1 : 0, 0, &group);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, world.is_last() ? 0 : world.ranks - 1, 0, &between_groups);
  const Data data(101);
  world.check_refused(mpi::curve_fit(between_groups, decay, data.x, data.y, world.start), "intercommunicator");
  MPI_Comm_free(&between_groups);
  MPI_Comm_free(&group);
}

void test_threads(World& world, int level) {
  const Data data(20000);
  const auto fit = [&] { return mpi::curve_fit(MPI_COMM_WORLD, decay, data.x, data.y, world.start, Threads{2}); };
  const int expected = level == MPI_THREAD_SINGLE ? 1 : detail::threads_for(2, 2);
  world.check(fit().threads == expected, "threads", "their number");
  if (level == MPI_THREAD_FUNNELED) std::thread([&] { world.check_refused(fit(), "only the thread that"); }).join();
}

/// The model throws on the last rank, or on all, at each stage of the fit in turn.
void test_exceptions(World& world) {
  const Data data(11);
  int calls_left = 0;
  const auto model = [&calls_left](double x, const VectorXd& p) {
    return calls_left-- != 0 ? decay(x, p) : throw std::out_of_range("the model");
  };
  const auto fit = [&] { return mpi::curve_fit(MPI_COMM_WORLD, model, data.x, data.y, world.start); };
  calls_left = -1;
  world.check(fit().converged(), "an exception", "the fit without one");
  const int all_calls = -1 - calls_left;
  for (const bool on_all : {false, true}) {
    const bool throws = on_all || world.is_last();
    for (int calls = all_calls - 1; calls >= 0; calls -= int(data.x.size())) {
      calls_left = throws ? calls : -1;
      try {
        world.check_refused(fit(), "on rank " + std::to_string(world.ranks - 1) + ", an exception");
        world.check(!throws, "an exception", "it was lost");
      } catch (const std::out_of_range&) {
        world.check(throws, "an exception", "it came from nowhere");
      }
    }
  }
}

}  // namespace

int main(int count, char** words) {
  World world;
  world.check_refused(mpi::curve_fit(MPI_COMM_WORLD, decay, world.start, world.start, world.start), "not running");
  const bool is_single = count > 1 && std::string(words[1]) == "single";
  int level = 0;
  MPI_Init_thread(&count, &words, is_single ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.ranks);
  test_refusals(world);
  test_intercommunicator(world);
  test_threads(world, level);
  test_exceptions(world);
  test_results(world);
  MPI_Finalize();
  return world.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
