#pragma once

#include <algorithm>
#include <cmath>

#include "residua/problem/least_squares_problem.hpp"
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

/// Completes a fit whose status, parameters and `uncertainty` are set. `cost` is in the problem's unit.
template <class Problem, class Scalar, int N>
void summarise(Problem& problem, Scalar cost, Fit<Scalar, N>& fit) {
  RowStream<Scalar>& stream = problem.stream;
  const DataSummary<Scalar>& data_summary = stream.observations.data_summary;
  const Scalar unit = problem.unit();
  fit.observations = data_summary.count;
  fit.degrees_of_freedom = data_summary.count - fit.rank();
  fit.noise = stream.settings.noise.kind;
  if (stream.settings.names != nullptr) fit.names = stream.settings.names->names;

  Scatter<Scalar>& scatter = fit.scatter;
  scatter.root_cost = std::sqrt(2 * std::max(cost, Scalar(0))) * unit;
  Scalar misfit = scatter.root_cost;  // the root of chi-square, which may overflow
  Scalar deviation = not_a_number<Scalar>;
  Scalar carried = 1;    // the mean weight that the rows of the last model carry
  Scalar curvature = 1;  // and the mean curvature of their cost
  if (stream.settings.loss) {
    const LossSums<Scalar> loss_sums = measure_loss(stream, fit.parameters.data());
    const auto count = static_cast<Scalar>(data_summary.count);
    ++fit.evaluations;
    fit.loss_scale = stream.loss_scale;
    scatter.sets_loss_scale = !stream.settings.loss.scale;
    misfit = std::sqrt(loss_sums.squares) * fit.loss_scale;
    deviation = robust_deviation(loss_sums, fit) * fit.loss_scale;
    carried = (problem.loss_mode() == LossMode::curved ? loss_sums.floored_curvature : loss_sums.weight) / count;
    curvature = loss_sums.curvature / count;
    scatter.doubt = curvature > 0 ? 2 * curvature_spread(loss_sums, count) / count : 0;
  } else if (!fit.errors_are_scaled()) {
    deviation = 1;
  } else if (fit.degrees_of_freedom > 0) {
    deviation = misfit / std::sqrt(static_cast<Scalar>(fit.degrees_of_freedom));
  }
  if (!fit.converged()) deviation = not_a_number<Scalar>;
  fit.uncertainty.deviation = deviation / unit * std::sqrt(carried);
  scatter.of_cost = deviation * std::sqrt(curvature);
  scatter.of_residual = fit.errors_are_scaled() || !fit.converged() ? deviation : 1;
  scatter.of_observation = common_deviation(stream.settings.noise, scatter.of_residual);
  // The bias may be a quarter of the standard deviation of chi-square.
  scatter.has_few_counts =
      8 * data_summary.bias * data_summary.bias > static_cast<Scalar>(fit.degrees_of_freedom) && data_summary.bias > 0;
  if (stream.settings.loss && are_counts_skewed(data_summary.bias, data_summary.count) && std::isfinite(deviation))
    fit.uncertainty.add_bias(mean_gradient(stream, fit.parameters) / (deviation * deviation * curvature));
  fit.cost = cost * unit * unit;
  fit.chi_square = stream.settings.loss ? misfit * misfit : 2 * fit.cost;
  if (data_summary.spread > 0) fit.r_squared = 1 - (misfit / data_summary.spread) * (misfit / data_summary.spread);
}

}  // namespace residua::detail
