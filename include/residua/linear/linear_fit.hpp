#pragma once

#include <type_traits>

#include "residua/linear/direct/solve.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The type that a fit computes in: the widest of its data, where whole numbers count as double.
template <class... Data>
using ScalarFor = std::common_type_t<ScalarOf<Data>...>;

/// Calls `solve(source, y, start)` for the problem A x = b.
template <class Scalar, class Matrix, class Values, class Solve>
auto with_matrix(const Matrix& a, const Values& b, Solve solve) {
  using Vec = Vector<Scalar, Matrix::ColsAtCompileTime>;
  const auto& stored = in_memory(a);
  MatrixSource<std::remove_cvref_t<decltype(stored)>, Scalar> source(stored);
  return solve(source, Series(b), Vec(Vec::Zero(a.cols())));
}

}  // namespace detail

/// Minimises |A x - b|. Where many x do, it gives the shortest. A fixed number of columns gives a fixed-size result.
///
/// The options are those of curve_fit. There is no start, so Fixed holds a parameter at zero; equal Bounds hold it at
/// any value.
template <DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] auto linear_fit(const Matrix& a, const Values& b, const Options&... options) {
  return detail::with_matrix<detail::ScalarFor<Matrix, Values>>(
      a, b, [&](auto& source, const auto& y, const auto& start) { return solve_linear(source, y, start, options...); });
}

/// Says what to write in place of an A that no other overload takes.
template <class Matrix, class... Rest>
requires(!DesignMatrix<Matrix>) Fit<double> linear_fit(const Matrix&, const Rest&...) {
  static_assert(DesignMatrix<Matrix>,
                "linear_fit takes a dense Eigen matrix A. For a line through x and y, write polynomial_fit(x, y, 1); "
                "for a sparse A, LinearLeastSquares{}.solve(A, b).");
  return {};
}

/// Minimises |A x - b| over x >= 0.
template <DesignMatrix Matrix, Numbers Values, class... Options>
[[nodiscard]] auto non_negative_fit(const Matrix& a, const Values& b, const Options&... options) {
  return linear_fit(a, b, Bounds{Vector<double, Matrix::ColsAtCompileTime>::Zero(a.cols()), {}}, options...);
}

}  // namespace residua::RESIDUA_TARGET
