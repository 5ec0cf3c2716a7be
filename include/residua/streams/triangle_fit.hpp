#pragma once

// Makes a Fit from the triangular factor of rows that are no longer in memory.

#include "residua/linear/direct/normal_equations.hpp"
#include "residua/problem/own_options.hpp"
#include "residua/statistics/report.hpp"

namespace residua::detail {

/// What the statistics of a fit need to know about the rows, beyond their triangular factor.
template <class Real>
struct StreamSummary {
  Index observations = 0;
  NoiseKind noise = NoiseKind::unknown;
  Real constant_misfit = 0;                 ///< for R squared: the root of the chi-square of the best constant, or 0
  Real common_weight = not_a_number<Real>;  ///< the weight of every row, or NaN if they differ
  Cause fault{};                            ///< why the stream refuses every call, if it does
};

/// Fits the weighted rows [A b] from their triangular factor. For any parameters the factor leaves residuals of the
/// same norm as the rows do, so it is solved in their place, and only the statistics need the summary.
template <class Scalar, int N, class Real>
Fit<Scalar, N> solve_triangle(Block<Real> triangle, const StreamSummary<Real>& summary, Settings<Scalar> settings) {
  const Index size = triangle.columns - 1;
  const auto a = triangle.middle_columns(0, size).matrix();
  MatrixSource<decltype(a), Scalar> source(a);
  const Series b(triangle.last_column(), triangle.rows, sizeof(Real));
  const Vector<Scalar, N> start = Vector<Scalar, N>::Zero(size);
  settings.noise.kind = summary.noise;
  LinearProblem<Scalar, N> problem(source, &b, settings, start);
  const auto largest = static_cast<Scalar>(largest_magnitude(triangle.data, triangle.rows * triangle.columns));
  if (std::isinf(largest)) problem.fault = {"the weighted data are too large for the scalar type"};
  if (summary.observations == 0) problem.fault = {"there are no observations"};
  if (summary.fault) problem.fault = summary.fault;
  problem.stream.observations.data_summary.count = summary.observations;
  problem.stream.observations.data_summary.spread = static_cast<Scalar>(summary.constant_misfit);
  if (!problem.fault) {
    if (NormalEquationsSolver<Scalar, N> solver(problem); solver.factor()) {
      Fit<Scalar, N> fit = solver.solve();
      fit.scatter.of_observation /= static_cast<Scalar>(summary.common_weight);
      return fit;
    }
  }
  Fit<Scalar, N> refused;
  problem.store_outcome(refused);
  return refused;
}

/// The settings for the `fit` call of a stream, which takes only the options that concern parameters.
template <class Scalar, class... Options>
Settings<Scalar> stream_settings(const Options&... options) {
  static_assert((ParameterOption<Options> && ...),
                "The fit of a stream takes Bounds, Fixed and Names; the noise goes with each row.");
  return Settings<Scalar>(options...);
}

}  // namespace residua::detail
