#pragma once

// The storage behind Lanes: a plain number, one SIMD register or a pair of them. This is the only header that
// names xsimd's types.

#include <bit>
#include <cmath>
#include <cstddef>
#include <utility>

#include "residua/core/types.hpp"

#ifdef RESIDUA_HAS_XSIMD
#include <xsimd/xsimd.hpp>
#endif

namespace residua::RESIDUA_TARGET {

/// How many numbers of this type a SIMD register of this build holds, and so how many observations are evaluated at
/// once. It is 1 without xsimd, and for long double.
template <class Scalar>
inline constexpr int lane_count = 1;

namespace detail {

/// Two registers that act as one of twice the width, with the part of xsimd's interface that Lanes uses.
template <class Half>
struct Pair {
  Pair() = default;
  Pair(Half its_low, Half its_high) : low(its_low), high(its_high) {}
  template <Arithmetic Scalar>
  explicit Pair(Scalar number) : low(number), high(number) {}

  template <class Scalar>
  static Pair load_unaligned(const Scalar* from) {
    return {Half::load_unaligned(from), Half::load_unaligned(from + sizeof(Half) / sizeof(Scalar))};
  }
  template <class Scalar>
  void store_unaligned(Scalar* to) const {
    low.store_unaligned(to);
    high.store_unaligned(to + sizeof(Half) / sizeof(Scalar));
  }

  // clang-format off
  friend Pair operator+(Pair a, Pair b)  { return {a.low + b.low, a.high + b.high}; }
  friend Pair operator-(Pair a, Pair b)  { return {a.low - b.low, a.high - b.high}; }
  friend Pair operator*(Pair a, Pair b)  { return {a.low * b.low, a.high * b.high}; }
  friend Pair operator/(Pair a, Pair b)  { return {a.low / b.low, a.high / b.high}; }
  friend Pair operator&&(Pair a, Pair b) { return {a.low && b.low, a.high && b.high}; }
  friend Pair operator||(Pair a, Pair b) { return {a.low || b.low, a.high || b.high}; }
  friend Pair operator~(Pair a)          { return {~a.low, ~a.high}; }
  friend auto operator<(Pair a, Pair b)  { return detail::Pair{a.low < b.low, a.high < b.high}; }
  friend auto operator<=(Pair a, Pair b) { return detail::Pair{a.low <= b.low, a.high <= b.high}; }
  friend auto operator==(Pair a, Pair b) { return detail::Pair{a.low == b.low, a.high == b.high}; }
  friend bool any(Pair a)   { return any(a.low || a.high); }
  friend bool all(Pair a)   { return all(a.low && a.high); }
  friend Pair abs(Pair a)   { return {abs(a.low), abs(a.high)}; }
  friend Pair sqrt(Pair a)  { return {sqrt(a.low), sqrt(a.high)}; }
  friend Pair floor(Pair a) { return {floor(a.low), floor(a.high)}; }
  friend Pair ceil(Pair a)  { return {ceil(a.low), ceil(a.high)}; }
  friend Pair trunc(Pair a) { return {trunc(a.low), trunc(a.high)}; }
  // clang-format on

  template <class Flags>
  friend Pair select(Pair<Flags> flags, Pair a, Pair b) {
    return {select(flags.low, a.low, b.low), select(flags.high, a.high, b.high)};
  }

