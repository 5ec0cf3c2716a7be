#pragma once

#include "residua/linear/linear_solver.hpp"

namespace residua::RESIDUA_TARGET {

/// Linear least squares: minimises |A x - b|^2 by solving the normal equations
///
///   A'A x = A'b.
///
/// Where A is rank-deficient, x is the solution of least norm. This is linear_fit in a chosen scalar type, and it also
/// takes a sparse A or an affine functor:
///
///   const auto fit = LinearLeastSquares<double>{}.solve(A, b);
///
/// linear_solver.hpp has the `solve` calls, and direct/solve.hpp says how the equations are solved.
template <std::floating_point Scalar = double>
class LinearLeastSquares : public detail::LinearSolver<LinearLeastSquares<Scalar>, Scalar> {
  friend detail::LinearSolver<LinearLeastSquares, Scalar>;

  template <int N, class... Options>
  static Fit<Scalar, N> solve_dense(detail::Source<Scalar>& a, const detail::Series& b, const Vector<Scalar, N>& start,
                                    const Options&... options) {
    return detail::solve_linear(a, b, start, options...);
  }
};

}  // namespace residua::RESIDUA_TARGET
