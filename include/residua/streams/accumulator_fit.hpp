#pragma once

#include "residua/linear/direct/solve.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::detail {

/// What a fit needs to know about rows that are gone, beside their triangular factor.
template <class Real>
struct Bygones {
  Index observations = 0;
  NoiseKind noise = NoiseKind::unknown;
  Real spread = 0;                          ///< the root of the chi-square of the best constant, or 0 if unknown
  Real common_weight = not_a_number<Real>;  ///< of the rows, where all have the same
  Cause fault{};                            ///< of the stream itself
};

/// The fit of all the weighted rows [A b] from their triangular factor, which leaves residuals of the same length for
/// any parameters. Only the summary of the rows differs.
template <class Scalar, int N, class Real>
Fit<Scalar, N> solve_triangle(Block<Real> root, const Bygones<Real>& rows, Settings<Scalar> settings) {
  const Index size = root.columns - 1;
  const auto a = root.middle_columns(0, size).matrix();
  MatrixSource<decltype(a), Scalar> source(a);
  const Series b(root.last_column(), root.rows, sizeof(Real));
  const Vector<Scalar, N> start = Vector<Scalar, N>::Zero(size);
  settings.noise.kind = rows.noise;
  LinearProblem<Scalar, N> problem(source, &b, settings, start);
  const auto largest = static_cast<Scalar>(largest_magnitude(root.data, root.rows * root.columns));
  if (std::isinf(largest)) problem.fault = {"the weighted data are too large for the scalar type"};
  if (rows.observations == 0) problem.fault = {"there are no observations"};
  if (rows.fault) problem.fault = rows.fault;
  problem.stream.observations.data_summary.count = rows.observations;
  problem.stream.observations.data_summary.spread = static_cast<Scalar>(rows.spread);
  if (!problem.fault) {
    if (NormalEquationsSolver<Scalar, N> solver(problem); solver.factor()) {
      Fit<Scalar, N> fit = solver.solve();
      fit.scatter.of_observation /= static_cast<Scalar>(rows.common_weight);
      return fit;
    }
  }
  Fit<Scalar, N> refused;
  problem.conclude(refused);
  return refused;
}

template <class Scalar, class... Options>
Settings<Scalar> stream_settings(const Options&... options) {
  static_assert((ParameterOption<Options> && ...),
                "The fit of a stream takes Bounds, Fixed and Names; the noise goes with each row.");
  return Settings<Scalar>(options...);
}

}  // namespace residua::detail
