#pragma once

// Huber's formula for the errors of an M-estimate, from the sums of its loss, and the test of whether it holds.

#include <algorithm>
#include <cmath>

#include "residua/problem/reweight.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// The variance of rho'' over the square of its mean.
template <class Scalar>
Scalar curvature_spread(const LossSums<Scalar>& loss_sums, Scalar count) {
  return std::max(loss_sums.curvature_squares / loss_sums.curvature * (count / loss_sums.curvature) - 1, Scalar(0));
}

/// Scatter::inverse_loss_degrees, which is twice the relative variance of the mean of rho''.
template <class Scalar>
Scalar inverse_loss_degrees(const LossSums<Scalar>& loss_sums, Scalar count) {
  return loss_sums.curvature > 0 ? 2 * curvature_spread(loss_sums, count) / count : 0;
}

/// The standard deviation that least squares would need for the errors of an M-estimate, from the sums of its loss at
/// this `scale`. Its square is Huber's E[rho'^2] / E[rho'']^2, with his correction for few observations.
template <class Scalar, int N>
Scalar robust_deviation(const LossSums<Scalar>& loss_sums, Scalar scale, const Fit<Scalar, N>& fit) {
  const auto count = static_cast<Scalar>(fit.observations);
  const Scalar curvature = loss_sums.curvature / count;
  if (!(curvature > 0)) return not_a_number<Scalar>;
  const Scalar spread = curvature_spread(loss_sums, count);
  const Scalar correction = 1 + static_cast<Scalar>(fit.observations - fit.degrees_of_freedom) / count * spread;
  Scalar score_squares = fit.degrees_of_freedom > 0
                             ? loss_sums.score_squares / static_cast<Scalar>(fit.degrees_of_freedom)
                             : not_a_number<Scalar>;
  if (!fit.errors_are_scaled() && loss_sums.unit_score_squares > 0)
    score_squares = loss_sums.unit_score_squares / count / scale / scale;
  return correction * std::sqrt(score_squares) / curvature * scale;
}

/// Whether the given scale of a loss is too small for Huber's formula. Such a loss treats ordinary points as outliers,
/// and the fit settles on a few that happen to lie close to one curve. Their scatter then understates the noise, and
/// their rho'' overstates its expectation.
template <class Scalar, int N>
bool is_scale_too_small(const LossSums<Scalar>& loss_sums, const Fit<Scalar, N>& fit) {
  // Gaussian noise has a mean weight of about 0.9 at the usual scale of each named loss, and this at about half of it.
  constexpr Scalar least_mean_weight = Scalar(2) / 3;
  // With this many degrees of freedom the mean of rho'' is known to a tenth, and the formula holds at any scale.
  constexpr Scalar ample_degrees = 50;
  if (fit.scatter.is_loss_scale_estimated || fit.degrees_of_freedom <= 0) return false;
  // A fit can give full weight to as many points as it has parameters, so those are not counted.
  const auto count = static_cast<Scalar>(fit.observations), freedom = static_cast<Scalar>(fit.degrees_of_freedom);
  if (loss_sums.weight - (count - freedom) >= least_mean_weight * freedom) return false;
  return !(loss_sums.curvature > 0) || ample_degrees * inverse_loss_degrees(loss_sums, count) > 1;
}

}  // namespace residua::detail
