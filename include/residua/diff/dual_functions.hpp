#pragma once

#include <numbers>

#include "residua/simd/lane_math.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The digamma function psi, which is the derivative of lgamma. It is written in generic arithmetic, so that nested
/// dual numbers can differentiate it in turn.
template <class V>
V digamma(const V& x) {
  constexpr auto pi = std::numbers::pi_v<typename V::Scalar>;
  const auto reflected = x <= 0;  // psi(x) = psi(1 - x) - pi / tan(pi x)
  V z = select(reflected, 1 - x, x);
  V result = select(reflected, -pi / tan(pi * (x - floor(x))), V(0));
  // This many steps of the recurrence take z to where the series below has all the digits of a long double.
  constexpr int shift = 16;
  for (int k = 0; k < shift; ++k) {  // psi(z) = psi(z + 1) - 1 / z
    result -= 1 / z;
    z += 1;
  }
  // psi(z) ~ log z - 1 / 2z - sum of B(2k) / (2k z^2k), whose next term is below 3e-20 for z > 16.
  const V w = 1 / (z * z);
  V series = 0;
  for (const long double term : {1 / 12.L, -691 / 32760.L, 1 / 132.L, -1 / 240.L, 1 / 252.L, -1 / 120.L, 1 / 12.L}) {
    series = (series + term) * w;
  }
  return result + log(z) - 0.5 / z - series;
}

/// The <cmath> functions of the dual number T, whose value is a V, each with its derivative. T derives from this class,
/// so that argument-dependent lookup finds them.
template <class T, class V>
class DualFunctions {
  using Scalar = typename V::Scalar;
  static constexpr Scalar ln2 = std::numbers::ln2_v<Scalar>;
  static constexpr Scalar ln10 = std::numbers::ln10_v<Scalar>;
  static constexpr Scalar erf_factor = 2 * std::numbers::inv_sqrtpi_v<Scalar>;

  /// Up to this exponent, repeated multiplication is used, which is unrolled and loses only a few rounding errors.
  static constexpr int max_multiplied_power = 16;

  /// exp(b log a) is the exact power for an exponent that is off by rounding, so its error grows with |b log a|. This
  /// limit on that product keeps the error to a few dozen units in the last place.
  static constexpr int max_log_of_power = 32;

  // clang-format off
  friend T exp(const T& a)    { const V v = exp(a.value);    return a.chain(v, [&] { return v; }); }
  friend T exp2(const T& a)   { const V v = exp2(a.value);   return a.chain(v, [&] { return ln2 * v; }); }
  friend T tan(const T& a)    { const V v = tan(a.value);    return a.chain(v, [&] { return 1 + v * v; }); }
  friend T tgamma(const T& a) { const V v = tgamma(a.value); return a.chain(v, [&] { return v * digamma(a.value); }); }
  friend T lgamma(const T& a) { return a.chain(lgamma(a.value), [&] { return digamma(a.value); }); }
  friend T expm1(const T& a)  { return a.chain(expm1(a.value),  [&] { return exp(a.value); }); }
  friend T log(const T& a)    { return a.chain(log(a.value),    [&] { return 1 / a.value; }); }
  friend T log2(const T& a)   { return a.chain(log2(a.value),   [&] { return (1 / ln2) / a.value; }); }
  friend T log10(const T& a)  { return a.chain(log10(a.value),  [&] { return (1 / ln10) / a.value; }); }
  friend T log1p(const T& a)  { return a.chain(log1p(a.value),  [&] { return 1 / (1 + a.value); }); }
  friend T sin(const T& a)    { return a.chain(sin(a.value),    [&] { return cos(a.value); }); }
  friend T cos(const T& a)    { return a.chain(cos(a.value),    [&] { return -sin(a.value); }); }
  friend T asin(const T& a)   { return a.chain(asin(a.value),   [&] { return 1 / sqrt((1 - a.value) * (1 + a.value)); }); }
  friend T acos(const T& a)   { return a.chain(acos(a.value),   [&] { return -1 / sqrt((1 - a.value) * (1 + a.value)); }); }
  friend T atan(const T& a)   { return a.chain(atan(a.value),   [&] { return 1 / (1 + a.value * a.value); }); }
  friend T sinh(const T& a)   { return a.chain(sinh(a.value),   [&] { return cosh(a.value); }); }
  friend T cosh(const T& a)   { return a.chain(cosh(a.value),   [&] { return sinh(a.value); }); }
  friend T asinh(const T& a)  { return a.chain(asinh(a.value),  [&] { return 1 / hypot(a.value, V(1)); }); }
  friend T acosh(const T& a)  { return a.chain(acosh(a.value),  [&] { return 1 / (sqrt(a.value - 1) * sqrt(a.value + 1)); }); }
  friend T atanh(const T& a)  { return a.chain(atanh(a.value),  [&] { return 1 / ((1 - a.value) * (1 + a.value)); }); }
  friend T erf(const T& a)    { return a.chain(erf(a.value),    [&] { return erf_factor * exp(-a.value * a.value); }); }
  friend T erfc(const T& a)   { return a.chain(erfc(a.value),   [&] { return -erf_factor * exp(-a.value * a.value); }); }

