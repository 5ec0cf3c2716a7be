#pragma once

// Every compiler extension that the library uses, with a plain fallback.

#if (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Residua detects bad data and failed steps by NaN and infinity, which -ffast-math removes: add -fno-fast-math."
#elif defined(__ASSOCIATIVE_MATH__)
#error "Residua recovers rounding errors from sums, which -fassociative-math reorders: add -fno-fast-math."
#elif defined(__GNUC__)
#if __has_attribute(error)
// Clang defines no macro for the parts of -ffast-math, nor does GCC before version 12, so the optimiser is asked what
// it assumes. A call of one of these functions that it does not remove stops the build.
namespace residua::build_checks {

[[gnu::error("Residua detects bad data and failed steps by NaN and infinity: add -fno-fast-math.")]] void
refuse_finite_math();
[[gnu::error("Residua recovers rounding errors from sums, which this build reorders: add -fno-fast-math.")]] void
refuse_associative_math();

/// This is compiled in every translation unit and never called, so the optimiser knows nothing about x. If it can fold
/// one of these expressions to a constant all the same, it is assuming fast math.
[[gnu::used]] inline void check_arithmetic(double x) {
  if (__builtin_constant_p(__builtin_isnan(x)) || __builtin_constant_p(__builtin_isinf(x))) refuse_finite_math();
  if (__builtin_constant_p((x + 1) - x)) refuse_associative_math();
}

}  // namespace residua::build_checks
#endif
#endif

// <windows.h> defines min and max as macros unless NOMINMAX is set, and they would replace std::min and the functions
// on lanes. The public headers restore them at their end.
#undef min
#undef max

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
/// Whether this build has `try` and `catch`. The library throws nothing, but the caller's code may.
#define RESIDUA_HAS_EXCEPTIONS
#endif

// GCC 12 warns of its own AVX-512 intrinsics wherever they are inlined, unless they were first included like this.
#if defined(__GNUC__) && __GNUC__ == 12 && defined(__AVX512F__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if defined(__GNUC__)
/// Marks a hot loop. It is compiled as a function of its own, and all that it calls is inlined into it, the
/// user's model included.
#define RESIDUA_KERNEL [[gnu::noinline, gnu::flatten]]
/// Marks a rare path, which is kept out of the kernel that calls it.
#define RESIDUA_OUTLINE [[gnu::noinline]]
/// Marks a function whose result depends on its arguments alone, so that the optimiser merges equal calls and moves
/// invariant ones out of loops.
#define RESIDUA_CONSTANT [[gnu::const, gnu::noinline]]
/// Whether the optimiser has reduced the value to a constant.
#define RESIDUA_KNOWN(value) __builtin_constant_p(value)
/// Unrolls the next loop, of at most 16 iterations, at any level of optimisation.
#define RESIDUA_UNROLL _Pragma("GCC unroll 16")
/// A statement that keeps the enclosing loop from being vectorised, for loops that are too short to gain from it.
#define RESIDUA_SHORT_LOOP asm("")
/// Starts to fetch memory that will soon be read.
#define RESIDUA_PREFETCH(address) __builtin_prefetch(address)
/// Declares a pure function that a library exports under this symbol, as glibc does its vector functions.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RESIDUA_IMPORT(declaration, symbol) [[gnu::const]] declaration noexcept __asm__(symbol)
#else
#define RESIDUA_KERNEL
#define RESIDUA_OUTLINE
#define RESIDUA_CONSTANT
#define RESIDUA_KNOWN(value) false
#define RESIDUA_UNROLL
#define RESIDUA_SHORT_LOOP
#define RESIDUA_PREFETCH(address) static_cast<void>(address)
#endif

#if defined(__GNUC__) && defined(__AVX__)
/// Hides from the optimiser where the value of a vector register came from, so that it does not load it again.
#define RESIDUA_IN_REGISTER(value) asm("" : "+v"(value))
#else
#define RESIDUA_IN_REGISTER(value)
#endif

#if __has_cpp_attribute(clang::lifetimebound)
/// Marks an argument that the result views, so that the compiler warns where the result outlives it.
#define RESIDUA_LIFETIME_BOUND [[clang::lifetimebound]]
#else
#define RESIDUA_LIFETIME_BOUND
#endif

// Clang's flatten inlines only the calls that a function makes itself, and not those that they make in turn. So under
// Clang all functions between RESIDUA_BEGIN_INLINE and RESIDUA_END_INLINE are always inlined, and a function that calls
// the user's model is marked RESIDUA_CALLS_MODEL to be flattened as well.
#ifdef __clang__
#define RESIDUA_BEGIN_INLINE _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define RESIDUA_END_INLINE _Pragma("clang attribute pop")
#define RESIDUA_CALLS_MODEL [[gnu::flatten]]
/// Whether a kernel also inlines the user's helper functions that a model calls.
#define RESIDUA_INLINES_HELPERS false
/// Unrolls a loop whose count is known only after inlining. Clang is left to do that by itself, since the pragma would
/// make it unroll the loop before the count is known, into a great deal of code.
#define RESIDUA_UNROLL_LATE
#else
#define RESIDUA_BEGIN_INLINE
#define RESIDUA_END_INLINE
#define RESIDUA_CALLS_MODEL
#define RESIDUA_INLINES_HELPERS true
#define RESIDUA_UNROLL_LATE RESIDUA_UNROLL
#endif
