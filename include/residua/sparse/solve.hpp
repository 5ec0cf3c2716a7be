#pragma once

// Levenberg-Marquardt for a sparse model: its path and control, for the one loop.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/iteration/controls.hpp"
#include "residua/iteration/solve_loop.hpp"
#include "residua/sparse/convergence.hpp"
#include "residua/sparse/nearest_answer.hpp"

namespace residua::detail {

/// The curve of damped steps by the size 1 / lambda. Unlike a length, that takes one factorisation for each step.
template <class Scalar>
struct InverseDampingPath {
  static Scalar prepare(const SparseModel<Scalar>& model) { return 1 / model.lambda; }

  /// The size is 1 / model.lambda. Its reciprocal could be a bit off, and miss the step that the judge has solved for.
  static const DampedStep<Scalar>& step(SparseModel<Scalar>& model, Scalar /*size*/) { return model.damped(); }
};

/// A step grows more slowly than 1 / lambda, so that changes by a power of what the rule for a radius asks.
template <class Scalar>
class DampingControl {
 public:
  static constexpr bool retries_count = true;

  void begin(const SparseModel<Scalar>& /*model*/, Scalar natural) { size_ = natural; }
  [[nodiscard]] Scalar size() const { return size_; }

  bool accepts(SparseModel<Scalar>& model, const Trial<Scalar>& trial) {
    const Scalar gain = -trial.cost_change / model.step().decrease;
    const auto change = next_radius<Scalar>(1, 1, gain, trial.cost_change, trial.linear_change);
    const Scalar power = gain > Scalar(0.95) ? 3 : change > 1 ? Scalar(1.6) : 2;
    // Damping that was only there for rounding has no effect until it has grown a good deal.
    const Scalar least = gain > least_gain ? model.least_lambda : std::max(model.least_lambda, Scalar(1e-10));
    model.lambda = std::max(model.lambda / std::pow(change, power), least);
    // A start from which the first step does just what it promised needs no damping.
    if (std::exchange(is_first_, false) && gain > Scalar(0.99)) model.lambda = model.least_lambda;
    size_ = 1 / model.lambda;
    return gain > least_gain && model.step().decrease > 0;
  }

 private:
  static constexpr auto least_gain = Scalar(1e-4);
  Scalar size_ = 0;
  bool is_first_ = true;
};

template <class Scalar>
SparseFit<Scalar> solve_graph(const Graph<Scalar>& graph, const Settings<Scalar>& settings, FactorMemory memory) {
  constexpr int default_iterations = 500;
  SparseFit<Scalar> fit;
  fit.derivatives = Derivatives::dual_numbers;
  fit.lanes = lane_count<Scalar>;
  SparseModel<Scalar> model(graph, memory, settings.threads);
  if (const bool is_finite = model.begin(); !is_finite || !in_safe_range(model.cost)) {
    const Cause cause = model.equations.fault_at(model.x);
    if (cause || !is_finite) {
      fit.refuse(cause ? cause : Cause("the cost or its curvature is not finite at the start"), model.x.size());
      return fit;
    }
  }
  SolveLoop<SparseModel<Scalar>, SparseConvergence<Scalar>> walk(model, settings, default_iterations);
  InverseDampingPath<Scalar> path;
  fit.status = walk.report() ? walk.descend(path, DampingControl<Scalar>()).value_or(Status::stalled) : Status::stopped;
  if (fit.status == Status::stalled && walk.convergence.is_within_noise()) fit.status = Status::converged;
  if (fit.converged()) fit.cause = numb_block(model);
  if (fit.cause) fit.status = Status::flat;
  else fit.cause = walk.convergence.remark;
  // The step that was judged is known already, and gains digits without another factorisation.
  const DampedStep<Scalar>* last = walk.convergence.judged;
  if (last != nullptr && walk.has_budget() && model.polish(*last)) {
    ++walk.iterations;
    walk.report();
  }
  // Blocks that drift have no nearest answer, and conjugate gradients cannot resolve a free direction.
  if (fit.converged() && !fit.cause && !model.system.is_iterative() && walk.has_budget() &&
      SparseNearestAnswer(model, walk.convergence.negligible_decrease()).move_there()) {
    ++walk.iterations;
    walk.report();
  }
  fit.parameters = std::move(model.x);
  fit.cost = model.cost;
  fit.iterations = walk.iterations;
  fit.evaluations = model.evaluations;
  fit.threads = model.equations.threads_used;
  fit.factorisations = model.system.factorisations;
  fit.gradient_steps = model.system.gradient_steps;
  return fit;
}

}  // namespace residua::detail
