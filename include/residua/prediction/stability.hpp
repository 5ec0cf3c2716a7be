#pragma once

// Converts between a predictor's coefficients a and its reflection coefficients k, and tests and restores the stability
// of its synthesis filter.

#include <cmath>

#include "residua/core/types.hpp"

namespace residua::detail {

/// Levinson's step-up recursion: adds the reflection coefficient k to the predictor in the first `order` entries of a.
template <class Scalar>
void step_up(Vector<Scalar>& a, Index order, Scalar k) {
  for (Index i = 0, j = order - 1; i <= j; ++i, --j) {
    const Scalar low = a[i], high = a[j];
    a[i] = low - k * high;
    a[j] = high - k * low;
  }
  a[order] = k;
}

/// The step-down recursion: returns the reflection coefficients of a predictor, after multiplying its poles by
/// `growth`. Each step divides by 1 - k^2, which magnifies rounding, so it works in long double.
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

/// A predictor counts as stable if its poles are at least this far inside the unit circle: 2e-12 in double. That is
/// well above rounding, yet too little to damp a tone noticeably.
template <class Scalar>
inline constexpr Scalar pole_margin = epsilon_to<Scalar>(3, 4);

/// Whether all poles of the coefficients `a`, as they are stored, lie inside the margin. `reflection` must be their
/// reflection coefficients to within rounding.
template <class Scalar>
bool is_stable(const Vector<Scalar>& a, const Vector<Scalar>& reflection) {
  // On the unit circle the error filter's gain is at least the product of the 1 - |k|. By Rouché's theorem no smaller
  // change to the coefficients takes a pole across, and moving the poles by the margin is a smaller change.
  Scalar least_gain = 1;
  for (const Scalar k : reflection) least_gain *= std::abs(k) < 1 ? 1 - std::abs(k) : 0;
  const Scalar max_change = 2 * static_cast<Scalar>(a.size()) * pole_margin<Scalar> * a.cwiseAbs().sum();
  if (least_gain > max_change) return true;
  // Otherwise the test is Schur and Cohn's, that every |k| < 1, with room for the rounding that each step magnifies.
  const Vector<Scalar> k = step_down(a, 1.0L + pole_margin<Scalar>);
  constexpr Scalar step_down_rounding = 16 * static_cast<Scalar>(epsilon<long double>);
  Scalar error_bound = step_down_rounding * a.cwiseAbs().sum();
  for (Index m = k.size() - 1; m >= 0; --m) {
    if (!(1 - std::abs(k[m]) > error_bound + epsilon<Scalar>)) return false;
    error_bound /= (1 - k[m]) * (1 + k[m]);
  }
  return true;
}

/// Makes a predictor stable if its poles are on the unit circle to within rounding, as those of a pure tone are, by
/// shrinking them slightly. Returns false, with nothing changed, if that is not enough.
template <class Scalar>
bool stabilise(Vector<Scalar>& a, Vector<Scalar>& reflection) {
  // Rounding moves a double pole by about sqrt(epsilon). A pole that is further out is taken to be truly unstable.
  constexpr Scalar max_pull = 4 * epsilon_to<Scalar>(1, 2);
  if (is_stable(a, reflection)) return true;
  for (Scalar pull = 2 * pole_margin<Scalar>; pull <= max_pull; pull *= 8) {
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
