#pragma once

// exp and log on lanes, where argument and result are normal numbers, for processors with a fused multiply-add. They
// are right to about one unit in the last place. With no call and no table, they take half to two thirds of the time of
// glibc's vector functions.

#include <array>
#include <bit>
#include <cstdint>
#include <numbers>

#include "residua/simd/lanes.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The coefficients, lowest power first, of the polynomial that interpolates (exp r - 1 - r) / r^2 at Chebyshev's nodes
/// for |r| <= ln 2 / 2.
template <class Scalar>
inline constexpr std::array<Scalar, 10> exp_series{
    0.5000000000000001,    0.16666666666666669,    0.041666666666624164,   0.008333333333330065,
    0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05, 2.7557268480310007e-06,
    2.762007587998337e-07, 2.5100375832568483e-08};
template <>
inline constexpr std::array exp_series<float>{0.5F, 0.16666577F, 0.041666555F, 0.0083631731F, 0.0013926176F};

/// The same for (2 atanh(s) / s - 2) / s^2, in powers of s^2, for |s| <= 3 - sqrt 8.
template <class Scalar>
inline constexpr std::array<Scalar, 7> log_series{0.666666666666667,  0.39999999999899505, 0.28571428625975487,
                                                  0.2222221113479508, 0.18182889125261725, 0.15331721600555923,
                                                  0.14616449685044755};
template <>
inline constexpr std::array log_series<float>{0.66666685F, 0.39988781F, 0.29579949F};

/// Evaluates a polynomial. Horner's rule runs on the even and the odd powers separately, which halves its latency.
template <class V, class Scalar, std::size_t Count>
V sum_series(const std::array<Scalar, Count>& series, V x) {
  V sums[2];
  RESIDUA_UNROLL
  for (std::size_t done = 0; done < Count; ++done) {
    const std::size_t n = Count - 1 - done;
    sums[n % 2] = done < 2 ? V(series[n]) : multiply_add(sums[n % 2], x * x, V(series[n]));
  }
  return multiply_add(sums[1], x, sums[0]);
}

/// The IEEE 754 layout of the numbers in V, for working on their exponent and fraction as integers.
template <class V, class Scalar = typename V::Scalar>
struct NumberLayout {
  using Word = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int fraction_bits = std::numeric_limits<Scalar>::digits - 1;
  /// Adding this to a number rounds that to an integer k, and leaves the exponent field of 2^k in the lowest bits.
  static constexpr Scalar shifter = 1 / epsilon<Scalar> + (std::numeric_limits<Scalar>::max_exponent - 1);

  static constexpr Word word(Scalar number) { return std::bit_cast<Word>(number); }
  static V map(V a, auto function) { return V::of(map_bits<Word>(a.values, function)); }
};

/// Up to this magnitude of its argument, exp is a normal number. The factor is ln 2, rounded down.
template <class Scalar>
inline constexpr Scalar exp_normal_limit = Scalar(0.693) * (1 - std::numeric_limits<Scalar>::min_exponent);

/// Below this argument, exp is less than half the smallest subnormal number, and so 0. The factor is ln 2, rounded up.
template <class Scalar>
inline constexpr Scalar exp_underflow =
    Scalar(0.6932) * (std::numeric_limits<Scalar>::min_exponent - std::numeric_limits<Scalar>::digits - 1);

/// exp(x) for |x| up to `exp_normal_limit`, as 2^k exp(r) with x = k ln 2 + r.
template <class V, class Scalar = typename V::Scalar, class L = NumberLayout<V>>
V exp_to_normal(V x) {
  // What the rounded ln 2 lacks, so that r keeps its digits where k is large.
  constexpr auto ln2_low_part = Scalar(sizeof(Scalar) == 4 ? -1.9046543e-09 : 2.3190468138462996e-17);
  const V shifted = multiply_add(x, V(std::numbers::log2e_v<Scalar>), V(L::shifter));
  const V power = L::map(shifted, [](auto bits) { return bits << L::fraction_bits; });
  const V k = shifted - L::shifter;
  const V r = multiply_add(k, V(-ln2_low_part), multiply_add(k, V(-std::numbers::ln2_v<Scalar>), x));
  return multiply_add(multiply_add(sum_series(exp_series<Scalar>, r), r * r, r), power, power);
}

/// log(x) for a positive normal x, as k ln 2 + 2 atanh(s), with x = 2^k (1 + f) and s = f / (2 + f). The integer k is
/// chosen so that the significand 1 + f lies between sqrt(1/2) and sqrt(2).
template <class V, class Scalar = typename V::Scalar, class L = NumberLayout<V>>
V log_of_normal(V x) {
  constexpr auto min_significand = L::word(std::numbers::sqrt2_v<Scalar> / 2);
  constexpr auto fraction_mask = L::word(std::numeric_limits<Scalar>::min()) - 1;
  // The offset carries into the exponent field just where the significand would pass sqrt(2).
  const V offset = L::map(x, [=](auto bits) { return bits + (L::word(1) - min_significand); });
  const auto exponent_to_low_bits = [](auto bits) { return (bits >> L::fraction_bits) + L::word(1 / epsilon<Scalar>); };
  const V k = L::map(offset, exponent_to_low_bits) - L::shifter;
  const V f = L::map(offset, [=](auto bits) { return (bits & decltype(bits)(fraction_mask)) + min_significand; }) - 1;
  const V s = f / (2 + f);
  const V log_significand = multiply_add(s, multiply_add(sum_series(log_series<Scalar>, s * s), s * s, -f), f);
  return multiply_add(k, V(std::numbers::ln2_v<Scalar>), log_significand);
}

}  // namespace residua::detail
RESIDUA_END_INLINE
