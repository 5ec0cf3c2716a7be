#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/sparse/model.hpp"

namespace residua::detail {

/// Judges the undamped step alone. That takes a factorisation of its own, so it is only looked at once the damped step,
/// which never promises more, is small enough.
template <class Scalar>
class SparseConvergence {
 public:
  /// The default is that of a relative decrease of 1e-6.
  SparseConvergence(SparseModel<Scalar>& model, const Stopping& stopping)
      : model_(model), stopping_(stopping), tolerance_(static_cast<Scalar>(stopping.tolerance.value_or(1e-3))) {}

  std::optional<Status> judge() {
    if (first_cost_ == 0) first_cost_ = model_.cost;
    // Only the start gives a scale to a solution at the origin.
    const bool has_vanished = model_.residual_norm() <= epsilon<Scalar> * epsilon<Scalar> * std::sqrt(first_cost_);
    if (has_vanished || norm(model_.equations.gradient) <= stopping_.gradient_tolerance) return Status::converged;
    const Scalar goal = negligible_decrease();
    if (!is_small(model_.damped(), goal)) return std::nullopt;
    if (is_at_minimum(goal)) return Status::converged;
    // Only damping makes the step small, as it does in a curved valley.
    if (leap_ > Scalar(0.01) && model_.lambda > model_.least_lambda)
      leap_ = model_.leap(leap_, goal) ? std::min(2 * leap_, Scalar(1)) : leap_ / 4;
    return std::nullopt;
  }

  [[nodiscard]] Scalar negligible_decrease() const {
    return std::max(tolerance_ * tolerance_ * model_.cost, model_.cost_noise());
  }

  /// After a stall: whether what the undamped step still promises is lost in rounding.
  bool is_within_noise() {
    const Scalar share = std::max(tolerance_ * tolerance_, epsilon_to<Scalar>(2, 3));
    return is_at_minimum(std::max(share * model_.cost, 64 * model_.cost_noise()));
  }

  const DampedStep<Scalar>* judged = nullptr;  ///< the step on which a verdict rests, if any
  Cause remark;

 private:
  /// The least cost may lie at infinity, as for a point whose rays diverge a little. There the undamped step is many
  /// times longer than the block itself, and keeps promising what no step can gain. So once that promise has been tried
  /// and broken, the verdict rests on all steps up to the blocks' own magnitudes.
  bool is_at_minimum(Scalar goal) {
    const DampedStep<Scalar>* step = &model_.undamped();
    if (!step->is_accurate) return false;
    if (!is_small(*step, goal)) {
      if (-model_.try_step(*step).cost_change > goal) {
        model_.lambda = model_.least_lambda;
        return false;
      }
      if (has_stray_block(goal)) return false;
      step = &model_.bounded(goal);
      if (!step->is_accurate || !is_small(*step, goal)) return false;
      remark = {"the cost is at its least, but some blocks are barely determined, and may be drifting far away"};
    }
    judged = step;
    return true;
  }

  /// Whether some block on its own would gain more than `goal` by a step in past the origin. It has strayed onto a
  /// plateau, which grows steeper on the way back.
  [[nodiscard]] bool has_stray_block(Scalar goal) const {
    const BlockEquations<Scalar>& equations = model_.equations;
    bool found = false;
    equations.layout.each_node(equations.graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
      if (array.stored != array.dimension) return;
      const Scalar* x = &model_.x[array.offset + block * array.stored];
      const Scalar* entry = equations.matrix.block(equations.matrix.rows.starts[node]);
      Scalar curvature = 0;
      for (int j = 0; j < array.dimension; ++j) {
        for (int i = j; i < array.dimension; ++i) curvature += (i == j ? 1 : 2) * x[i] * *entry++ * x[j];
      }
      const Scalar slope = dot(&equations.gradient[equations.matrix.firsts[node]], x, array.dimension);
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
  Scalar leap_ = 1;  ///< the share of the undamped step that the next leap takes
};

/// A block on which nothing depends here may lie on a plateau or a peak. One that a loss has given up on is no news.
template <class Scalar>
Cause numb_block(const SparseModel<Scalar>& model) {
  const BlockEquations<Scalar>& equations = model.equations;
  const auto rejects = [](const Group<Scalar>& group) { return group.weights.rejects || group.weights.dropped > 0; };
  const bool expects_some = std::ranges::any_of(equations.graph.groups, rejects) && !equations.diagonal.isZero(0);
  Cause cause;
  if (expects_some || model.cost <= model.cost_noise()) return cause;
  equations.layout.each_node(equations.graph, [&](const BlockArray<Scalar>& array, Index block, int node) {
    if (!cause && equations.diagonal.segment(equations.matrix.firsts[node], array.dimension).isZero(0))
      cause =
          Cause::at("no residual responds to block # of array # here; start nearer, or hold it", block, array.array);
  });
  return cause;
}

}  // namespace residua::detail
