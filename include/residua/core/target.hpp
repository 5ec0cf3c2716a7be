#pragma once

// Translation units that are built for different instruction sets may share a program. The linker keeps one definition
// of each inline function, so all code that reaches lanes is in an inline namespace named after the instruction set.
// Results and options stay outside it, so that such units can pass them to each other.

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define RESIDUA_ISA(suffix) isa_avx512##suffix
#elif defined(__AVX512F__)
#define RESIDUA_ISA(suffix) isa_avx512f##suffix
#elif defined(__AVX2__) && defined(__FMA__)
#define RESIDUA_ISA(suffix) isa_avx2_fma##suffix
#elif defined(__AVX2__)
#define RESIDUA_ISA(suffix) isa_avx2##suffix
#elif defined(__FMA__)
#define RESIDUA_ISA(suffix) isa_avx_fma##suffix
#elif defined(__AVX__)
#define RESIDUA_ISA(suffix) isa_avx##suffix
#elif defined(__SSE4_2__)
#define RESIDUA_ISA(suffix) isa_sse4_2##suffix
#elif defined(__SSE4_1__)
#define RESIDUA_ISA(suffix) isa_sse4_1##suffix
#elif defined(__SSE3__)
#define RESIDUA_ISA(suffix) isa_sse3##suffix
#elif defined(__ARM_FEATURE_SVE)
#define RESIDUA_ISA(suffix) isa_sve##suffix
#elif defined(__ARM_NEON)
#define RESIDUA_ISA(suffix) isa_neon##suffix
#else
#define RESIDUA_ISA(suffix) isa_base##suffix
#endif

#if !defined(RESIDUA_NO_XSIMD) && __has_include(<xsimd/xsimd.hpp>)
#define RESIDUA_FINDS_XSIMD
#define RESIDUA_TARGET inline RESIDUA_ISA()
#else
#define RESIDUA_TARGET inline RESIDUA_ISA(_one_lane)
#endif

// A later `namespace residua::detail` extends the one here, so every header reaches this one before it opens any.
namespace residua::RESIDUA_TARGET {
namespace detail {}
namespace models {}
namespace mpi {}
}  // namespace residua::RESIDUA_TARGET
