#pragma once

#include "residua/iteration/lane_subproblem.hpp"
#include "residua/iteration/step_rules.hpp"
#include "residua/problem/settings.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// Whether a LaneSolver can honour the options. It never changes the scale of a loss, and has only the default test of
/// convergence.
template <class Scalar>
bool suits_lanes(const Settings<Scalar>& settings) {
  const bool has_one_scale = !settings.loss || (settings.loss.scale && !settings.loss.rejects);
  return has_one_scale && settings.stopping.gradient_tolerance == 0 && settings.stopping.step_tolerance == 0;
}

/// Levenberg-Marquardt for a problem in each lane of V, on fixed arrays. A batch runs it with a curve in each lane, and
/// a SmallFit with one lane.
///
/// The caller evaluates at `subproblem.trial` and calls `advance`, until a lane has converged or given up. No lane's
/// numbers depend on another's: a branch only skips work that no lane needs. It knows the regular case alone, and gives
/// up on a problem that would take a QR factor, a change of units or a MinimumCheck, which the general solver has.
///
/// It shares the step rules with the general loop, but not the algebra, which must be free of branches and allocations
/// here. That makes a fit of 20 points almost twice as fast, and is the reason for this second driver.
template <class V, int N>
class LaneSolver {
  using Scalar = typename V::Scalar;
  using Condition = typename V::Condition;

 public:
  using Algebra = LaneSubproblem<V, N>;

  /// What has become of the trial in each lane.
  struct Outcome {
    Condition accepted;
    Condition converged;  ///< with `solution`, `variances`, `inverse` and `least_cost` set
    Condition given_up;
  };

  /// A lane gives up where it has not converged after `most_steps`, which is at most `most_regular_steps`.
  LaneSolver(Extent<N> extent, Scalar tolerance, int most_steps, bool is_bounded)
      : subproblem(extent, is_bounded), tolerance_(tolerance), most_steps_(most_steps) {}

  Algebra subproblem;  ///< at the point that was last accepted; its trial is always finite
  typename Algebra::Vec solution;
  typename Algebra::Vec variances;     ///< the diagonal of (J'J)^-1; 0 for a parameter that is held
  typename Algebra::Triangle inverse;  ///< the factors of that matrix
  V least_cost = 0;
  V steps = 0;               ///< the trials after the start, accepted or not; -1 until the start has been evaluated
  bool may_converge = true;  ///< the caller clears it while the derivatives are too rough to decide that

  /// |J d| / |r| for the undamped step.
  [[nodiscard]] V relative_decrement() const { return select(steps < 0, 1, subproblem.decrement / residual_norm_); }
  /// The cost at the point that was last accepted, and its noise.
  [[nodiscard]] V cost() const { return cost_; }
  [[nodiscard]] V cost_noise() const { return cost_noise_; }

  /// Starts the lanes `which` at their trial. `data_norm` is as in Accuracy.
  void begin(Condition which, V data_norm) {
    data_norm_ = select(which, data_norm, data_norm_);
    steps = select(which, -1, steps);
    last_decrement_ = select(which, infinity<Scalar>, last_decrement_);
    is_live_ = select(which, 1, is_live_);
  }

  /// Judges the trial by its cost and by `product(place)` of the packed [J r]'[J r], and proposes the next. A lane that
  /// has converged or given up rests until it begins again.
  template <class Product>
  RESIDUA_KERNEL Outcome advance(Product product, V cost) {
    steps += 1;
    const Condition is_first = steps == 0;
    const Condition accepted = (is_live_ != 0) & (is_first | accepts(product, cost));
    last_pivot_ratio_ = subproblem.pivot_ratio;
    subproblem.each([&](int j) { last_curvature_[j] = subproblem.curvature(j); });
    cost_ = select(accepted, cost, cost_);
    if (any(accepted)) subproblem.move_to_trial(accepted, is_first, product);

    Condition is_regular = subproblem.solve_gauss_newton() & in_safe_range(cost_);
    const V x_length = sqrt(subproblem.sum_of([&](int j) { return subproblem.curvature(j) * x(j) * x(j); }));
    V& radius = subproblem.region.radius;
    radius = select(is_first, first_radius(x_length, subproblem.length, first_radius_factor), radius);
    residual_norm_ = sqrt(2 * cost_);
    const V noise = epsilon<Scalar> * (data_norm_ + x_length);
    cost_noise_ = noise_in_cost<Scalar>(cost_, residual_norm_, noise);

    Condition converged = accepted & is_regular & is_near_end(noise) & (V(may_converge) != 0);
    if (any(converged)) {
      const V longest = relative_step();
      converged = converged & has_converged(noise, longest);
      // A start that needs no step may be a saddle, and a long undamped step may be on a plateau.
      const Condition is_exact_fit = residual_norm_ <= exact_fit_margin * noise;
      const Condition is_trusted = (!is_first) & ((longest <= longest_trusted_step) | is_exact_fit);
      if (any(converged))
        is_regular = is_regular & ((!converged) | (is_trusted & subproblem.invert(solution, inverse, variances)));
      converged = converged & is_regular;
    }
    last_decrement_ = select(accepted, subproblem.decrement, last_decrement_);

    const Condition goes_on = propose((is_live_ != 0) & is_regular & (!converged) & (steps < most_steps_));
    const Condition given_up = (is_live_ != 0) & (!goes_on) & (!converged);
    is_live_ = select(goes_on, V(1), 0);
    return {accepted, converged, given_up};
  }

