#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/linear/affine.hpp"
#include "residua/linear/linear_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// A sparse Eigen matrix or expression.
template <class T>
concept EigenSparse = std::same_as<typename std::remove_cvref_t<T>::StorageKind, Eigen::Sparse>;

namespace detail {

/// Defined by residua/sparse.hpp.
template <class Scalar>
class SparseRows;

/// The `solve` functions that the linear solvers share. `Method` has `solve_source(source, y, start, options...)`.
template <class Method, std::floating_point Number>
class LinearSolver {
 public:
  using Scalar = Number;

  /// For the residuals A x - b.
  template <DesignMatrix Matrix, Numbers Values, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Options&... options) const {
    return with_matrix<Scalar>(a, b, with(options...));
  }

  /// The same for a sparse A.
  template <EigenSparse Matrix, Numbers Values, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Options&... options) const {
    using Rows = std::conditional_t<never<Matrix>, void, SparseRows<Scalar>>;
    static_assert(
        requires { sizeof(Rows); }, "To solve with a sparse matrix, include <residua/sparse.hpp>.");
    Rows rows(a, Series(b), options...);
    static_cast<const Method&>(*this).complete(rows, options...);
    return rows.solve();
  }

  /// For an affine ResidualFunctor, in one step. The start gives the size, and the values of Fixed parameters.
  template <class F, Numbers Start, class... Options>
  requires(!EigenDense<F> && !EigenSparse<F>)
      [[nodiscard]] auto solve(F&& functor, const Start& start, const Options&... options) const {
    constexpr int size = static_size<Start>();
    static_assert(suits_a_functor<Options...>());
    static_assert(ResidualFunctor<F, Scalar, size>,
                  "Write the residuals as [](const auto& p) { return std::array{...}; }, with one argument.");
    FunctorSource<std::remove_reference_t<F>, Scalar, size, false, false> source(functor);
    const Vector<Scalar, size> point = to_vector<Scalar>(start);
    using Outcome = decltype(with(options...)(source, Series(), point));
    return Affine<Scalar, size>(source, point).template solve<Outcome>(point, with(options...));
  }

  /// The same from a braced start.
  template <class F, std::size_t Size, class... Options>
  requires(!EigenDense<F> && !EigenSparse<F>)
      [[nodiscard]] auto solve(F&& functor, const Scalar (&start)[Size], const Options&... options) const {
    return solve(functor, to_vector<Scalar>(start), options...);
  }

 protected:
  /// What a method adds to the rows of a sparse problem.
  static void complete(const auto&... /*rows_and_options*/) {}

 private:
  template <class... Options>
  auto with(const Options&... options) const {
    return [&](Source<Scalar>& source, const Series& y, const auto& start) {
      return static_cast<const Method&>(*this).solve_source(source, y, start, options...);
    };
  }
};

}  // namespace detail

/// A'A x = A'b, with the shortest x where A is rank-deficient. It is linear_fit in a chosen scalar type.
template <std::floating_point Scalar = double>
class LinearLeastSquares : public detail::LinearSolver<LinearLeastSquares<Scalar>, Scalar> {
  friend detail::LinearSolver<LinearLeastSquares, Scalar>;

  static auto solve_source(detail::Source<Scalar>& source, const auto&... rest) {
    return solve_linear(source, rest...);
  }
};

/// Minimises |W (A x - b)|, with W from a noise option such as ResidualWeights.
template <std::floating_point Scalar = double>
class WeightedLeastSquares : public detail::LinearSolver<WeightedLeastSquares<Scalar>, Scalar> {
  friend detail::LinearSolver<WeightedLeastSquares, Scalar>;

  template <class... Arguments>
  static auto solve_source(detail::Source<Scalar>& source, const Arguments&... rest) {
    complete(rest...);
    return solve_linear(source, rest...);
  }

  template <class... Arguments>
  static void complete(const Arguments&... /*rest*/) {
    static_assert((NoiseOption<Arguments> || ...),
                  "Give the weights as ResidualWeights{w}, Sigma{s}, NoiseCovariance{c} or Information{m}.");
  }
};

}  // namespace residua::RESIDUA_TARGET