  Half low;
  Half high;
};

#if (defined(__AVX2__) && defined(__FMA__)) || defined(__AVX512F__)
/// Whether `fused` is sure to round once, in float and double.
constexpr bool has_fused_multiply_add = true;

/// a b + c on registers, rounded once. The intrinsics are called directly because xsimd's fma rounds twice on some
/// processors that have them: with AVX-512 in version 8, and with AVX-VNNI from version 12.1.
template <class Batch>
Batch fused_register(Batch a, Batch b, Batch c) {
  constexpr bool is_double = std::same_as<typename Batch::value_type, double>;
  constexpr std::size_t bits = 8 * sizeof(Batch);
  if constexpr (bits == 512 && is_double) return _mm512_fmadd_pd(a, b, c);
  else if constexpr (bits == 512) return _mm512_fmadd_ps(a, b, c);
  else if constexpr (bits == 256 && is_double) return _mm256_fmadd_pd(a, b, c);
  else if constexpr (bits == 256) return _mm256_fmadd_ps(a, b, c);
  else if constexpr (is_double) return _mm_fmadd_pd(a, b, c);
  else return _mm_fmadd_ps(a, b, c);
}
#else
constexpr bool has_fused_multiply_add = false;

template <class Batch>
Batch fused_register(Batch a, Batch b, Batch c) {
  return fma(a, b, c);
}
#endif

/// a b + c on numbers, registers or pairs, in one instruction where there is one.
template <class Values>
Values fused(Values a, Values b, Values c) {
  constexpr bool is_float_or_double = std::same_as<Values, float> || std::same_as<Values, double>;
  if constexpr (is_float_or_double && has_fused_multiply_add) return std::fma(a, b, c);
  else if constexpr (Arithmetic<Values>) return a * b + c;
  else if constexpr (requires { a.low; }) return {fused(a.low, b.low, c.low), fused(a.high, b.high, c.high)};
  else return fused_register(a, b, c);
}

RESIDUA_BEGIN_INLINE
/// Builds a register whose lane k is entry(first + k). Storing the numbers and loading them as one would be slower,
/// since such a load waits for all the earlier stores to finish.
template <class Values, class Entry>
Values gather_lanes(Entry entry, Index first = 0) {
  if constexpr (Arithmetic<Values>) {
    return entry(first);
  } else if constexpr (requires(Values pair) { pair.low; }) {
    using Half = decltype(Values::low);
    return {gather_lanes<Half>(entry, first),
            gather_lanes<Half>(entry, first + Index{sizeof(Half) / sizeof(entry(0))})};
  } else {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return Values{entry(first + Index{K})...};
    }(std::make_index_sequence<Values::size>());
  }
}

/// Reinterprets the numbers as unsigned integers of type `Word`, applies `function` to each register of those, and
/// reinterprets its result as numbers again.
template <class Word, class Values, class Function>
Values map_bits(Values values, Function function) {
  if constexpr (requires { values.low; })
    return {map_bits<Word>(values.low, function), map_bits<Word>(values.high, function)};
#ifdef RESIDUA_HAS_XSIMD
  else return std::bit_cast<Values>(function(std::bit_cast<xsimd::batch<Word>>(values)));
#endif
}
RESIDUA_END_INLINE

/// The sum of all lanes of a number, a register or a pair.
template <class Values>
auto add_lanes(Values values) {
  if constexpr (Arithmetic<Values>) return values;
  else if constexpr (requires { values.low; }) return add_lanes(values.low + values.high);
  else if constexpr (requires { reduce_add(values); }) return reduce_add(values);
  else return hadd(values);  // its name in xsimd 8
}

/// The types that hold `Width` numbers and the results of comparing them. A width of several registers is a
/// tree of pairs.
template <class Scalar, int Width>
struct Register {
  using Values = Pair<typename Register<Scalar, Width / 2>::Values>;
  using Flags = Pair<typename Register<Scalar, Width / 2>::Flags>;
};

template <class Scalar>
struct Register<Scalar, 1> {
  using Values = Scalar;
  using Flags = bool;
};

}  // namespace detail

#ifdef RESIDUA_HAS_XSIMD
namespace detail {
template <class Scalar>
concept HasRegister = xsimd::has_simd_register<Scalar>::value;
}

template <detail::HasRegister Scalar>
inline constexpr int lane_count<Scalar> = static_cast<int>(xsimd::batch<Scalar>::size);

template <detail::HasRegister Scalar, int Width>
  requires(Width == lane_count<Scalar>)
struct detail::Register<Scalar, Width> {
  using Values = xsimd::batch<Scalar>;
  using Flags = xsimd::batch_bool<Scalar>;
};

#endif

}  // namespace residua::RESIDUA_TARGET
