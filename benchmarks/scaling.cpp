// Residua against itself and against the machine: float against double, two threads against one, and a pass over the
// data against the least that it could cost.
//
//   benchmark_scaling [--tables=float,accuracy,threads,limit]

#include <chrono>
#include <residua/batch/curve_fit_batch.hpp>
#include <residua/fit/curve_fit.hpp>
#include <residua/linear/linear_fit.hpp>
#include <utility>

#include "curves/comparison.hpp"
#include "curves/peaks.hpp"

namespace {

using namespace bench;
using Eigen::Index;
using Lanes = residua::detail::NativeLanes<double>;

constexpr int very_many = 10'000'000;

/// A task's numbers, rounded to a scalar type.
template <class Model, class Scalar>
struct Rounded {
  explicit Rounded(const Task& task)
      : x(task.x.cast<Scalar>()), y(task.y.cast<Scalar>()), start(task.start.cast<Scalar>()) {}

  [[nodiscard]] auto fit(const auto&... options) const { return residua::curve_fit(Model{}, x, y, start, options...); }

  Eigen::VectorX<Scalar> x;
  Eigen::VectorX<Scalar> y;
  Eigen::Vector<Scalar, parameter_count<Model>> start;
};

/// Prints a row of the times of two calls, and the first over the second. `verdict` ends the row.
void print_speedup(Ratios& ratios, const std::string& name, const std::string& size, auto slow, auto fast,
                   const std::string& verdict) {
  const double before = careful_seconds(slow, 0.1);
  const double after = careful_seconds(fast, 0.1);
  ratios.add(before / after, name + ", " + size);
  print_row({name, size, duration(before), duration(after), rounded(before / after), verdict});
}

bool time_float() {
  print_header({"Model", "Points", "Double", "Float", "Ratio", "Converged"});
  Ratios ratios;
  bool right = true;
  for_each_model<FewModels>([&]<class Model>(Model) {
    for (const int points : {10'000, 100'000, 1'000'000}) {
      const Task task = make_task(curve_named(Model::name), points);
      const Rounded<Model, double> doubles(task);
      const Rounded<Model, float> floats(task);
      const bool converged = doubles.fit().converged() && floats.fit().converged();
      right &= converged;
      print_speedup(
          ratios, Model::name, std::to_string(points), [&] { return doubles.fit().covariance(); },
          [&] { return floats.fit().covariance(); }, converged ? "both" : "NOT BOTH");
    }
  });
  ratios.print();
  return right;
}

/// The worst parameter of a float fit against the double one. Rounding the data counts as float's error.
bool measure_float_accuracy() {
  print_header({"Float at 1e7 points", "Parameters, relative error", "In standard errors",
                "Standard errors, relative error", "Chi-square, relative error", "Converged"});
  bool right = true;
  for_each_model<FewModels>([&]<class Model>(Model) {
    const Task task = make_task(curve_named(Model::name), very_many);
    const auto exact = Rounded<Model, double>(task).fit();
    const auto fit = Rounded<Model, float>(task).fit();
    const auto worst = [](const Eigen::VectorXf& ours, const Eigen::VectorXd& truth, const Eigen::VectorXd& unit) {
      return rounded((ours.cast<double>() - truth).cwiseQuotient(unit).cwiseAbs().maxCoeff<Eigen::PropagateNaN>(), 2);
    };
    const bool converged = exact.converged() && fit.converged();
    right &= converged;
    print_row({Model::name, worst(fit.parameters, exact.parameters, exact.parameters),
               worst(fit.parameters, exact.parameters, exact.standard_errors()),
               worst(fit.standard_errors(), exact.standard_errors(), exact.standard_errors()),
               rounded(std::abs(fit.chi_square / exact.chi_square - 1), 2), converged ? "both" : "NOT BOTH"});
  });
  return right;
}

bool time_threads() {
  print_header({"Work", "Size", "One thread", "Two threads", "Ratio", "Result"});
  Ratios ratios;
  bool right = true;
  const auto compare_threads = [&](const std::string& name, const std::string& size, auto fit) {
    const auto two = fit(2);
    const bool same = two.parameters == fit(1).parameters;
    right &= same;
    print_speedup(
        ratios, name, size, [&] { return fit(1); }, [&] { return fit(2); },
        (same ? "same bits, " : "OTHER BITS, ") + std::to_string(two.threads) + " ran");
  };
  for_each_model<std::tuple<Decay, Rational, TwoPeaks>>([&]<class Model>(Model) {
    for (const int points : {100'000, 1'000'000}) {
      const Rounded<Model, double> data(make_task(curve_named(Model::name), points));
      compare_threads(std::string("curve_fit, ") + Model::name, std::to_string(points),
                      [&](int threads) { return data.fit(residua::Threads{threads}); });
    }
  });
  for (const auto& [rows, columns] : {std::pair(100'000, 8), {1'000'000, 8}, {100'000, 64}}) {
    const Eigen::MatrixXd a = Eigen::MatrixXd::Random(rows, columns);
    const Eigen::VectorXd b = a.rowwise().sum() + 0.01 * Eigen::VectorXd::Random(rows);
    compare_threads("linear_fit", std::to_string(rows) + " x " + std::to_string(columns),
                    [&](int threads) { return residua::linear_fit(a, b, residua::Threads{threads}); });
  }
  const Task task = make_task(curve_named(Decay::name), 32);
  const Parameters<Decay> start = task.start;
  for (const int curves : {10'000, 100'000}) {
    const Eigen::MatrixXd y = task.y.replicate(1, curves) + task.noise * Eigen::MatrixXd::Random(32, curves);
    compare_threads("curve_fit_batch, decay", std::to_string(curves) + " curves of 32", [&](int threads) {
      return residua::curve_fit_batch(Decay{}, task.x, y, start, residua::Threads{threads});
    });
  }
  ratios.print();
  return right;
}

/// The time of one multiply-add of one lane, from enough independent chains to hide the latency.
double multiply_add_seconds() {
  constexpr int rounds = 10'000;
  constexpr std::size_t chains = 12;
  std::array<double, chains + 2> seeds{};
  seeds.fill(0.5);
  const auto run = [&]<std::size_t... K>(std::index_sequence<K...>) {
    keep(seeds);
    const Lanes factor = seeds[chains];
    const Lanes term = seeds[chains + 1];
    std::array<Lanes, chains> sums{Lanes(seeds[K])...};
    for (int round = 0; round < rounds; ++round) ((sums[K] = multiply_add(sums[K], factor, term)), ...);
    return (sums[K] + ...);
  };
  return best_seconds([&] { return run(std::make_index_sequence<chains>()); }) / (rounds * chains * Lanes::width);
}

/// The model's values alone, on bare lanes with no derivatives. The number of points is a multiple of the width.
template <int Size, class Model>
double value_seconds(Model model, const Task& task) {
  Eigen::VectorXd values(task.points());
  const auto run = [&]() __attribute__((flatten)) {
    std::array<Lanes, Size> p;
    std::copy_n(task.start.data(), Size, p.data());
    for (Index i = 0; i < task.points(); i += Lanes::width) model(Lanes::load(&task.x[i]), p).store(&values[i]);
    return values.data();
  };
  return best_seconds(run) / task.points();
}

/// The time of a pass over the data, a point: the least between a fit's start and its first step, as a callback sees
/// them. A solver that is named takes no warm start.
double pass_seconds(auto fit, int points) {
  double least = std::numeric_limits<double>::infinity();
  std::chrono::steady_clock::time_point begin;
  int evaluations = 0;
  const residua::OnIteration clock([&](const residua::Iteration<double>& state) {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> seconds = now - std::exchange(begin, now);
    const int passes = state.evaluations - std::exchange(evaluations, state.evaluations);
    if (state.iteration > 0) least = std::min(least, seconds.count() / passes);
    return state.iteration == 0;
  });
  careful_seconds([&] { return fit(clock, residua::LevenbergMarquardt()); });
  return least / points;
}

/// The floor of a pass is the model's values, and the (n + 1)(n + 2) / 2 multiply-adds of [J r]'[J r] at the peak rate.
/// It allows nothing for derivatives.
void measure_limit() {
  constexpr int points = 10'000;
  const double multiply_add = multiply_add_seconds();
  const Eigen::MatrixX2d memory = Eigen::MatrixX2d::Ones(very_many, 2);
  const double reading = careful_seconds([&] { return memory.col(0).dot(memory.col(1)); }) / very_many;
  std::cout << "\nThe peak is " << rounded(2e-9 / multiply_add) << " Gflop/s. Reading x and y of 1e7 points takes "
            << duration(reading) << " a point, which is " << rounded(16e-9 / reading)
            << " GB/s. Times are per point.\n";
  print_header({"Model", "Parameters", "Values", "J'J at the peak", "Floor", "A pass", "Pass over floor",
                "A pass at 1e7 points"});
  const auto print = [&](const Task& task, double values, double pass, const std::string& from_memory) {
    const double products = multiply_add * (task.size() + 1) * (task.size() + 2) / 2;
    print_row({task.curve->name, std::to_string(task.size()), duration(values), duration(products),
               duration(values + products), duration(pass), rounded(pass / (values + products)), from_memory});
  };
  // Not power_law, whose fit finds its values for less than pow takes.
  for_each_model<std::tuple<Decay, Rational, PseudoVoigt, TwoPeaks>>([&]<class Model>(Model model) {
    const auto pass = [](const Task& task) {
      const Rounded<Model, double> data(task);
      return pass_seconds([&](const auto&... options) { return data.fit(options...); }, task.points());
    };
    const Task task = make_task(curve_named(Model::name), points);
    print(task, value_seconds<parameter_count<Model>>(model, task), pass(task),
          duration(pass(make_task(*task.curve, very_many))));
  });
  for_each_model<Shapes>([&]<class Shape>(Shape) {
    constexpr int size = spectrum_sizes[1];
    const Task task = make_task(curve_named(spectrum_name<Shape>(size)), points);
    const auto fit = [&](const auto&... options) {
      return residua::curve_fit(Spectrum<Shape>{}, task.x, task.y, task.start, options...);
    };
    print(task, value_seconds<size>(Spectrum<Shape>{}, task), pass_seconds(fit, points), "");
  });
}

}  // namespace

int main(int count, char** words) {
  const Arguments arguments(count, words, {{"--tables", {{"float", "accuracy", "threads", "limit"}}}});
  retain_freed_memory();
  print_machine();
  bool right = true;
  if (arguments.selects("--tables", "float")) right &= time_float();
  if (arguments.selects("--tables", "accuracy")) right &= measure_float_accuracy();
  if (arguments.selects("--tables", "threads")) right &= time_threads();
  if (arguments.selects("--tables", "limit")) measure_limit();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
