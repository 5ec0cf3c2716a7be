#pragma once

#include <Eigen/Cholesky>
#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/core/series.hpp"
#include "residua/core/status.hpp"

namespace residua {  // the same in every build

/// What a fit was told about the noise. With the first two the errors are scaled by the scatter of the residuals.
enum class NoiseKind { unknown, relative_weights, sigma, correlated, poisson };

namespace detail {

/// Multiplies all rows of [J | r] by the inverse square root of their covariance.
template <class Scalar>
using Whitener = std::function<void(Block<Scalar>)>;

/// Any noise option, with its type erased.
template <class Scalar>
struct Noise {
  NoiseKind kind = NoiseKind::unknown;
  const Series* values = nullptr;  ///< one per row, or null where `constant` holds for all
  Scalar constant = 1;
  /// For correlated noise: factors the matrix, without the rows whose weight is zero.
  FunctionRef<Cause(std::span<const Scalar> weights, Whitener<Scalar>&)> factor;

  /// The sigma or weight of row i.
  [[nodiscard]] Scalar at(Index i) const { return values != nullptr ? values->template at<Scalar>(i) : constant; }
};

/// An Eigen matrix or array that holds its own numbers, as a map or an expression does not.
template <class T>
concept OwningMatrix = EigenNumbers<T> && std::derived_from<T, Eigen::PlainObjectBase<std::remove_cv_t<T>>>;

/// A list that is viewed where it is an lvalue, and whose numbers end with it. An option takes one by a constructor of
/// its own, with RESIDUA_LIFETIME_BOUND. An inherited constructor would lose that mark, and on one that takes anything
/// else it would give false warnings: a temporary or a scattered list is copied, and the numbers of a span outlive it.
template <class T>
concept OwningList = Numbers<T> &&
    (OwningMatrix<T> || (!EigenDense<T> && std::ranges::contiguous_range<T> && !std::ranges::borrowed_range<T> &&
                         !std::ranges::view<std::remove_cv_t<T>>));

template <NoiseKind Kind>
class PerPointNoise {
 public:
  template <Arithmetic A>
  explicit PerPointNoise(A for_all) : constant_(static_cast<long double>(for_all)) {}
  /// Copies a braced list, as in Sigma{{1, 2, 3}}. An initializer_list would take Sigma{2} for a list too.
  template <std::size_t Size>
  explicit PerPointNoise(long double (&&for_each)[Size]) : PerPointNoise(std::to_array(for_each)) {}
  template <Numbers T>
  explicit PerPointNoise(T&& for_each) : values_(std::forward<T>(for_each)), per_point_(true) {}  // NOLINT(bugprone-*)

  template <class Scalar>
  [[nodiscard]] Noise<Scalar> noise() const {
    return {Kind, per_point_ ? &values_ : nullptr, static_cast<Scalar>(constant_), {}};
  }

 private:
  Series values_;
  long double constant_ = 1;
  bool per_point_ = false;
};

/// `Matrix` is a reference to an lvalue, or the plain type that holds a temporary.
template <class Matrix, bool IsInverse>
class CorrelatedNoise {
 public:
  template <EigenNumbers T>
  explicit CorrelatedNoise(T&& matrix) : matrix_(std::forward<T>(matrix)) {}  // NOLINT(bugprone-*)

  template <class Scalar>
  [[nodiscard]] Noise<Scalar> noise() const {
    const auto call = [](const void* self, std::span<const Scalar> weights, Whitener<Scalar>& whiten) {
      return factor<Scalar>(static_cast<const CorrelatedNoise*>(self)->matrix_.template cast<Scalar>(), weights,
                            whiten);
    };
    return {NoiseKind::correlated, nullptr, 1, {this, call}};
  }

 private:
  template <class Scalar>
  static Cause factor(Square<Scalar> matrix, std::span<const Scalar> weights, Whitener<Scalar>& whiten) {
    const Index size = std::ssize(weights);
    if (matrix.rows() != size || matrix.cols() != size) {
      return {"the noise matrix is # by # for # observations", matrix.rows(), matrix.cols(), size};
    }
    for (Index i = 0; i < size; ++i) {
      if (weights.data()[i] == 0) remove(matrix, i);
    }
    if (const Cause cause = check_entries(matrix)) return cause;
    Eigen::LLT<Square<Scalar>> cholesky(matrix);
    for (Index i = 0; i < size; ++i) {
      // LLT reports success on many singular matrices, so the pivots are held against rounding as well.
      const Scalar pivot = cholesky.matrixLLT()(i, i) * cholesky.matrixLLT()(i, i);
      if (cholesky.info() != Eigen::Success || !(pivot > 4 * Scalar(size) * epsilon<Scalar> * matrix(i, i))) {
        return {"the noise matrix is not positive definite"};
      }
    }
    whiten = [root = std::move(cholesky)](Block<Scalar> block) {
      auto rows = block.matrix();
      if constexpr (IsInverse) rows = (root.matrixU() * rows).eval();
      else root.matrixL().solveInPlace(rows);
    };
    return {};
  }

