#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/sparse/local_model.hpp"

namespace residua::detail {

/// The test of convergence of a sparse solve. Like a dense one, it judges the undamped step. That takes a factorisation
/// of its own, so it is only looked at once the damped step, which never predicts more, is small enough.
template <class Scalar>
class SparseConvergence {
 public:
  /// It has no use for limits on an unevaluated last step, since a sparse solve evaluates every step.
  SparseConvergence(SparseModel<Scalar>& model, const Stopping& stopping, LastStepLimits /*limits*/)
      : model_(model),
        stopping_(stopping),
        tolerance_(static_cast<Scalar>(stopping.tolerance.value_or(usual_tolerance))) {}

  /// The status at the model's point, or nothing where the solve should go on. Where damping holds the step back, it
  /// also tries a watchdog step.
  std::optional<Status> judge() {
    if (first_cost_ == 0) first_cost_ = model_.cost;
    // If the solution and the residuals are both zero, no relative test can pass, so |r| is compared with its first
    // value.
    const bool has_vanished = model_.residual_norm() <= epsilon<Scalar> * epsilon<Scalar> * std::sqrt(first_cost_);
    if (has_vanished || norm(model_.equations.gradient) <= stopping_.gradient_tolerance) return Status::converged;
    const Scalar goal = negligible_decrease();
    if (!is_small(model_.damped(), goal)) return std::nullopt;
    if (is_at_minimum(goal)) return Status::converged;
    // Only damping makes the step small, as it does in a curved valley.
    if (watchdog_fraction_ > least_watchdog_fraction && model_.lambda > model_.least_lambda)
      watchdog_fraction_ = model_.try_watchdog_step(watchdog_fraction_, goal)
                               ? std::min(2 * watchdog_fraction_, Scalar(1))
                               : watchdog_fraction_ / 4;
    return std::nullopt;
  }

  /// A step that predicts no greater decrease than this is not worth taking.
  [[nodiscard]] Scalar negligible_decrease() const {
    return std::max(tolerance_ * tolerance_ * model_.cost, model_.cost_noise());
  }

  /// After a stall: whether the decrease that the undamped step predicts is lost in rounding.
  bool is_step_noise() {
    const Scalar share = std::max(tolerance_ * tolerance_, stalled_share);
    return is_at_minimum(std::max(share * model_.cost, stalled_noise_margin * model_.cost_noise()));
  }

  const DampedStep<Scalar>* judged_step = nullptr;  ///< the step that showed convergence, if any
  Cause remark;                                     ///< what a converged result should say beside its status

 private:
  /// The default asks for a relative decrease of 1e-6, as Ceres does. Large problems seldom have more digits to give.
  static constexpr double usual_tolerance = 1e-3;
  /// Each failed watchdog step quarters the next, so they end after four failures in a row.
  static constexpr auto least_watchdog_fraction = Scalar(0.01);
  /// After a stall, a predicted decrease is noise where it is this share of the cost, or this many times the cost's own
  /// noise. The normal equations of a large problem lose about a third of the digits.
  static constexpr Scalar stalled_share = epsilon_to<Scalar>(2, 3);
  static constexpr Scalar stalled_noise_margin = 64;

  /// The least cost may lie at infinity, as for a point whose rays diverge a little. There the undamped step is many
  /// times longer than the block itself, and keeps predicting what no step can gain. So once that step has been tried
  /// and has failed, convergence is judged on all steps up to the blocks' own magnitudes.
  bool is_at_minimum(Scalar goal) {
    const DampedStep<Scalar>* step = &model_.undamped();
    if (!step->is_accurate) return false;
    if (!is_small(*step, goal)) {
      if (-model_.try_step(*step).cost_change > goal) {
        model_.lambda = model_.least_lambda;
        return false;
      }
      if (has_block_on_plateau(goal)) return false;
      step = &model_.penalised(goal);
      if (!step->is_accurate || !is_small(*step, goal)) return false;
      remark = {"the cost is at its least, but some blocks are barely determined, and may be drifting far away"};
    }
    judged_step = step;
    return true;
  }

  /// Whether shrinking one block toward the origin is predicted to lower the cost by more than `goal`, with the
  /// predicted minimum beyond the origin. Such a block has run far out onto a plateau.
  [[nodiscard]] bool has_block_on_plateau(Scalar goal) const {
    const BlockNormalEquations<Scalar>& equations = model_.equations;
    bool found = false;
    equations.layout.each_node(equations.graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      if (array.stored != array.dimension) return;
      const Scalar* x = &model_.x[array.offset + block * array.stored];
      const Scalar* entry = equations.matrix.block(equations.matrix.rows.starts[node]);
      Scalar curvature = 0;
      for (int j = 0; j < array.dimension; ++j) {
        for (int i = j; i < array.dimension; ++i) curvature += (i == j ? 1 : 2) * x[i] * *entry++ * x[j];
      }
      const Scalar slope = dot(&equations.gradient[equations.matrix.first_unknown[node]], x, array.dimension);
      found = found || (curvature > 0 && slope > curvature && slope * slope > 2 * goal * curvature);
    });
    return found;
  }

  [[nodiscard]] bool is_small(const DampedStep<Scalar>& step, Scalar goal) const {
    if (std::isnan(step.decrease)) return false;
    return std::abs(step.decrease) <= goal || norm(step.d) <= stopping_.step_tolerance;
  }

  SparseModel<Scalar>& model_;
  const Stopping& stopping_;
  Scalar tolerance_;
  Scalar first_cost_ = 0;
  Scalar watchdog_fraction_ = 1;  ///< of the undamped step, for the next watchdog step
};

/// Names a block on which no residual depends here, since it may lie on a plateau or a peak. Such blocks are expected,
/// and not named, where a loss rejects outliers or residuals have been dropped.
template <class Scalar>
Cause find_unresponsive_block(const SparseModel<Scalar>& model) {
  const BlockNormalEquations<Scalar>& equations = model.equations;
  const auto rejects = [](const ResidualGroup<Scalar>& group) {
    return group.weights.rejects || group.weights.dropped > 0;
  };
  const bool expects_some = std::ranges::any_of(equations.graph.groups, rejects) && !equations.diagonal.isZero(0);
  Cause cause;
  if (expects_some || model.cost <= model.cost_noise()) return cause;
  equations.layout.each_node(equations.graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
    if (!cause && equations.diagonal.segment(equations.matrix.first_unknown[node], array.dimension).isZero(0))
      cause =
          Cause::at("no residual responds to block # of array # here; start nearer, or hold it", block, array.array);
  });
  return cause;
}

}  // namespace residua::detail
