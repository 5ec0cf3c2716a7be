#pragma once

#include "residua/linear/linear_solver.hpp"

namespace residua::RESIDUA_TARGET {

/// Weighted least squares: minimises |W (A x - b)|^2 by solving
///
///   A'W'W A x = A'W'W b.
///
/// Each call to `solve` gives W by one of these options:
///
///   ResidualWeights{w}   W = diag(w)
///   Sigma{s}             W = diag(1 / s)
///   NoiseCovariance{C}   W'W = C^-1
///   Information{M}       W'W = M
///
///   const auto fit = WeightedLeastSquares<double>{}.solve(A, b, ResidualWeights{w});
///
/// linear_solver.hpp has the `solve` calls.
template <std::floating_point Scalar = double>
class WeightedLeastSquares : public detail::LinearSolver<WeightedLeastSquares<Scalar>, Scalar> {
  friend detail::LinearSolver<WeightedLeastSquares, Scalar>;

  /// The rows of [A b] are multiplied by W as they are read, which leaves ordinary least squares for W A and W b.
  template <int N, class... Options>
  static Fit<Scalar, N> solve_dense(detail::Source<Scalar>& a, const detail::Series& b, const Vector<Scalar, N>& start,
                                    const Options&... options) {
    require_weights<Options...>();
    return detail::solve_linear(a, b, start, options...);
  }

  template <class... Options>
  static void prepare_sparse(const auto& /*rows*/, const Options&... /*options*/) {
    require_weights<Options...>();
  }

  template <class... Options>
  static void require_weights() {
    static_assert((NoiseOption<Options> || ...),
                  "Give the weights as ResidualWeights{w}, Sigma{s}, NoiseCovariance{c} or Information{m}.");
  }
};

}  // namespace residua::RESIDUA_TARGET