  /// Marginalises observation i. For an inverse covariance that takes the Schur complement.
  template <class Scalar>
  static void remove(Square<Scalar>& matrix, Index i) {
    if (IsInverse && matrix(i, i) > 0) {
      const Vector<Scalar> column = matrix.col(i) / std::sqrt(matrix(i, i));
      for (Index j = 0; j < matrix.cols(); ++j) matrix.col(j) -= column[j] * column;
    }
    matrix.row(i).setZero();
    matrix.col(i).setZero();
    matrix(i, i) = 1;
  }

  template <class Scalar>
  static Cause check_entries(const Square<Scalar>& matrix) {
    for (Index i = 0; i < matrix.rows(); ++i) {
      for (Index j = 0; j <= i; ++j) {
        if (!std::isfinite(matrix(i, j) + matrix(j, i)))
          return Cause::at("the noise matrix is not finite at (#, #)", i, j);
        const Scalar size = std::sqrt(std::abs(matrix(i, i))) * std::sqrt(std::abs(matrix(j, j)));
        if (std::abs(matrix(i, j) - matrix(j, i)) > epsilon_to<Scalar>(3, 8) * size) {
          return Cause::at("the noise matrix is not symmetric at (#, #)", i, j);
        }
      }
    }
    return {};
  }

  Matrix matrix_;
};

template <class T>
using ViewedOrOwned = std::conditional_t<std::is_lvalue_reference_v<T>, const std::remove_cvref_t<T>&,
                                         typename std::remove_cvref_t<T>::PlainObject>;

}  // namespace detail

/// The standard deviation of each observation, or one for all. It is absolute: errors are not rescaled by the fit.
struct Sigma : detail::PerPointNoise<NoiseKind::sigma> {
  using PerPointNoise::PerPointNoise;
  template <detail::OwningList T>
  explicit Sigma(T& for_each RESIDUA_LIFETIME_BOUND) : PerPointNoise(for_each) {}
};

/// A factor for each residual; zero drops the row. They are relative: errors are scaled by the scatter of the fit.
struct ResidualWeights : detail::PerPointNoise<NoiseKind::relative_weights> {
  using PerPointNoise::PerPointNoise;
  template <detail::OwningList T>
  explicit ResidualWeights(T& for_each RESIDUA_LIFETIME_BOUND) : PerPointNoise(for_each) {}
};

/// The covariance matrix of the observations.
template <class Matrix>
struct NoiseCovariance : detail::CorrelatedNoise<Matrix, false> {
  using detail::CorrelatedNoise<Matrix, false>::CorrelatedNoise;
  template <EigenNumbers T>
  requires std::is_reference_v<Matrix>
  explicit NoiseCovariance(T& matrix RESIDUA_LIFETIME_BOUND) : detail::CorrelatedNoise<Matrix, false>(matrix) {}
};
template <EigenNumbers T>
NoiseCovariance(T&&) -> NoiseCovariance<detail::ViewedOrOwned<T>>;

/// The inverse of the covariance matrix of the observations.
template <class Matrix>
struct Information : detail::CorrelatedNoise<Matrix, true> {
  using detail::CorrelatedNoise<Matrix, true>::CorrelatedNoise;
  template <EigenNumbers T>
  requires std::is_reference_v<Matrix>
  explicit Information(T& matrix RESIDUA_LIFETIME_BOUND) : detail::CorrelatedNoise<Matrix, true>(matrix) {}
};
template <EigenNumbers T>
Information(T&&) -> Information<detail::ViewedOrOwned<T>>;

/// y are counts and the model is their mean. The fit is of maximum likelihood, and its chi-square is the deviance.
struct Poisson {
  template <class Scalar>
  [[nodiscard]] detail::Noise<Scalar> noise() const {
    return {NoiseKind::poisson, nullptr, 1, {}};
  }
};

template <class T>
concept NoiseOption = requires(const T& option) {
  option.template noise<double>();
};

}  // namespace residua
