#pragma once

#include <cstddef>
#include <type_traits>

#include "residua/linear/affine_functor.hpp"
#include "residua/linear/solve_linear.hpp"

namespace residua::RESIDUA_TARGET {

/// A sparse Eigen matrix or expression.
template <class T>
concept EigenSparse = std::same_as<typename std::remove_cvref_t<T>::StorageKind, Eigen::Sparse>;

namespace detail {

/// Any first argument of `solve` that is not a matrix. A static_assert then explains one that is not a functor either.
template <class T>
concept FunctorArgument = !EigenDense<T> && !EigenSparse<T>;

/// A linear problem with a sparse matrix. It is defined by residua/sparse.hpp.
template <class Scalar>
class SparseRows;

/// The base of LinearLeastSquares, WeightedLeastSquares and DampedLeastSquares, which gives them their `solve` calls.
///
/// `Method` is the derived class. It defines `solve_dense(source, y, start, options...)`, and may hide prepare_sparse.
template <class Method, std::floating_point Number>
class LinearSolver {
 public:
  /// The type that the solver computes in, whatever that of the data.
  using Scalar = Number;

  /// Solves for the residuals A x - b, with the options of linear_fit. Returns a Fit, or for DampedLeastSquares a
  /// DampedFit, with x as its parameters.
  template <DesignMatrix Matrix, Numbers Values, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Options&... options) const {
    return with_matrix<Scalar>(a, b, bind_options(options...));
  }

  /// Solves for a sparse A, and returns a SparseLinearFit. It needs <residua/sparse.hpp>, and its options are Sigma,
  /// ResidualWeights and FactorMemory.
  template <EigenSparse Matrix, Numbers Values, class... Options>
  [[nodiscard]] auto solve(const Matrix& a, const Values& b, const Options&... options) const {
    // The type is made to depend on Matrix, so that it need be complete only where this is called.
    using Rows = std::conditional_t<never<Matrix>, void, SparseRows<Scalar>>;
    static_assert(requires { sizeof(Rows); }, "To solve with a sparse matrix, include <residua/sparse.hpp>.");
    Rows rows(a, Series(b), options...);
    static_cast<const Method&>(*this).prepare_sparse(rows, options...);
    return rows.solve();
  }

  /// Solves in one step for a ResidualFunctor of the form r(x) = A x - b, and refuses one that is not affine. The start
  /// gives the number of parameters and the values of Fixed ones. The options and the result are as for a dense A.
  template <FunctorArgument F, Numbers Start, class... Options>
  [[nodiscard]] auto solve(F&& functor, const Start& start, const Options&... options) const {
    constexpr int size = static_size<Start>();
    static_assert(suits_a_functor<Options...>());
    static_assert(ResidualFunctor<F, Scalar, size>,
                  "Write the residuals as [](const auto& p) { return std::array{...}; }: one argument, and a "
                  "std::array, a std::vector or an Eigen vector of numbers as the result.");
    FunctorSource<std::remove_reference_t<F>, Scalar, size, false, false> source(functor);
    const Vector<Scalar, size> point = to_vector<Scalar>(start);
    using Outcome = decltype(bind_options(options...)(source, Series(), point));
    return AffineFunctor<Scalar, size>(source, point).template solve<Outcome>(point, bind_options(options...));
  }

  /// Solves for an affine functor with a braced start, such as {0, 0}.
  template <FunctorArgument F, std::size_t Size, class... Options>
  [[nodiscard]] auto solve(F&& functor, const Scalar (&start)[Size], const Options&... options) const {
    return solve(functor, to_vector<Scalar>(start), options...);
  }

 protected:
  /// Lets a method check the options of a sparse problem, or add rows to it. By default it does neither.
  static void prepare_sparse(const auto&... /*rows_and_options*/) {}

 private:
  /// The method's solve_dense with these options, as a function of (source, y, start).
  template <class... Options>
  auto bind_options(const Options&... options) const {
    return [&](Source<Scalar>& source, const Series& y, const auto& start) {
      return static_cast<const Method&>(*this).solve_dense(source, y, start, options...);
    };
  }
};

}  // namespace detail
}  // namespace residua::RESIDUA_TARGET
