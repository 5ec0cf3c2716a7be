#include <ceres/cost_function.h>
#include <ceres/loss_function.h>
#include <ceres/manifold.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <array>
#include <cmath>
#include <deque>
#include <limits>
#include <vector>

#include "peers/peers.hpp"

namespace bench {
namespace {

class Block : public ceres::CostFunction {
 protected:
  Block(const Task& task, int points) {
    set_num_residuals(points);
    mutable_parameter_block_sizes()->push_back(task.size());
  }
};

/// All the points in one block, which spares Ceres its overhead per block. Ceres would apply a loss to the block as
/// a whole, so the loss is folded in here: each residual becomes the signed root of its penalty.
class WholeCurve final : public Block {
 public:
  explicit WholeCurve(const Task& task) : Block(task, task.points()), task_(&task) {}

  bool Evaluate(const double* const* p, double* residuals, double** jacobians) const override {
    double* jacobian = jacobians == nullptr ? nullptr : jacobians[0];
    if (jacobian == nullptr) {
      task_->residuals(p[0], residuals);
    } else {
      task_->linearise(p[0], residuals, jacobian, Eigen::RowMajor);
    }
    if (task_->loss != Loss::squares) fold_loss(residuals, jacobian);
    return true;
  }

 private:
  void fold_loss(double* residuals, double* jacobian) const {
    const double k = task_->loss_scale;
    const bool huber = task_->loss == Loss::huber;
    for (Eigen::Index i = 0; i < task_->points(); ++i) {
      const double r = residuals[i];
      if (std::abs(r) <= (huber ? k : 0)) continue;
      residuals[i] = std::copysign(std::sqrt(task_->penalty(r)), r);
      if (jacobian == nullptr) continue;
      const double influence = huber ? std::copysign(k, r) : r * k * k / (k * k + r * r);
      Eigen::VectorXd::Map(jacobian + i * task_->size(), task_->size()) *= influence / residuals[i];
    }
  }

  const Task* task_;
};

/// One point, as Ceres's own losses need.
class Point final : public Block {
 public:
  Point(const Task& task, int index) : Block(task, 1), curve_(task.curve), x_(task.x[index]), y_(task.y[index]) {}

  bool Evaluate(const double* const* p, double* residual, double** jacobians) const override {
    double* jacobian = jacobians == nullptr ? nullptr : jacobians[0];
    (jacobian == nullptr ? curve_->residuals : curve_->by_rows)(1, &x_, &y_, p[0], residual, jacobian);
    return true;
  }

 private:
  const Curve* curve_;
  double x_;
  double y_;
};

ceres::Problem::Options problem_options() {
  ceres::Problem::Options options;
  options.cost_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
  options.loss_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
  options.disable_all_safety_checks = true;
  return options;
}

/// Ceres projects each step onto the box, and so stalls short of a minimum on a bound (by up to 1% of chi-square
/// here). The remedy is to stop once a bound is met, and to go on with that parameter held.
class UntilBound final : public ceres::IterationCallback {
 public:
  UntilBound(const Task& task, const Eigen::VectorXd& parameters) : task_(&task), parameters_(&parameters) {}

  [[nodiscard]] std::vector<int> active() const {
    std::vector<int> indices;
    for (int j = 0; j < task_->size(); ++j) {
      if ((*parameters_)[j] <= task_->lower[j] || (*parameters_)[j] >= task_->upper[j]) indices.push_back(j);
    }
    return indices;
  }

  ceres::CallbackReturnType operator()(const ceres::IterationSummary&) override {
    return active().empty() ? ceres::SOLVER_CONTINUE : ceres::SOLVER_TERMINATE_SUCCESSFULLY;
  }

 private:
  const Task* task_;
  const Eigen::VectorXd* parameters_;
};

void hold_active_bounds(ceres::Problem& problem, const Task& task, ceres::Solver::Options options,
                        Eigen::VectorXd& parameters) {
  constexpr double open = std::numeric_limits<double>::max();
  const auto set_bounds = [&](int j, double lower, double upper) {
    problem.SetParameterLowerBound(parameters.data(), j, std::fmax(lower, -open));
    problem.SetParameterUpperBound(parameters.data(), j, std::fmin(upper, open));
  };
  for (int j = 0; j < task.size(); ++j) set_bounds(j, task.lower[j], task.upper[j]);
  UntilBound callback(task, parameters);
  options.callbacks.push_back(&callback);
  options.update_state_every_iteration = true;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);

  const std::vector<int> active = callback.active();
  for (const int j : active) set_bounds(j, -open, open);
  // NOLINTNEXTLINE(cppcoreguidelines-owning-memory): the problem owns its manifold
  if (!active.empty()) problem.SetManifold(parameters.data(), new ceres::SubsetManifold(task.size(), active));
}

void solve(ceres::Problem& problem, const Task& task, const Settings& settings, Eigen::VectorXd& parameters) {
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_NORMAL_CHOLESKY;
  options.logging_type = ceres::SILENT;
  options.max_num_iterations = peer_iteration_limit;
  options.function_tolerance = settings.tolerance;
  options.gradient_tolerance = 0;
  options.parameter_tolerance = 1e-12;
  options.initial_trust_region_radius = std::array{1e4, 1e8, 1e2}.at(static_cast<std::size_t>(settings.variant % 3));
  // With bounds every step gets a line search, unless it is turned off.
  if (settings.variant >= 3) options.max_num_line_search_step_size_iterations = 0;
  if (task.lower.size() > 0) hold_active_bounds(problem, task, options, parameters);
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
}

}  // namespace

Eigen::VectorXd solve_with_ceres(const Task& task, const Settings& settings) {
  Eigen::VectorXd parameters = task.start;
  WholeCurve curve(task);
  ceres::Problem problem(problem_options());
  problem.AddResidualBlock(&curve, nullptr, parameters.data());
  solve(problem, task, settings, parameters);
  return parameters;
}

Eigen::VectorXd solve_with_ceres_losses(const Task& task, const Settings& settings) {
  Eigen::VectorXd parameters = task.start;
  ceres::HuberLoss huber(task.loss_scale);
  ceres::CauchyLoss cauchy(task.loss_scale);
  ceres::LossFunction* loss = nullptr;
  if (task.loss == Loss::huber) loss = &huber;
  if (task.loss == Loss::cauchy) loss = &cauchy;
  std::deque<Point> points;
  ceres::Problem problem(problem_options());
  for (int i = 0; i < task.points(); ++i) {
    problem.AddResidualBlock(&points.emplace_back(task, i), loss, parameters.data());
  }
  solve(problem, task, settings, parameters);
  return parameters;
}

}  // namespace bench
