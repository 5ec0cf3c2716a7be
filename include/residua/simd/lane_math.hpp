#pragma once

// The <cmath> functions on lanes. Most come from glibc's vector library where there is one, else from xsimd.

#include <cmath>

#include "residua/simd/exp_log.hpp"

// glibc has the whole set from 2.35 on, and -lm links it. The names follow the x86-64 vector function ABI: a letter
// for the instruction set, N for "no mask", the width, and a v for each argument.
#if defined(RESIDUA_HAS_XSIMD) && !defined(RESIDUA_NO_LIBMVEC) && defined(__x86_64__) && defined(__GLIBC__)
#if __GLIBC_PREREQ(2, 35)
#if XSIMD_WITH_AVX512F
#define RESIDUA_LIBMVEC(declare, name) declare(name, __m512d, "eN8", "") declare(name, __m512, "eN16", "f")
#elif XSIMD_WITH_AVX2
#define RESIDUA_LIBMVEC(declare, name) declare(name, __m256d, "dN4", "") declare(name, __m256, "dN8", "f")
#elif XSIMD_WITH_AVX
#define RESIDUA_LIBMVEC(declare, name) declare(name, __m256d, "cN4", "") declare(name, __m256, "cN8", "f")
#else
#define RESIDUA_LIBMVEC(declare, name) declare(name, __m128d, "bN2", "") declare(name, __m128, "bN4", "f")
#endif
#endif
#endif

