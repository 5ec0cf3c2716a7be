#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "residua/core/lanes.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// (exp r - 1 - r) / r^2 for |r| <= ln 2 / 2, interpolated at Chebyshev's nodes. The lowest power is first.
template <class Scalar>
inline constexpr std::array<Scalar, 10> exp_series{
    0.5000000000000001,    0.16666666666666669,    0.041666666666624164,   0.008333333333330065,
    0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05, 2.7557268480310007e-06,
    2.762007587998337e-07, 2.5100375832568483e-08};
template <>
inline constexpr std::array exp_series<float>{0.5F, 0.16666577F, 0.041666555F, 0.0083631731F, 0.0013926176F};

/// Up to this magnitude of its argument, exp is a normal number.
template <class Scalar>
inline constexpr Scalar exp_reach = Scalar(0.693) * (1 - std::numeric_limits<Scalar>::min_exponent);

/// Below this, exp is less than half the smallest subnormal number.
template <class Scalar>
inline constexpr Scalar exp_underflow = Scalar(0.6932) * (std::numeric_limits<Scalar>::min_exponent -
                                                          std::numeric_limits<Scalar>::digits - 1);

/// exp(x) = 2^k exp(r) with x = k ln 2 + r, to about one unit in the last place, for |x| up to exp_reach. It needs a
/// fused multiply-add. With no call and no table, it takes half the time of glibc's.
template <class V, class Scalar = typename V::Scalar>
V exp_within_reach(V x) {
  using Limits = std::numeric_limits<Scalar>;
  using Word = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;
  constexpr Scalar ln2 = std::numbers::ln2_v<Scalar>;
  constexpr auto rest_of_ln2 = Scalar(sizeof(Scalar) == 4 ? -1.9046543e-09 : 2.3190468138462996e-17);
  // Adding this rounds to a whole number k, and leaves the exponent field of 2^k in the lowest bits.
  constexpr Scalar shifter = 1 / epsilon<Scalar> + (Limits::max_exponent - 1);
  const V shifted = multiply_add(x, V(std::numbers::log2e_v<Scalar>), V(shifter));
  const V power = V::of(shift_bits_left<Word>(shifted.values, Limits::digits - 1));
  const V k = shifted - shifter;
  const V r = multiply_add(k, V(-rest_of_ln2), multiply_add(k, V(-ln2), x));

  V sums[2];  // of the even and of the odd powers, which halves the wait
  constexpr auto& series = exp_series<Scalar>;
  RESIDUA_UNROLL
  for (std::size_t done = 0; done < series.size(); ++done) {
    const std::size_t n = series.size() - 1 - done;
    sums[n % 2] = done < 2 ? V(series[n]) : multiply_add(sums[n % 2], r * r, V(series[n]));
  }
  return multiply_add(multiply_add(multiply_add(sums[1], r, sums[0]), r * r, r), power, power);
}

}  // namespace residua::detail
RESIDUA_END_INLINE
