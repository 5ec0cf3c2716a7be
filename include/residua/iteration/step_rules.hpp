#pragma once

// The rules by which a step is accepted, a trust region is resized and a least-squares solve is declared converged.
// The general loop, the lane solver and the sparse solver all take them from here.
//
// V is a plain number or a Lanes, with a problem in each lane. So the rules do not branch: they combine conditions with
// & and |, and choose with `select`.
//
// Throughout, r is the vector of residuals, g the gradient and d a step. The *decrement* is |J d| for the undamped
// Gauss-Newton step, which predicts that the cost will fall by decrement^2 / 2. The *relative decrement* |J d| / |r| is
// the cosine of the angle between r and the range of J. A point is *regular* if J has full rank there, the normal
// equations are accurate enough, and no sum of squares is near overflow or underflow.

#include <algorithm>
#include <cmath>

#include "residua/core/options.hpp"
#include "residua/simd/lanes.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// What a trial step did.
template <class V>
struct Trial {
  V cost_change = not_a_number<float>;  ///< NaN where the step or the evaluation failed
  V linear_change = 0;                  ///< g'd
  bool has_vanished = false;            ///< the step was too short to tell from no step at all
};

// Rounding

/// How far a cost may be off, where the norm of its residuals may be off by `residual_noise`. The sum itself adds a few
/// roundings.
template <class Scalar, class V>
V noise_in_cost(V cost, V residual_norm, V residual_noise) {
  return 4 * epsilon<Scalar> * cost + residual_noise * (residual_norm + residual_noise);
}

/// Where two points are compared, costs that differ by less than this many times their noise count as equal.
inline constexpr int cost_noise_margin = 4;

/// Whether the change in the cost over a step is mere rounding, and was not expected to be much more.
template <class V>
auto is_lost_in_rounding(V cost_change, V linear_change, V cost_noise) {
  using std::abs;
  const auto is_noise = abs(cost_change) <= cost_noise;
  const auto was_expected = abs(linear_change) <= cost_noise_margin * cost_noise;
  return is_noise & was_expected;
}

/// The change in the cost over such a step, by the trapezoid rule on the slopes g'd at its two ends. They keep their
/// digits where the difference of the costs has none, so the last digits of the minimum can still be reached.
template <class V>
V change_by_slopes(V slope_before, V slope_after) {
  return (slope_before + slope_after) * V(0.5);
}

/// Whether a step is too short for even the slopes to resolve, which ends the search for a shorter one. True for NaN.
template <class Scalar, class V>
auto has_step_vanished(V linear_change, V cost_noise) {
  using std::abs;
  return !(abs(linear_change) > sqrt_epsilon<Scalar> * cost_noise);
}

// The trust region, after Moré, "The Levenberg-Marquardt algorithm: implementation and theory" (1978)

/// A step is accepted if the cost falls by more than this share of what the quadratic model predicted.
inline constexpr double least_gain = 1e-4;
/// Below the first of these gains the region shrinks, and above the second it grows.
inline constexpr double poor_gain = 0.25;
inline constexpr double good_gain = 0.75;
/// A step may miss the radius by this share. The damping need not be found more exactly.
inline constexpr double radius_slack = 0.1;
/// The first radius, in units of |D p|. Moré's 100 lets the first step throw a weak parameter onto a plateau.
inline constexpr double first_radius_factor = 3;

/// The first radius for a start of length |D p|. At the origin it is the length of the undamped step.
template <class V>
V first_radius(V start_length, V undamped_length, double factor) {
  return select(start_length > 0, V(factor) * start_length, undamped_length);
}

/// The gain ratio: the actual change in the cost over the predicted one, or 0 where no fall was predicted.
template <class V>
V gain_ratio(V cost_change, V predicted_change) {
  return select(predicted_change < 0, cost_change / predicted_change, V(0));
}

/// Whether the gain ratio exceeds `least_gain`. False for a NaN, so a step out of the model's domain is rejected like
/// any other. It avoids the division, for which all the rest of a step would have to wait.
template <class V>
auto is_step_accepted(V cost_change, V predicted_change) {
  return (predicted_change < 0) & (cost_change < V(least_gain) * predicted_change);
}

/// The fraction of a rejected step at which a parabola through what was seen has its minimum. It is kept between a
/// tenth and a half, so that the search neither collapses after one wild value nor crawls.
template <class V>
V backtrack_fraction(V cost_change, V linear_change) {
  const auto least = V(0.1);
  const auto most = V(0.5);
  const V vertex = linear_change / (2 * (linear_change - cost_change));
  return select(vertex > most, most, select(vertex > least, vertex, least));
}

/// The radius after a step of this length and gain. After a good step, or one that the radius did not limit, it becomes
/// twice that length. In a box it falls by half at most after an adequate step, which a bound may have cut short.
template <class V>
V next_radius(V radius, V length, V gain, const Trial<V>& trial, bool is_bounded) {
  const auto is_adequate = gain >= V(poor_gain);
  V grown = select((gain > V(good_gain)) | (length < V(1 - radius_slack) * radius), 2 * length, radius);
  if (is_bounded) grown = select(grown < radius * V(0.5), radius * V(0.5), grown);
  if (all(is_adequate)) return grown;
  const V shrunk = backtrack_fraction(trial.cost_change, trial.linear_change) * select(length < radius, length, radius);
  return select(is_adequate, grown, shrunk);
}

