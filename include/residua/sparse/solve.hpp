#pragma once

// Levenberg-Marquardt for a SparseModel: its Path and its Control for the SolveLoop, and the solve from start to
// result.

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/iteration/solve_loop.hpp"
#include "residua/sparse/convergence.hpp"
#include "residua/sparse/nearest_answer.hpp"

namespace residua::detail {

/// The Levenberg-Marquardt steps, parametrised by 1 / lambda and not by a radius, which would take several
/// factorisations a step.
template <class Scalar>
struct InverseDampingPath {
  static Scalar prepare(const SparseModel<Scalar>& model) { return 1 / model.lambda; }

  /// It reads lambda from the model. The reciprocal of the size could be off by a rounding, and so miss the step that
  /// the test of convergence has solved for already.
  static const DampedStep<Scalar>& step(SparseModel<Scalar>& model, Scalar /*size*/) { return model.damped(); }
};

/// Updates lambda by the trust-region rule. A step's length grows more slowly than 1 / lambda, so lambda is divided by
/// a power of the factor by which the radius would grow.
template <class Scalar>
class DampingControl {
 public:
  static constexpr bool counts_rejections = true;

  void begin(const SparseModel<Scalar>& /*model*/, Scalar suggested) { size_ = suggested; }
  [[nodiscard]] Scalar size() const { return size_; }

  bool accepts(SparseModel<Scalar>& model, const Trial<Scalar>& trial) {
    const Scalar gain = gain_ratio(trial.cost_change, -model.step().decrease);
    const auto factor = next_radius<Scalar>(1, 1, gain, trial, false);
    const Scalar power = gain > excellent_gain ? power_if_excellent : factor > 1 ? power_to_grow : power_to_shrink;
    const bool is_accepted = is_step_accepted(trial.cost_change, -model.step().decrease);
    const Scalar least = is_accepted ? model.least_lambda : std::max(model.least_lambda, least_effective_lambda);
    model.lambda = std::max(model.lambda / std::pow(factor, power), least);
    if (std::exchange(is_first_, false) && gain > exact_gain) model.lambda = model.least_lambda;
    size_ = 1 / model.lambda;
    return is_accepted;
  }

 private:
  /// Where the radius would double, lambda falls by a factor of 3, as in Nielsen's rule, or of 8 after an excellent
  /// step. Where it would halve, lambda rises by a factor of 4.
  static constexpr auto excellent_gain = Scalar(0.95);
  static constexpr auto power_to_grow = Scalar(1.6);
  static constexpr Scalar power_if_excellent = 3;
  static constexpr Scalar power_to_shrink = 2;
  /// A first step that does just what it promised shows a problem so nearly linear that it needs no damping.
  static constexpr auto exact_gain = Scalar(0.99);
  /// Less damping than this only covers rounding, so after a rejected step it would give the same step again.
  static constexpr auto least_effective_lambda = Scalar(1e-10);

  Scalar size_ = 0;
  bool is_first_ = true;
};

template <class Scalar>
using SparseLoop = SolveLoop<SparseModel<Scalar>, SparseConvergence<Scalar>>;

/// Descends from the start, checks where that ends, and refines a minimum. Sets the status and its cause.
template <class Scalar>
void minimise_sparse(SparseLoop<Scalar>& loop, Summary& fit) {
  SparseModel<Scalar>& model = loop.model;
  Monitor<Scalar>& monitor = loop.monitor;
  SparseConvergence<Scalar>& convergence = loop.convergence;
  fit.status = monitor.report_start([&] { return model.state(); })
                   ? loop.descend(InverseDampingPath<Scalar>(), DampingControl<Scalar>()).value_or(Status::stalled)
                   : monitor.status();
  if (fit.status == Status::stalled && convergence.is_step_noise()) fit.status = Status::converged;
  if (!fit.converged()) return;
  fit.cause = find_unresponsive_block(model);
  if (fit.cause) fit.status = Status::flat;
  else fit.cause = convergence.remark;

  // The step on which convergence was judged is known already, and gains digits without another factorisation.
  const DampedStep<Scalar>* last = convergence.judged_step;
  if (last != nullptr && monitor.allows_step() && model.take_last_step(*last)) loop.finish_iteration();
  // Blocks that drift have no nearest answer, and conjugate gradients cannot resolve a free direction.
  if (!fit.cause && !model.system.is_iterative()) {
    const bool has_moved = monitor.poll() && SparseNearestAnswer(model, convergence.negligible_decrease()).move_there();
    if (monitor.is_interrupted()) fit.status = monitor.status();
    if (has_moved) loop.finish_final_step();
  }
  if (monitor.is_stopped()) fit.status = Status::stopped;
}

/// Solves the problem of a graph of residuals.
template <class Scalar>
SparseFit<Scalar> solve_graph(const Graph<Scalar>& graph, const Settings<Scalar>& settings, FactorMemory memory) {
  constexpr int default_iterations = 500;  // Each is a factorisation, so there are fewer than in a dense solve.
  SparseFit<Scalar> fit;
  fit.derivatives = Derivatives::dual_numbers;
  fit.lanes = lane_count<Scalar>;
  Monitor<Scalar> monitor(settings, default_iterations);
  SparseModel<Scalar> model(graph, memory, settings.threads, monitor);
  if (const bool is_finite = model.begin(); !is_finite || !in_safe_range(model.cost)) {
    const Cause cause = model.equations.fault_at(model.x);
    if (cause || !is_finite) {
      fit.refuse(cause ? cause : Cause("the cost or its curvature is not finite at the start"), model.x.size());
      return fit;
    }
  }
  const WarmStart<Scalar, dynamic> cold;
  SparseLoop<Scalar> loop(model, settings.stopping, cold);
  minimise_sparse(loop, fit);
  if (fit.status == Status::out_of_budget || fit.status == Status::stopped) fit.cause = monitor.cause();
  fit.parameters = std::move(model.x);
  fit.cost = model.cost;
  fit.iterations = monitor.budget.iterations;
  fit.evaluations = monitor.budget.evaluations;
  fit.threads = model.equations.threads_used;
  fit.factorisations = model.system.factorisations;
  fit.gradient_steps = model.system.gradient_steps;
  return fit;
}

}  // namespace residua::detail
