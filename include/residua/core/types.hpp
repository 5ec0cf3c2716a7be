#pragma once

// The vector and matrix types, the constants of floating-point arithmetic, and norms that do not overflow.

// The C headers put the floating-point overloads in the global namespace. Without them an unqualified abs(-0.7) in a
// double-only model finds the one for int, and gives 0.
#include <math.h>    // NOLINT(modernize-deprecated-headers)
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers)

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>

#include "residua/core/target.hpp"

static_assert(EIGEN_VERSION_AT_LEAST(3, 4, 0), "Residua needs Eigen 3.4 or later.");

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The signed type of all sizes and indices.
using Index = Eigen::Index;

/// Stands for a size that is known only at run time.
inline constexpr int dynamic = Eigen::Dynamic;

/// A column vector.
template <class Scalar, int Size = dynamic>
using Vector = Eigen::Matrix<Scalar, Size, 1>;

namespace detail {

/// A matrix that is stored by columns even under EIGEN_DEFAULT_TO_ROW_MAJOR, as the library's loops expect. Eigen calls
/// a single row row-major, which is the same order.
template <class Scalar, int Rows, int Columns>
using ColumnMatrix =
    Eigen::Matrix<Scalar, Rows, Columns, Rows == 1 && Columns != 1 ? Eigen::RowMajor : Eigen::ColMajor>;

}  // namespace detail

/// A square matrix, stored by columns.
template <class Scalar, int Size = dynamic>
using Square = detail::ColumnMatrix<Scalar, Size, Size>;

/// A built-in integer or floating-point type.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// A dense Eigen matrix, array or expression.
template <class T>
concept EigenDense =
    requires(const std::remove_cvref_t<T>& dense) { []<class D>(const Eigen::DenseBase<D>&) {}(dense); };

namespace detail {

/// An Eigen matrix or array that owns its entries, as opposed to an expression or a map.
template <class T>
concept EigenPlain = std::derived_from<T, Eigen::PlainObjectBase<T>>;

template <class Scalar>
inline constexpr Scalar epsilon = std::numeric_limits<Scalar>::epsilon();
template <class Scalar>
inline constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();
template <class Scalar>
inline constexpr Scalar not_a_number = std::numeric_limits<Scalar>::quiet_NaN();

/// epsilon to the power numerator / denominator, rounded up to a power of two. It is for defining named thresholds that
/// suit float, double and long double alike.
template <class Scalar>
consteval Scalar epsilon_to(int numerator, int denominator) {
  Scalar result = 1;
  for (int k = (std::numeric_limits<Scalar>::digits - 1) * numerator / denominator; k > 0; --k) result /= 2;
  return result;
}

/// The square root of epsilon, rounded to a power of two: half of the digits. It is 1.5e-8 in double, 4.9e-4 in float.
template <class Scalar>
inline constexpr Scalar sqrt_epsilon = epsilon_to<Scalar>(1, 2);

/// The cube root of epsilon, rounded likewise: a third of the digits. It is 7.6e-6 in double, 7.8e-3 in float.
template <class Scalar>
inline constexpr Scalar cbrt_epsilon = epsilon_to<Scalar>(1, 3);

/// The range in which a sum of squares has all its digits. It keeps a factor of epsilon^2 from overflow and from
/// underflow, so that every entry that matters beside the norm has a square that is a normal number.
template <class Scalar>
inline constexpr Scalar min_safe_squares = std::numeric_limits<Scalar>::min() / (epsilon<Scalar> * epsilon<Scalar>);
template <class Scalar>
inline constexpr Scalar max_safe_squares = std::numeric_limits<Scalar>::max() * (epsilon<Scalar> * epsilon<Scalar>);

/// Whether a sum of squares is in that range. False for 0 and NaN.
template <std::floating_point Scalar>
constexpr bool in_safe_range(Scalar squares) {
  return squares >= min_safe_squares<Scalar> && squares <= max_safe_squares<Scalar>;
}

/// The Euclidean norm of entry(0), ..., entry(size - 1), also where their squares overflow or underflow.
template <class Entry>
auto norm_of(Index size, Entry entry) {
  using Scalar = decltype(entry(0));
  Scalar sum = 0;
  for (Index i = 0; i < size; ++i) sum += entry(i) * entry(i);
  if (in_safe_range(sum) || std::isnan(sum)) return std::sqrt(sum);
  Scalar largest = 0;
  for (Index i = 0; i < size; ++i) largest = std::max(largest, std::abs(entry(i)));
  if (largest == 0 || std::isinf(largest)) return largest;
  sum = 0;
  for (Index i = 0; i < size; ++i) sum += (entry(i) / largest) * (entry(i) / largest);
  return largest * std::sqrt(sum);
}

/// The Euclidean norm, safe from overflow and underflow.
template <class Scalar, int N>
Scalar norm(const Vector<Scalar, N>& v) {
  return norm_of(v.size(), [&](Index i) { return v[i]; });
}

/// |D v| for D = diag(scale).
template <class Scalar, int N>
Scalar scaled_norm(const Vector<Scalar, N>& scale, const Vector<Scalar, N>& v) {
  return norm_of(v.size(), [&](Index i) { return scale[i] * v[i]; });
}

/// The index of the first value that is NaN or infinite, or -1 if there is none.
template <class Scalar>
Index first_not_finite(const Scalar* values, Index count) {
  for (Index i = 0; i < count; ++i) {
    if (!std::isfinite(values[i])) return i;
  }
  return -1;
}

/// The most numbers that are ever worked on at once: an AVX-512 register of floats.
inline constexpr int max_lanes = 16;

/// For a static_assert that fails only where its template is used.
template <class...>
inline constexpr bool never = false;

}  // namespace detail
}  // namespace residua
