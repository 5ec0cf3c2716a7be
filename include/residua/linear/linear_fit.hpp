#pragma once

// Linear least squares as free functions, which compute in the type of their data.

#include "residua/linear/solve_linear.hpp"

namespace residua::RESIDUA_TARGET {

/// Minimises |A x - b|, and returns a Fit with x as its parameters. Where A is rank-deficient, x is the solution of
/// least norm. A fixed number of columns gives a fixed-size result.
///
/// The options are those of curve_fit. There is no start, so Fixed holds a parameter at zero. To hold it at any other
/// value, give it equal lower and upper Bounds.
template <DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] auto linear_fit(const Matrix& a, const Values& b, const Options&... options) {
  return detail::with_matrix<detail::ScalarFor<Matrix, Values>>(
      a, b, [&](auto& source, const auto& y, const auto& start) { return solve_linear(source, y, start, options...); });
}

/// Catches a call whose A is not a dense matrix, so that the compiler's error says what to write instead.
template <class Matrix, class... Rest>
  requires(!DesignMatrix<Matrix>)
Fit<double> linear_fit(const Matrix&, const Rest&...) {
  static_assert(DesignMatrix<Matrix>,
                "linear_fit takes a dense Eigen matrix A. For a line through x and y, write polynomial_fit(x, y, 1); "
                "for a sparse A, LinearLeastSquares{}.solve(A, b).");
  return {};
}

/// Minimises |A x - b| over x >= 0, and returns the Fit. It takes the options of linear_fit other than Bounds.
template <DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] auto non_negative_fit(const Matrix& a, const Values& b, const Options&... options) {
  return linear_fit(a, b, Bounds{Vector<double, Matrix::ColsAtCompileTime>::Zero(a.cols()), {}}, options...);
}

}  // namespace residua::RESIDUA_TARGET
