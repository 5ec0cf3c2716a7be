#pragma once

// The options that describe the noise of the observations, and the one form in which a solve sees them all.

#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "residua/core/function_ref.hpp"
#include "residua/core/series.hpp"
#include "residua/core/status.hpp"
#include "residua/problem/noise_matrix.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// What a fit was told about the noise. With the first two, the errors are scaled by the scatter of the residuals.
enum class NoiseKind {
  unknown,           ///< no noise option was given
  relative_weights,  ///< ResidualWeights
  sigma,             ///< Sigma
  correlated,        ///< NoiseCovariance or Information
  poisson,           ///< Poisson
};

namespace detail {

/// Any noise option, with its type erased. It views the option.
template <class Scalar>
struct Noise {
  NoiseKind kind = NoiseKind::unknown;
  const Series* values = nullptr;  ///< a sigma or weight for each row, or null where `constant` holds for all
  Scalar constant = 1;
  /// Set only for correlated noise, where it calls factor_noise_matrix on the option's matrix.
  FunctionRef<Cause(std::span<const Scalar> weights, Whitener<Scalar>&)> factor;

  /// The sigma or weight of row i.
  [[nodiscard]] Scalar at(Index i) const { return values != nullptr ? values->template at<Scalar>(i) : constant; }

  /// Whether `constant` and its inverse are both positive and finite.
  [[nodiscard]] bool is_constant_valid() const { return constant > 0 && std::isfinite(constant + 1 / constant); }
};

/// 1 / sigma. An infinite sigma gives NaN rather than zero, so that it is refused and does not drop its row.
template <class V>
V weight_of_sigma(V sigma) {
  return 1 / sigma + 0 * sigma;
}

/// An Eigen matrix or array that holds its own numbers, as a map or an expression does not.
template <class T>
concept OwningMatrix = EigenNumbers<T> && EigenPlain<std::remove_cv_t<T>>;

/// A container that holds its own elements side by side, such as a std::vector or a std::array.
template <class T>
concept OwningContiguousRange = !EigenDense<T> && std::ranges::contiguous_range<T> && !std::ranges::borrowed_range<T> &&
                                !std::ranges::view<std::remove_cv_t<T>>;

/// A list that an option views if it is an lvalue, and whose numbers are destroyed with it, so that the view can
/// dangle. Each option has a constructor for these alone, marked RESIDUA_LIFETIME_BOUND.
///
/// An inherited constructor would lose that mark. On one that took any list it would give false warnings, since a
/// temporary or a list that is not contiguous is copied, and the numbers of a span outlive the span.
template <class T>
concept OwningList = Numbers<T> && (OwningMatrix<T> || OwningContiguousRange<T>);

/// The base of Sigma and ResidualWeights, which take one number for all observations or a list with one for each.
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

/// The base of NoiseCovariance and Information. `Matrix` is a reference to an lvalue, or a temporary's plain type.
template <class Matrix, bool IsInverse>
class CorrelatedNoise {
 public:
  template <EigenNumbers T>
  explicit CorrelatedNoise(T&& matrix) : matrix_(std::forward<T>(matrix)) {}  // NOLINT(bugprone-*)

  template <class Scalar>
  [[nodiscard]] Noise<Scalar> noise() const {
    const auto call = [](const void* self, std::span<const Scalar> weights, Whitener<Scalar>& whiten) {
      const auto& matrix = static_cast<const CorrelatedNoise*>(self)->matrix_;
      return factor_noise_matrix<IsInverse, Scalar>(matrix.template cast<Scalar>(), weights, whiten);
    };
    return {NoiseKind::correlated, nullptr, 1, {this, call}};
  }

 private:
  Matrix matrix_;
};

/// How an option stores a matrix that was passed as `T&&`: an lvalue by reference, and anything else by value.
template <class T>
using ViewedOrOwned = std::conditional_t<std::is_lvalue_reference_v<T>, const std::remove_cvref_t<T>&,
                                         typename std::remove_cvref_t<T>::PlainObject>;

}  // namespace detail

/// The standard deviation of y: one number for all observations, or a list with one for each. The fit minimises the sum
/// of (r / sigma)^2, and its errors follow from the sigmas rather than from the scatter of the residuals. It views an
/// lvalue, and owns a temporary.
struct Sigma : detail::PerPointNoise<NoiseKind::sigma> {
  using PerPointNoise::PerPointNoise;
  template <detail::OwningList T>
  explicit Sigma(T& for_each RESIDUA_LIFETIME_BOUND) : PerPointNoise(for_each) {}
};

/// A factor w for each residual, or one for all. The fit minimises the sum of (w r)^2, and a zero drops the row. The
/// errors are scaled by the scatter of the residuals. It views an lvalue, and owns a temporary.
struct ResidualWeights : detail::PerPointNoise<NoiseKind::relative_weights> {
  using PerPointNoise::PerPointNoise;
  template <detail::OwningList T>
  explicit ResidualWeights(T& for_each RESIDUA_LIFETIME_BOUND) : PerPointNoise(for_each) {}
};

/// The covariance matrix C of the observations, which must be symmetric and positive definite. The fit then minimises
/// r' C^-1 r, and its errors are absolute. It views an lvalue, and owns a temporary.
template <EigenNumbers Matrix>
struct NoiseCovariance : detail::CorrelatedNoise<Matrix, false> {
  using detail::CorrelatedNoise<Matrix, false>::CorrelatedNoise;
  template <EigenNumbers T>
    requires std::is_reference_v<Matrix>
  explicit NoiseCovariance(T& matrix RESIDUA_LIFETIME_BOUND) : detail::CorrelatedNoise<Matrix, false>(matrix) {}
};
template <EigenNumbers T>
NoiseCovariance(T&&) -> NoiseCovariance<detail::ViewedOrOwned<T>>;

/// The inverse W of the observations' covariance matrix, so that the fit minimises r' W r. In all other ways it behaves
/// just as a NoiseCovariance does.
template <EigenNumbers Matrix>
struct Information : detail::CorrelatedNoise<Matrix, true> {
  using detail::CorrelatedNoise<Matrix, true>::CorrelatedNoise;
  template <EigenNumbers T>
    requires std::is_reference_v<Matrix>
  explicit Information(T& matrix RESIDUA_LIFETIME_BOUND) : detail::CorrelatedNoise<Matrix, true>(matrix) {}
};
template <EigenNumbers T>
Information(T&&) -> Information<detail::ViewedOrOwned<T>>;

/// Says that y holds counts, whose mean is the model. The fit maximises the Poisson likelihood, and reports the
/// deviance as its chi-square.
struct Poisson {
  template <class Scalar>
  [[nodiscard]] detail::Noise<Scalar> noise() const {
    return {NoiseKind::poisson, nullptr, 1, {}};
  }
};

/// An option that describes the noise: Sigma, ResidualWeights, NoiseCovariance, Information or Poisson.
template <class T>
concept NoiseOption = requires(const T& option) { option.template noise<double>(); };

}  // namespace residua
