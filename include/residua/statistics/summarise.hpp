#pragma once

// The last stage of every fit: chi-square, the degrees of freedom, and the scatter by which the covariance is scaled.

#include <algorithm>
#include <cmath>

#include "residua/problem/robust_scale.hpp"
#include "residua/statistics/count_bias.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// The variance of rho'' over the square of its mean.
template <class Scalar>
Scalar curvature_spread(const LossSums<Scalar>& loss_sums, Scalar count) {
  return std::max(loss_sums.curvature_squares / loss_sums.curvature * (count / loss_sums.curvature) - 1, Scalar(0));
}

/// The standard deviation that least squares would need for the errors of an M-estimate, in units of the loss's scale.
/// Its square is Huber's E[rho'^2] / E[rho'']^2, with his correction for few observations.
template <class Scalar, int N>
Scalar robust_deviation(const LossSums<Scalar>& loss_sums, const Fit<Scalar, N>& fit) {
  const auto count = static_cast<Scalar>(fit.observations);
  const Scalar curvature = loss_sums.curvature / count;
  if (!(curvature > 0)) return not_a_number<Scalar>;
  const Scalar spread = curvature_spread(loss_sums, count);
  const Scalar correction = 1 + static_cast<Scalar>(fit.observations - fit.degrees_of_freedom) / count * spread;
  Scalar score_squares = fit.degrees_of_freedom > 0
                             ? loss_sums.score_squares / static_cast<Scalar>(fit.degrees_of_freedom)
                             : not_a_number<Scalar>;
  if (!fit.errors_are_scaled() && loss_sums.unit_score_squares > 0)
    score_squares = loss_sums.unit_score_squares / count / fit.loss_scale / fit.loss_scale;
  return correction * std::sqrt(score_squares) / curvature;
}

/// The standard deviation of y, from that of a weighted residual. NaN unless it is the same for all observations.
template <class Scalar>
Scalar common_deviation(const Noise<Scalar>& noise, Scalar of_residual) {
  if (noise.values != nullptr || noise.kind == NoiseKind::correlated) return not_a_number<Scalar>;
  return noise.kind == NoiseKind::sigma ? of_residual * noise.constant : of_residual / noise.constant;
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
  Scalar deviation = not_a_number<Scalar>;     // the standard deviation of a weighted residual
  Scalar mean_weight = 1;                      // that a loss gave the rows of J'J
  Scalar curvature = 1;                        // the mean of the loss's rho''
  if (stream.settings.loss) {
    const LossSums<Scalar> loss_sums = measure_loss(stream, fit.parameters.data());
    const auto count = static_cast<Scalar>(data_summary.count);
    ++fit.evaluations;
    fit.loss_scale = stream.loss_scale;
    scatter.is_loss_scale_estimated = !stream.settings.loss.scale;
    root_chi_square = std::sqrt(loss_sums.squares) * fit.loss_scale;
    deviation = robust_deviation(loss_sums, fit) * fit.loss_scale;
    mean_weight = (loss_mode == LossMode::newton ? loss_sums.floored_curvature : loss_sums.weight) / count;
    curvature = loss_sums.curvature / count;
    scatter.inverse_loss_degrees = curvature > 0 ? 2 * curvature_spread(loss_sums, count) / count : 0;
  } else if (!fit.errors_are_scaled()) {
    deviation = 1;
  } else if (fit.degrees_of_freedom > 0) {
    deviation = root_chi_square / std::sqrt(static_cast<Scalar>(fit.degrees_of_freedom));
  }
  if (!fit.has_standard_errors()) deviation = not_a_number<Scalar>;
  fit.uncertainty.deviation = deviation / unit * std::sqrt(mean_weight);
  scatter.of_cost = deviation * std::sqrt(curvature);
  scatter.of_residual = fit.errors_are_scaled() || !fit.has_standard_errors() ? deviation : 1;
  scatter.of_observation = common_deviation(stream.settings.noise, scatter.of_residual);
  // Counts are too few for a test of chi-square where its bias may exceed a quarter of its standard deviation, which
  // is sqrt(2 degrees of freedom).
  scatter.has_few_counts =
      8 * data_summary.bias * data_summary.bias > static_cast<Scalar>(fit.degrees_of_freedom) && data_summary.bias > 0;
  if (stream.settings.loss && are_counts_skewed(data_summary.bias, data_summary.count) && std::isfinite(deviation))
    fit.uncertainty.add_bias(expected_gradient(stream, fit.parameters) / (deviation * deviation * curvature));
  fit.cost = cost * unit * unit;
  fit.chi_square = stream.settings.loss ? root_chi_square * root_chi_square : 2 * fit.cost;
  if (data_summary.spread > 0)
    fit.r_squared = 1 - (root_chi_square / data_summary.spread) * (root_chi_square / data_summary.spread);
}

}  // namespace residua::detail