namespace residua::detail {

/// Applies a function of plain numbers to each lane in turn.
template <class F, class Scalar, int Width, class... More>
RESIDUA_CONSTANT Lanes<Scalar, Width> each_lane(F function, Lanes<Scalar, Width> a, More... more) {
  Scalar lanes[Width];
  for (int k = 0; k < Width; ++k) lanes[k] = function(a[k], more[k]...);
  return Lanes<Scalar, Width>::load(lanes);
}

/// Defines name(a, ...) on lanes: the standard function for one lane, and the expression `simd_result` for more.
#define RESIDUA_FUNCTION(name, simd_result)                                  \
  template <class Scalar, int Width, class... More>                          \
  Lanes<Scalar, Width> name(Lanes<Scalar, Width> a, More... more) {          \
    using V = Lanes<Scalar, Width>;                                          \
    if constexpr (Width == 1) return std::name(a.values, V(more).values...); \
    else return simd_result;                                                 \
  }

/// Defines name(a, ...) on lanes by a call of the standard function for each lane.
#define RESIDUA_BY_LANE(name) \
  RESIDUA_FUNCTION(name, each_lane([](auto... numbers) { return std::name(numbers...); }, a, V(more)...))

/// Extends vector_name from registers to pairs of registers.
#define RESIDUA_ON_PAIRS(name)                                                       \
  template <class Half, class... More>                                               \
  Pair<Half> vector_##name(Pair<Half> a, More... more) {                             \
    return {vector_##name(a.low, more.low...), vector_##name(a.high, more.high...)}; \
  }

// RESIDUA_DECLARE gives vector_name on registers, from glibc or from xsimd. RESIDUA_UNARY and RESIDUA_BINARY define the
// function of one or two arguments on lanes.
#ifdef RESIDUA_LIBMVEC
#define RESIDUA_DECLARE_UNARY(name, Native, abi, suffix) \
  RESIDUA_IMPORT(Native vector_##name(Native), "_ZGV" abi "v_" #name suffix);
#define RESIDUA_DECLARE_BINARY(name, Native, abi, suffix) \
  RESIDUA_IMPORT(Native vector_##name(Native, Native), "_ZGV" abi "vv_" #name suffix);
#define RESIDUA_DECLARE(name) RESIDUA_LIBMVEC(RESIDUA_DECLARE_UNARY, name) RESIDUA_ON_PAIRS(name)
#define RESIDUA_BINARY(name)                    \
  RESIDUA_LIBMVEC(RESIDUA_DECLARE_BINARY, name) \
  RESIDUA_ON_PAIRS(name) RESIDUA_FUNCTION(name, V::of(vector_##name(a.values, V(more).values...)))
#else
#define RESIDUA_DECLARE(name)                     \
  template <class Batch>                          \
  RESIDUA_CONSTANT Batch vector_##name(Batch a) { \
    return name(a);                               \
  }                                               \
  RESIDUA_ON_PAIRS(name)
// xsimd's hypot overflows, and its pow and atan2 differ from the standard at zero.
#define RESIDUA_BINARY(name) RESIDUA_BY_LANE(name)
#endif
#define RESIDUA_UNARY(name) RESIDUA_DECLARE(name) RESIDUA_FUNCTION(name, V::of(vector_##name(a.values)))

/// Defines vector_standard_name, which calls the standard function for each lane. The call that is not inlined takes
/// one register at a time: if it took a pair, Clang would keep the whole dual number in memory.
#define RESIDUA_STANDARD(name)                                                                            \
  template <class Batch, class Scalar = typename Batch::value_type>                                       \
  RESIDUA_CONSTANT Batch vector_standard_##name(Batch a) {                                                \
    return each_lane([](Scalar number) { return std::name(number); }, NativeLanes<Scalar>::of(a)).values; \
  }                                                                                                       \
  RESIDUA_ON_PAIRS(standard_##name)

// clang-format off
RESIDUA_DECLARE(exp) RESIDUA_STANDARD(exp)
RESIDUA_DECLARE(log) RESIDUA_STANDARD(log)

// Arguments and results that are not normal numbers are left to the standard library. xsimd gets some of them wrong.
RESIDUA_BEGIN_INLINE
template <class V, class Scalar = typename V::Scalar>
V simd_exp(V a) {
  const auto is_normal = abs(a) < exp_normal_limit<Scalar>;
  V result;
  if constexpr (has_fused_multiply_add) result = exp_to_normal(a);
  else result = V::of(vector_exp(select(is_normal, a, 0).values));
  if (all(is_normal)) [[likely]]
    return result;
  // Underflow to zero is common, in the tails of a peak, and so it must not take the slow path.
  const bool rest_is_zero = all(is_normal | (a < exp_underflow<Scalar>));
  return select(is_normal, result, rest_is_zero ? 0 : V::of(vector_standard_exp(a.values)));
}

template <class V, class Scalar = typename V::Scalar>
V simd_log(V a) {
  const auto is_normal = (a >= std::numeric_limits<Scalar>::min()) & (a < infinity<Scalar>);
  V result;
  if constexpr (has_fused_multiply_add) result = log_of_normal(a);
  else result = V::of(vector_log(a.values));
  if (all(is_normal)) [[likely]]
    return result;
  return select(is_normal, result, V::of(vector_standard_log(a.values)));
}

RESIDUA_FUNCTION(exp, simd_exp(a))
RESIDUA_FUNCTION(log, simd_log(a))
RESIDUA_END_INLINE
RESIDUA_UNARY(exp2)   RESIDUA_UNARY(expm1)  RESIDUA_UNARY(cbrt)
RESIDUA_UNARY(log2)   RESIDUA_UNARY(log10)  RESIDUA_UNARY(log1p)
RESIDUA_UNARY(sin)    RESIDUA_UNARY(cos)    RESIDUA_UNARY(tan)
RESIDUA_UNARY(asin)   RESIDUA_UNARY(acos)   RESIDUA_UNARY(atan)
RESIDUA_UNARY(sinh)   RESIDUA_UNARY(cosh)   RESIDUA_UNARY(tanh)
RESIDUA_UNARY(asinh)  RESIDUA_UNARY(acosh)  RESIDUA_UNARY(atanh)

/// xsimd's erf and erfc give NaN for huge arguments. Beyond this one, both are constant in float and in double.
inline constexpr int erf_limit = 30;
RESIDUA_DECLARE(erf)  RESIDUA_FUNCTION(erf, V::of(vector_erf(min(max(a, -erf_limit), erf_limit).values)))
RESIDUA_DECLARE(erfc) RESIDUA_FUNCTION(erfc, V::of(vector_erfc(min(max(a, -erf_limit), erf_limit).values)))

RESIDUA_BINARY(pow)   RESIDUA_BINARY(atan2) RESIDUA_BINARY(hypot)
RESIDUA_BY_LANE(lgamma) RESIDUA_BY_LANE(tgamma) RESIDUA_BY_LANE(fmod) RESIDUA_BY_LANE(round) RESIDUA_BY_LANE(copysign)
RESIDUA_FUNCTION(floor, V::of(floor(a.values)))
RESIDUA_FUNCTION(ceil, V::of(ceil(a.values)))
RESIDUA_FUNCTION(trunc, V::of(trunc(a.values)))

#undef RESIDUA_LIBMVEC
#undef RESIDUA_FUNCTION
#undef RESIDUA_BY_LANE
#undef RESIDUA_ON_PAIRS
#undef RESIDUA_DECLARE_UNARY
#undef RESIDUA_DECLARE_BINARY
#undef RESIDUA_DECLARE
#undef RESIDUA_STANDARD
#undef RESIDUA_UNARY
#undef RESIDUA_BINARY

}  // namespace residua::detail
// clang-format on
