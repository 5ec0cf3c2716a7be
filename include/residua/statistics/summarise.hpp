#pragma once

#include <algorithm>
#include <cmath>

#include "residua/problem/squares.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// The deviation that turns the inverse of the reweighted J'J into the covariance of an M-estimate, in units of the
/// loss's scale. Its square is Huber's E[rho'^2] / E[rho'']^2 with his correction for few observations, times the mean
/// weight that the rows already carry.
template <class Scalar, int N>
Scalar robust_deviation(const Tally<Scalar>& tally, LossMode mode, const Fit<Scalar, N>& fit) {
  const auto count = static_cast<Scalar>(fit.observations);
  const Scalar curvature = tally.curvature / count;
  if (!(curvature > 0)) return not_a_number<Scalar>;
  const Scalar spread = tally.curvature_squares / count / (curvature * curvature) - 1;
  const Scalar correction = 1 + static_cast<Scalar>(fit.rank()) / count * spread;
  const Scalar carried = (mode == LossMode::near ? tally.near_curvature : tally.weight) / count;
  Scalar pull =
      fit.degrees_of_freedom > 0 ? tally.pull / static_cast<Scalar>(fit.degrees_of_freedom) : not_a_number<Scalar>;
  if (!fit.errors_are_scaled() && tally.unit_pull > 0) pull = tally.unit_pull / count / fit.loss_scale / fit.loss_scale;
  return correction * std::sqrt(pull * carried) / curvature;
}

/// Completes a fit whose status, parameters and `uncertainty` are set. `cost` is in the problem's unit.
template <class Scalar, int N>
void summarise(Squares<Scalar>& problem, Scalar cost, Fit<Scalar, N>& fit) {
  RowStream<Scalar>& stream = problem.stream;
  const Survey<Scalar>& survey = stream.observations.survey;
  const Scalar unit = problem.unit();
  fit.observations = survey.count;
  fit.degrees_of_freedom = survey.count - fit.rank();
  fit.noise = stream.settings.noise.kind;
  if (stream.settings.names != nullptr) fit.names = stream.settings.names->names;

  Scalar misfit = std::sqrt(2 * std::max(cost, Scalar(0))) * unit;  // the root of chi-square, which may overflow
  Scalar& deviation = fit.uncertainty.deviation;
  if (stream.settings.loss) {
    const Tally<Scalar> tally = measure_loss(stream, fit.parameters.data());
    fit.loss_scale = stream.loss_scale;
    misfit = std::sqrt(tally.squares) * fit.loss_scale;
    deviation = robust_deviation(tally, problem.loss_mode(), fit) * (fit.loss_scale / unit);
  } else if (!fit.errors_are_scaled()) {
    deviation = 1 / unit;
  } else if (fit.degrees_of_freedom > 0) {
    deviation = misfit / unit / std::sqrt(static_cast<Scalar>(fit.degrees_of_freedom));
  }
  if (!fit.converged()) deviation = not_a_number<Scalar>;
  fit.cost = cost * unit * unit;
  fit.chi_square = stream.settings.loss ? misfit * misfit : 2 * fit.cost;
  if (survey.spread > 0) fit.r_squared = 1 - (misfit / survey.spread) * (misfit / survey.spread);
}

}  // namespace residua::detail
