#include <ceres/tiny_solver.h>

#include <array>

#include "curves/models.hpp"
#include "peers/peers.hpp"

namespace bench {
namespace {

template <int Size>
struct Function {
  using Scalar = double;
  enum { NUM_RESIDUALS = Eigen::Dynamic, NUM_PARAMETERS = Size };

  const Task* task;

  [[nodiscard]] int NumResiduals() const { return task->points(); }
  [[nodiscard]] int NumParameters() const { return task->size(); }

  bool operator()(const double* p, double* residuals, double* jacobian) const {
    if (jacobian == nullptr) {
      task->residuals(p, residuals);
    } else {
      task->linearise(p, residuals, jacobian, Eigen::ColMajor);
    }
    return true;
  }
};

template <int Size>
Eigen::VectorXd solve(const Task& task, const Settings& settings) {
  static ceres::TinySolver<Function<Size>> solver;
  solver.options.max_num_iterations = peer_iteration_limit;
  // Despite its comment, TinySolver 2.1 compares this with the absolute change in the sum of squares.
  solver.options.function_tolerance = settings.tolerance * settings.minimum;
  solver.options.gradient_tolerance = 0;
  solver.options.parameter_tolerance = 1e-12;
  solver.options.initial_trust_region_radius =
      std::array{1e4, 1e8, 1e2, 1e16}.at(static_cast<std::size_t>(settings.variant));
  Eigen::Vector<double, Size> parameters = task.start;
  solver.Solve(Function<Size>{&task}, &parameters);
  return parameters;
}

}  // namespace

Eigen::VectorXd solve_with_tiny_solver(const Task& task, const Settings& settings) {
  decltype(&solve_with_tiny_solver) sized = solve<Eigen::Dynamic>;
  for_each_model<Models>([&]<class Model>(Model) {
    if (task.size() == parameter_count<Model>) sized = solve<parameter_count<Model>>;
  });
  return sized(task, settings);
}

}  // namespace bench
