#pragma once

// The last stage of every fit: chi-square, the degrees of freedom, and the scatter by which the covariance is scaled.

#include <algorithm>
#include <cmath>

#include "residua/problem/robust_scale.hpp"
#include "residua/statistics/count_bias.hpp"
#include "residua/statistics/fit.hpp"
#include "residua/statistics/median_deviation.hpp"
#include "residua/statistics/noise_check.hpp"
#include "residua/statistics/reference_estimate.hpp"
#include "residua/statistics/robust_deviation.hpp"

namespace residua::detail {

/// The standard deviation of y, from that of a weighted residual. NaN unless it is the same for all observations.
template <class Scalar>
Scalar common_deviation(const Noise<Scalar>& noise, Scalar of_residual) {
  if (noise.values != nullptr || noise.kind == NoiseKind::correlated) return not_a_number<Scalar>;
  return noise.kind == NoiseKind::sigma ? of_residual * noise.constant : of_residual / noise.constant;
}

/// Sets the size of the errors from `deviation`, which is that of a weighted residual. A loss gives the rows of J'J a
/// `mean_weight`, and its rho'' has the mean `curvature`.
template <class Scalar, int N>
void set_deviation(Scalar deviation, Scalar unit, Scalar mean_weight, Scalar curvature, Fit<Scalar, N>& fit) {
  if (!fit.has_standard_errors()) deviation = not_a_number<Scalar>;
  fit.uncertainty.deviation = deviation / unit * std::sqrt(mean_weight);
  fit.scatter.of_cost = deviation * std::sqrt(curvature);
  fit.scatter.of_residual = fit.errors_are_scaled() || !fit.has_standard_errors() ? deviation : 1;
}

/// The scale of the loss for a ReferenceEstimate: the usual one for the noise, unless the fit's own is larger.
template <class Scalar, int N>
Scalar reference_scale(RowStream<Scalar>& stream, const Fit<Scalar, N>& fit) {
  // Stated noise has the size 1. Counts are never taken to scatter less, since the median says little about low ones.
  Scalar noise = stream.observations.is_poisson() || !fit.errors_are_scaled() ? 1 : 0;
  if (fit.errors_are_scaled() && !fit.scatter.is_loss_scale_estimated)
    noise = std::max(noise, median_deviation(stream, fit.parameters.data(), fit.rank()));
  return std::max(fit.loss_scale, stream.settings.loss.tuning * noise);
}

/// Gives a fit the errors of a ReferenceEstimate, widened by its distance from that. They are then root-mean-square
/// distances from the true values. `curvature` is the mean rho'' of the fit itself.
template <class Scalar, int N>
RESIDUA_OUTLINE void take_errors_from_reference(RowStream<Scalar>& stream, Scalar unit, Scalar curvature,
                                                Fit<Scalar, N>& fit) {
  const Scalar scale = reference_scale(stream, fit);
  Square<Scalar> basis = fit.uncertainty.basis(unit);
  ReferenceEstimate<Scalar> reference(stream, fit.parameters.data(), block_of(basis), scale);
  const LossSums<Scalar> loss_sums = reference.solve();
  const auto count = static_cast<Scalar>(fit.observations);
  set_deviation(robust_deviation(loss_sums, scale, fit), unit, loss_sums.weight / count, curvature, fit);
  fit.scatter.inverse_loss_degrees = inverse_loss_degrees(loss_sums, count);
  if (!(fit.uncertainty.deviation > 0)) return;
  Vector<Scalar, N> offset = Vector<Scalar, N>::Zero(fit.parameters.size());
  for (Index k = 0; k < basis.cols(); ++k) offset[k] = reference.offset()[k] / unit / fit.uncertainty.deviation;
  const Scalar distance = fit.uncertainty.set_from_reference(reference.factor(), offset);
  // A profile has one measure of the noise for all parameters, so it shares the distance evenly among them.
  fit.scatter.of_cost *= std::sqrt(1 + distance * distance / static_cast<Scalar>(std::max<Index>(fit.rank(), 1)));
}

/// Sets the errors of a fit with a loss, and returns the root of chi-square.
template <class Scalar, int N>
Scalar summarise_loss(RowStream<Scalar>& stream, Scalar unit, LossMode loss_mode, Fit<Scalar, N>& fit) {
  const LossSums<Scalar> loss_sums = measure_loss(stream, fit.parameters.data());
  const auto count = static_cast<Scalar>(fit.observations);
  ++fit.evaluations;
  fit.loss_scale = stream.loss_scale;
  fit.scatter.is_loss_scale_estimated = !stream.settings.loss.scale;
  const Scalar curvature = loss_sums.curvature / count;
  const bool is_skewed = are_counts_skewed(stream.observations.data_summary.bias, fit.observations);
  const bool is_too_small = is_scale_too_small(loss_sums, fit);
  if (fit.has_standard_errors() && (is_skewed || is_too_small)) {
    take_errors_from_reference(stream, unit, curvature, fit);
  } else {
    const Scalar weight = loss_mode == LossMode::newton ? loss_sums.floored_curvature : loss_sums.weight;
    set_deviation(robust_deviation(loss_sums, fit.loss_scale, fit), unit, weight / count, curvature, fit);
    fit.scatter.inverse_loss_degrees = inverse_loss_degrees(loss_sums, count);
  }
  // The median needs a pass of its own, so it is taken only if the sums suggest that the stated noise is wrong.
  const auto ratio = static_cast<double>(std::sqrt(loss_sums.score_squares / count) / curvature * fit.loss_scale);
  const bool is_noise_in_doubt = is_too_small || is_far_from_stated_noise(ratio, /*has_loss=*/true);
  if (fit.has_standard_errors() && !fit.errors_are_scaled() && is_noise_in_doubt)
    fit.scatter.of_inliers = median_deviation(stream, fit.parameters.data(), fit.rank());
  return std::sqrt(loss_sums.squares) * fit.loss_scale;
}

/// Adds the statistics to a fit whose status, parameters and `uncertainty` are set. `cost` and the uncertainty have
/// their residuals in `unit`. `loss_mode` says how a loss weighed the rows from which the uncertainty came.
template <class Scalar, int N>
void summarise(RowStream<Scalar>& stream, Scalar cost, Scalar unit, LossMode loss_mode, Fit<Scalar, N>& fit) {
  const DataSummary<Scalar>& data_summary = stream.observations.data_summary;
  fit.observations = data_summary.count;
  fit.degrees_of_freedom = data_summary.count - fit.rank();
  fit.noise = stream.settings.noise.kind;
  if (stream.settings.names != nullptr) fit.names = stream.settings.names->names;

  Scatter<Scalar>& scatter = fit.scatter;
  scatter.root_cost = std::sqrt(2 * std::max(cost, Scalar(0))) * unit;
  Scalar root_chi_square = scatter.root_cost;  // Chi-square itself may overflow.
  if (stream.settings.loss) {
    root_chi_square = summarise_loss(stream, unit, loss_mode, fit);
  } else {
    const auto freedom = static_cast<Scalar>(fit.degrees_of_freedom);
    Scalar deviation = 1;
    if (fit.errors_are_scaled()) deviation = freedom > 0 ? root_chi_square / std::sqrt(freedom) : not_a_number<Scalar>;
    set_deviation<Scalar>(deviation, unit, /*mean_weight=*/1, /*curvature=*/1, fit);
  }
  scatter.of_observation = common_deviation(stream.settings.noise, scatter.of_residual);
  scatter.deviance_bias = data_summary.bias;
  // Counts are too few for a test of chi-square where its bias may exceed a quarter of its standard deviation, which
  // is sqrt(2 degrees of freedom).
  scatter.has_few_counts =
      8 * data_summary.bias * data_summary.bias > static_cast<Scalar>(fit.degrees_of_freedom) && data_summary.bias > 0;
  fit.cost = cost * unit * unit;
  fit.chi_square = stream.settings.loss ? root_chi_square * root_chi_square : 2 * fit.cost;
  if (data_summary.spread > 0)
    fit.r_squared = 1 - (root_chi_square / data_summary.spread) * (root_chi_square / data_summary.spread);
}

}  // namespace residua::detail
