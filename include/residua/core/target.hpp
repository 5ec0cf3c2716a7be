#pragma once

// Names the inline namespace RESIDUA_TARGET after the instruction set and the switches of the build,
// such as isa_avx2_fma_openmp.
//
// Translation units that are built in different ways may share a program, and the linker keeps only one definition of
// each inline function. So all code that depends on the build is in that namespace. Results and options stay outside
// it, so that such units can pass them to each other.

// clang-format off
#include "residua/core/compiler.hpp"  // first, since it prepares for the headers that Eigen includes
#include <Eigen/Core>
// clang-format on

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define RESIDUA_ISA isa_avx512
#elif defined(__AVX512F__)
#define RESIDUA_ISA isa_avx512f
#elif defined(__AVX2__) && defined(__FMA__)
#define RESIDUA_ISA isa_avx2_fma
#elif defined(__AVX2__)
#define RESIDUA_ISA isa_avx2
#elif defined(__FMA__)
#define RESIDUA_ISA isa_avx_fma
#elif defined(__AVX__)
#define RESIDUA_ISA isa_avx
#elif defined(__SSE4_2__)
#define RESIDUA_ISA isa_sse4_2
#elif defined(__SSE4_1__)
#define RESIDUA_ISA isa_sse4_1
#elif defined(__SSE3__)
#define RESIDUA_ISA isa_sse3
#elif defined(__ARM_FEATURE_SVE)
#define RESIDUA_ISA isa_sve
#elif defined(__ARM_NEON)
#define RESIDUA_ISA isa_neon
#else
#define RESIDUA_ISA isa_base
#endif

// A model may keep dual numbers, and so SIMD registers, in Eigen vectors, so Eigen's heap must be aligned for a
// register. Under EIGEN_DONT_VECTORIZE it has only the 16 bytes of malloc, unless EIGEN_MAX_ALIGN_BYTES asks for more.
#if (defined(__AVX512F__) && EIGEN_DEFAULT_ALIGN_BYTES < 64) || (defined(__AVX__) && EIGEN_DEFAULT_ALIGN_BYTES < 32)
#define RESIDUA_HEAP_IS_UNALIGNED
#endif

// An xsimd before version 8 has another interface, and counts as none. cmake/residuaLink.cmake has the same limit.
#if !defined(RESIDUA_NO_XSIMD) && !defined(RESIDUA_HEAP_IS_UNALIGNED) && __has_include(<xsimd/config/xsimd_config.hpp>)
#include <xsimd/config/xsimd_config.hpp>
#if XSIMD_VERSION_MAJOR >= 8 && !defined(XSIMD_NO_SUPPORTED_ARCHITECTURE)
#define RESIDUA_HAS_XSIMD
#endif
#endif

// Each switch that changes the library's code adds a word to the name.
#ifndef RESIDUA_HAS_XSIMD
#define RESIDUA_LANES_WORD _one_lane
#elif defined(RESIDUA_NO_LIBMVEC)
#define RESIDUA_LANES_WORD _no_libmvec
#else
#define RESIDUA_LANES_WORD
#endif

#ifdef _OPENMP
#define RESIDUA_THREADS_WORD _openmp
#else
#define RESIDUA_THREADS_WORD
#endif

#ifdef RESIDUA_HAS_CHOLMOD
#define RESIDUA_ORDERING_WORD _cholmod
#else
#define RESIDUA_ORDERING_WORD
#endif

// Code that is built without exceptions runs no destructors when one passes through it.
#ifdef RESIDUA_HAS_EXCEPTIONS
#define RESIDUA_EXCEPTIONS_WORD
#else
#define RESIDUA_EXCEPTIONS_WORD _no_exceptions
#endif

// RESIDUA_JOIN expands the words, and RESIDUA_PASTE then makes one name of them.
#define RESIDUA_PASTE(a, b, c, d, e) a##b##c##d##e
#define RESIDUA_JOIN(a, b, c, d, e) RESIDUA_PASTE(a, b, c, d, e)
#define RESIDUA_TARGET                                                                              \
  inline RESIDUA_JOIN(RESIDUA_ISA, RESIDUA_LANES_WORD, RESIDUA_THREADS_WORD, RESIDUA_ORDERING_WORD, \
                      RESIDUA_EXCEPTIONS_WORD)

// These are declared here so that a later `namespace residua::detail` reopens the one inside the inline namespace.
// Every header must therefore include this one, directly or not, before it opens a namespace.
namespace residua::RESIDUA_TARGET {
namespace detail {}
namespace models {}
namespace mpi {}
}  // namespace residua::RESIDUA_TARGET
