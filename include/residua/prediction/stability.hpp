#pragma once

// A predictor's two forms, coefficients a and reflection coefficients k, and whether its synthesis filter is stable.

#include <cmath>

#include "residua/core/types.hpp"

namespace residua::detail {

/// Raises the predictor in the first `order` entries of `a` by one order, with the reflection coefficient k.
template <class Scalar>
void step_up(Vector<Scalar>& a, Index order, Scalar k) {
  for (Index i = 0, j = order - 1; i <= j; ++i, --j) {
    const Scalar low = a[i], high = a[j];
    a[i] = low - k * high;
    a[j] = high - k * low;
  }
  a[order] = k;
}

/// The reflection coefficients of a predictor whose poles are first multiplied by `growth`. Each step down divides by
/// 1 - k^2, so they are taken in the widest type.
template <class Scalar>
Vector<Scalar> step_down(const Vector<Scalar>& coefficients, long double growth = 1) {
  Vector<long double> a(coefficients.size());
  long double power = 1;
  for (Index i = 0; i < a.size(); ++i) a[i] = coefficients[i] * (power *= growth);
  for (Index order = a.size() - 1; order > 0; --order) {
    const long double k = a[order];
    step_up(a, order, -k);
    const long double factor = 1 / ((1 - k) * (1 + k));
    for (Index i = 0; i < order; ++i) a[i] *= factor;
    a[order] = k;
  }
  return a.template cast<Scalar>();
}

/// A stable predictor's poles are at least this far inside the unit circle.
template <class Scalar>
inline constexpr Scalar pole_margin = epsilon_to<Scalar>(3, 4);

/// Whether all poles are inside the margin, for the coefficients as rounded. `reflection` are theirs but for rounding.
template <class Scalar>
bool is_stable(const Vector<Scalar>& a, const Vector<Scalar>& reflection) {
  // On the unit circle the error filter's gain is at least the product of the 1 - |k|. By Rouché's theorem no smaller
  // change to the coefficients takes a pole across.
  Scalar least_gain = 1;
  for (const Scalar k : reflection) least_gain *= std::abs(k) < 1 ? 1 - std::abs(k) : 0;
  if (least_gain > 2 * static_cast<Scalar>(a.size()) * pole_margin<Scalar> * a.cwiseAbs().sum()) return true;
  // Otherwise the test is Schur and Cohn's, that every |k| < 1, with room for the rounding that each step magnifies.
  const Vector<Scalar> k = step_down(a, 1.0L + pole_margin<Scalar>);
  Scalar doubt = 16 * static_cast<Scalar>(epsilon<long double>) * a.cwiseAbs().sum();
  for (Index m = k.size() - 1; m >= 0; --m) {
    if (!(1 - std::abs(k[m]) > doubt + epsilon<Scalar>)) return false;
    doubt /= (1 - k[m]) * (1 + k[m]);
  }
  return true;
}

/// Pulls poles that are on the unit circle but for rounding, as those of a pure tone are, just inside it. False, with
/// nothing changed, if that would move them by more than about sqrt(epsilon).
template <class Scalar>
bool stabilise(Vector<Scalar>& a, Vector<Scalar>& reflection) {
  if (is_stable(a, reflection)) return true;
  for (Scalar pull = 2 * pole_margin<Scalar>; pull <= 4 * epsilon_to<Scalar>(1, 2); pull *= 8) {
    Vector<Scalar> pulled = a;
    Scalar power = 1;
    for (Scalar& coefficient : pulled) coefficient *= power *= 1 - pull;
    const Vector<Scalar> pulled_reflection = step_down(pulled);
    if (!is_stable(pulled, pulled_reflection)) continue;
    a = pulled;
    reflection = pulled_reflection;
    return true;
  }
  return false;
}

}  // namespace residua::detail