// Convergence

/// The cost locates a minimum only to sqrt(epsilon) of the parameters. This leaves a margin for an ill-conditioned one.
template <class Scalar>
inline constexpr Scalar reachable_precision = epsilon_to<Scalar>(3, 8);

/// At this decrement / |r| the parameters are within tolerance * sqrt(observations) standard errors of the minimum, and
/// the cost is within a few roundings of its least. The cap keeps that small for millions of observations in float.
template <class Scalar>
inline constexpr Scalar default_tolerance = std::min(2 * sqrt_epsilon<Scalar>, Scalar(2e-5));

template <class Scalar>
Scalar tolerance_of(const Stopping& stopping) {
  return stopping.tolerance ? static_cast<Scalar>(*stopping.tolerance) : default_tolerance<Scalar>;
}

/// Whether the undamped step would change the residuals by less than the tolerance, or than one rounding of the data.
template <class Scalar, class V>
auto is_within_tolerance(V decrement, V residual_norm, V data_norm, Scalar tolerance) {
  return (decrement <= tolerance * residual_norm) | (decrement <= epsilon<Scalar> * data_norm);
}

/// Whether the last step failed to halve the decrement, as happens once noise has the upper hand.
template <class V>
auto is_progress_slow(V decrement, V last_decrement) {
  return decrement > last_decrement * V(0.5);
}

/// Whether noise in the residuals, at this point and the last, can explain the decrement.
template <class V>
auto is_decrement_noise(V decrement, V residual_noise) {
  return decrement <= 2 * residual_noise;
}

/// The undamped step proves a minimum by itself only if it changes no parameter by more than this share. After a longer
/// one J may be quite different, as it is on a plateau.
inline constexpr double longest_trusted_step = 0.25;

/// A regular fit takes far fewer steps than this. The lane solver leaves a longer one to the general loop, which looks
/// for the cause each time that this many steps have gained little.
inline constexpr int most_regular_steps = 30;

/// Residuals within this many times their noise are an exact fit, and so a global minimum.
inline constexpr int exact_fit_margin = 64;

// The last step
//
// Near a regular minimum the decrement falls by a steady factor. Where that shows that the undamped step, which is
// already known, will reach the tolerance, the step is taken without evaluating its end. That saves a pass over the
// data. The limits here are empirical, and trade that pass against the last digits of the parameters and their errors.

/// The undamped step at a point, compared with that at the point before.
template <class V>
struct ConvergenceRate {
  V relative_decrement;  ///< |J d| / |r|
  V rate;                ///< the decrement over its last value
  V relative_step;       ///< the largest |d[j] / p[j]|
  V jacobian_change;     ///< relative, as far as the lengths of J's columns and the pivots of J'J show it
};

/// The last step goes unevaluated only if the relative decrement is within these multiples of the tolerance.
struct LastStepLimits {
  int current = 1024;  ///< before the step
  int predicted = 1;   ///< after it, by the rate seen so far
};

/// The limits after a start beside the minimum. The rate is then still falling fast, so the one that was seen
/// overstates what the step will leave.
inline constexpr LastStepLimits limits_near_minimum{.current = 64 * 1024, .predicted = 32};

/// The most of itself by which a parameter may change in a step that is not evaluated. Where the model hardly responds
/// to a parameter, a step that changes nothing to first order may be a long one.
inline constexpr double longest_last_step = 0.03;

/// Whether the undamped step would leave J as it is, and bring either the relative decrement within its limit or each
/// parameter within the tolerance of its own size.
template <class Scalar, class V>
auto is_one_step_away(const ConvergenceRate<V>& now, Scalar tolerance, LastStepLimits limits = {}) {
  // With a loose tolerance, or in float, the limits would reach beyond where the rate is steady.
  constexpr auto most_decrement = Scalar(1e-3);
  constexpr auto most_step_left = Scalar(1e-6);
  // The covariance is not formed again, so its relative error is the change in J over the last step.
  const Scalar most_jacobian_change = std::max(Scalar(2e-5), 16 * tolerance);
  // A single parameter may converge more slowly than the decrement, so no better rate than this is assumed for it.
  constexpr Scalar best_rate = 1 / Scalar(32);

  const Scalar current_limit = static_cast<Scalar>(limits.current) * tolerance;
  const auto is_close = now.relative_decrement <= std::min(current_limit, most_decrement);
  const auto keeps_jacobian = now.rate * now.jacobian_change <= most_jacobian_change;
  // A rate that was seen from further away may be too good to last, so this test must be met from four times nearer.
  const auto reaches_limit = (now.rate * now.relative_decrement <= static_cast<Scalar>(limits.predicted) * tolerance) &
                             (4 * now.relative_decrement <= current_limit);
  const V step_left = select(now.rate > best_rate, now.rate, V(best_rate)) * now.relative_step;
  return is_close & keeps_jacobian & (reaches_limit | (step_left <= std::min(tolerance, most_step_left)));
}

}  // namespace residua::detail
RESIDUA_END_INLINE