  friend T floor(const T& a) { return T::constant(floor(a.value)); }
  friend T ceil(const T& a)  { return T::constant(ceil(a.value)); }
  friend T trunc(const T& a) { return T::constant(trunc(a.value)); }
  friend T round(const T& a) { return T::constant(round(a.value)); }

  /// At a kink these take the derivative of one side, so that a solver can leave it.
  friend T abs(const T& a)  { return a.chain(abs(a.value), [&] { return select(a.value < 0, V(-1), V(1)); }); }
  friend T fabs(const T& a) { return abs(a); }
  friend T min(const T& a, const T& b)  { return select(b < a, b, a); }
  friend T max(const T& a, const T& b)  { return select(a < b, b, a); }
  friend T fmin(const T& a, const T& b) { return select((b < a) | isnan(a), b, a); }
  friend T fmax(const T& a, const T& b) { return select((a < b) | isnan(a), b, a); }
  friend T fdim(const T& a, const T& b) { return select(a <= b, T(0), a - b); }
  friend T clamp(const T& a, const T& low, const T& high) { return min(max(a, low), high); }
  friend T copysign(const T& a, const T& b) { return abs(a) * T::constant(copysign(V(1), b.value)); }
  friend T fma(const T& a, const T& b, const T& c) { return a * b + c; }
  // clang-format on

  friend T tanh(const T& a) {
    return a.chain(tanh(a.value), [&] {
      const V decay = exp(-2 * abs(a.value));  // 1 - tanh^2 would cancel to nothing in the tails
      return 4 * decay / ((1 + decay) * (1 + decay));
    });
  }

  friend T sqrt(const T& a) {
    const V root = sqrt(a.value);
    if (a.is_constant()) return T::constant(root);
    return {root, a.times_unbounded(0.5 / root)};
  }

  friend T cbrt(const T& a) {
    const V root = cbrt(a.value);
    return {root, a.times_unbounded(1 / (3 * root * root))};
  }

  /// At the origin the derivative is taken as zero.
  friend T hypot(const T& a, const T& b) {
    const V length = hypot(a.value, b.value);
    const V divisor = select(length == 0, V(1), length);
    return {length, a.times(a.value / divisor) + b.times(b.value / divisor)};
  }
  friend T hypot(const T& a, const T& b, const T& c) { return hypot(hypot(a, b), c); }

  friend T atan2(const T& y, const T& x) {
    const V length = hypot(y.value, x.value);
    const V inverse = select(length == 0, V(0), 1 / length);
    return {atan2(y.value, x.value), y.times(x.value * inverse * inverse) + x.times(-y.value * inverse * inverse)};
  }

  friend T fmod(const T& a, const T& b) {
    const V rest = fmod(a.value, b.value);
    return {rest, a.slopes + b.chain(rest, [&] { return round((rest - a.value) / b.value); }).slopes};
  }

  /// A power with a plain exponent. Small multiples of 1/2 are computed by multiplication and a square root, which is
  /// faster than pow and right for negative bases.
  template <Arithmetic A>
  friend T pow(const T& base, A exponent) {
    const auto power = static_cast<Scalar>(exponent);
    if (power == 0) return 1;
    if (power == 1) return base;
    const Scalar size = std::abs(power);
    if (size > max_multiplied_power || std::trunc(2 * size) != 2 * size) return pow(base, T(power));
    const T factor = power < 0 ? 1 / base : base;
    const int whole = static_cast<int>(size);
    const bool half = size != static_cast<Scalar>(whole);
    if (whole == 0) return sqrt(factor);
    V lower_power = half ? sqrt(factor.value) : V(1);  // factor^(size - 1)
    RESIDUA_UNROLL
    for (int k = 1; k < whole; ++k) lower_power = lower_power * factor.value;
    return factor.chain(lower_power * factor.value, [&] { return size * lower_power; });
  }

  friend T pow(const T& base, const T& exponent) {
    // Where it is accurate enough, a^b is computed as exp(b log a), since the derivative needs that logarithm anyway.
    const V logarithm = log(base.value);
    const V product = exponent.value * logarithm;
    V power, by_base = 0, by_exponent;
    if ((base.is_constant() && exponent.is_constant()) || !all(abs(product) < max_log_of_power)) [[unlikely]] {
      power = pow(base.value, exponent.value);
      by_exponent = select(power == 0, V(0), power * logarithm);
      if (!base.is_constant())
        by_base = select(exponent.value == 0, V(0), exponent.value * pow(base.value, exponent.value - 1));
    } else {
      power = exp(product);
      by_exponent = power * logarithm;
      by_base = exponent.value * power / base.value;
    }
    // The chain rule comes after the branches, which would hide from the optimiser which derivatives are zero.
    return {power, base.times_unbounded(by_base) + exponent.chain(power, [&] { return by_exponent; }).slopes};
  }
};

}  // namespace residua::detail
RESIDUA_END_INLINE