 private:
  [[nodiscard]] V x(int j) const { return subproblem.region.centre[j]; }

  /// Whether the trial is accepted. It also sets the next radius.
  template <class Product>
  Condition accepts(Product product, V cost) {
    Trial<V> trial{cost - cost_, subproblem.linear_change};
    const Condition is_rounding = is_lost_in_rounding(trial.cost_change, trial.linear_change, cost_noise_);
    if (any(is_rounding)) {
      const auto slope_in = [&](int j) { return product(packed_index(j, subproblem.size())) * subproblem.step[j]; };
      const V by_slopes = change_by_slopes(trial.linear_change, subproblem.sum_of(slope_in));
      trial.cost_change = select(is_rounding, by_slopes, trial.cost_change);
    }
    const V gain = gain_ratio(trial.cost_change, subproblem.predicted_change);
    V& radius = subproblem.region.radius;
    radius = next_radius(radius, subproblem.length, gain, trial, subproblem.bounded);
    return is_step_accepted(trial.cost_change, subproblem.predicted_change);
  }

  /// A cheap condition without which `has_converged` is false, so that most steps are spared that.
  [[nodiscard]] Condition is_near_end(V noise) const {
    const V decrement = subproblem.decrement;
    return (decrement <= LastStepLimits().current * tolerance_ * residual_norm_) | is_decrement_noise(decrement, noise);
  }

  [[nodiscard]] V relative_step() const {
    V most = 0;
    subproblem.each([&](int j) { most = max(most, abs(subproblem.step[j] / x(j))); });
    return most;
  }

  /// The relative change in J over the last step. Pivots and curvatures are squares, so they change twice as fast.
  [[nodiscard]] V jacobian_change() const {
    V most = abs(last_pivot_ratio_ / subproblem.pivot_ratio - 1);
    subproblem.each([&](int j) { most = max(most, abs(last_curvature_[j] / subproblem.curvature(j) - 1)); });
    return most * 0.5;
  }

  /// Applies the rules of convergence, and sets the solution, with the last step where one is needed.
  Condition has_converged(V noise, V longest) {
    const V decrement = subproblem.decrement;
    const Condition is_slow = is_progress_slow(decrement, last_decrement_);
    const Condition is_done = is_within_tolerance(decrement, residual_norm_, data_norm_, tolerance_) |
                              (is_slow & is_decrement_noise(decrement, noise));
    const ConvergenceRate<V> now{decrement / residual_norm_, decrement / last_decrement_, longest, jacobian_change()};
    Condition takes_last_step = (!is_done) & (!is_slow) & (steps > 0) & (steps < most_regular_steps) &
                                (longest <= longest_last_step) & is_one_step_away(now, tolerance_);
    if (subproblem.bounded) takes_last_step = takes_last_step & !subproblem.leaves_box();
    subproblem.each([&](int j) { solution[j] = select(takes_last_step, x(j) + subproblem.step[j], x(j)); });
    least_cost = select(takes_last_step, cost_ + subproblem.predicted_change, cost_);
    return is_done | takes_last_step;
  }

  /// Sets the next trial. Returns the lanes that go on: not those whose trial is not finite, or whose step has
  /// vanished.
  Condition propose(Condition wanted) {
    subproblem.propose(wanted);
    auto& trial = subproblem.trial;
    const Condition is_finite = isfinite(subproblem.sum_of([&](int j) { return trial[j]; }));
    const Condition goes_on = wanted & is_finite & !has_step_vanished<Scalar>(subproblem.linear_change, cost_noise_);
    if (!all(goes_on)) subproblem.each([&](int j) { trial[j] = select(goes_on, trial[j], x(j)); });
    return goes_on;
  }

  V cost_ = 0;
  V cost_noise_ = 0;
  V residual_norm_ = 0;

  // The point before, for the rate of convergence.
  V last_decrement_ = 0;
  V last_pivot_ratio_ = 0;
  typename Algebra::Vec last_curvature_;

  V data_norm_ = 0;
  V is_live_ = 0;  ///< 1 in a lane that is being solved, and else 0
  Scalar tolerance_;
  int most_steps_;
};

}  // namespace residua::detail
RESIDUA_END_INLINE
