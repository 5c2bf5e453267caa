// The instruction set that this file is being compiled for.
#pragma once

#include "attend/core/eigen.hpp"

// Eigen's macros decide, because nvcc turns them off while the compiler's own stay defined.
#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define ATTEND_AVX512 1
#if defined(__AVX512VNNI__) && defined(__AVX512BF16__)
#define ATTEND_AVX512_BF16 1
#define ATTEND_VNNI ""  // the prefix of its instructions
#if defined(__AMX_TILE__) && defined(__AMX_INT8__) && defined(__AMX_BF16__)
#define ATTEND_AMX 1
#define ATTEND_VECTORS avx512_amx
#else
#define ATTEND_VECTORS avx512_bf16
#endif
#elif defined(__AVX512VNNI__)
#define ATTEND_VNNI ""
#define ATTEND_VECTORS avx512_vnni
#else
#define ATTEND_VECTORS avx512
#endif
#define ATTEND_X86_INTEGERS(name) _mm512_##name
#elif defined(EIGEN_VECTORIZE_AVX512)
#define ATTEND_VECTORS avx512f
#elif defined(EIGEN_VECTORIZE_AVX2) && defined(EIGEN_VECTORIZE_FMA)
#ifdef __AVXVNNI__
#define ATTEND_VNNI "%{vex%} "
#define ATTEND_VECTORS avx2_vnni
#else
#define ATTEND_VECTORS avx2
#endif
#define ATTEND_X86_INTEGERS(name) _mm256_##name
#elif defined(EIGEN_VECTORIZE_AVX)
#define ATTEND_VECTORS avx
#elif defined(EIGEN_VECTORIZE_SSE2)
#define ATTEND_VECTORS baseline
#define ATTEND_X86_INTEGERS(name) _mm_##name
#elif defined(EIGEN_VECTORIZE_NEON)
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define ATTEND_NEON_DOT 1
#define ATTEND_NEON_BF16 1
#ifdef __ARM_FEATURE_MATMUL_INT8
#define ATTEND_NEON_MMLA 1
#define ATTEND_VECTORS neon_i8mm
#else
#define ATTEND_VECTORS neon_bf16
#endif
#elif defined(__ARM_FEATURE_DOTPROD)
#define ATTEND_NEON_DOT 1
#define ATTEND_VECTORS neon_dot
#else
#define ATTEND_VECTORS neon
#endif
#elif defined(EIGEN_VECTORIZE)
#define ATTEND_VECTORS baseline
#else
#define ATTEND_VECTORS scalar
#endif

#define ATTEND_QUOTE_EXPANDED(x) #x
#define ATTEND_QUOTE(x) ATTEND_QUOTE_EXPANDED(x)
#define ATTEND_JOIN_EXPANDED(a, b) a##b
#define ATTEND_JOIN(a, b) ATTEND_JOIN_EXPANDED(a, b)

#ifdef ATTEND_PLAIN_PRODUCT
#define ATTEND_WANTS_PLAIN_PRODUCT true
#else
#define ATTEND_WANTS_PLAIN_PRODUCT false
#endif

// Zen adds on pipes that do not multiply. SSE4a marks it: only AMD has that, and -march=native reports it
// even for a processor that is newer than the compiler.
#if defined(__SSE4A__) && defined(ATTEND_AVX512_BF16) && !defined(ATTEND_AMX) && !ATTEND_WANTS_PLAIN_PRODUCT
#define ATTEND_SPARE_ADDERS 1
#define ATTEND_INSTRUCTION_SET ATTEND_JOIN(ATTEND_VECTORS, _zen)
#else
#define ATTEND_INSTRUCTION_SET ATTEND_VECTORS
#endif

// A file that calls the kernels of a library must not be given the code of one that compiles its own.
#ifdef ATTEND_COMPILED_KERNELS
#define ATTEND_ISA ATTEND_JOIN(ATTEND_INSTRUCTION_SET, _caller)
#else
#define ATTEND_ISA ATTEND_INSTRUCTION_SET
#endif

#define ATTEND_INLINE [[gnu::always_inline]] inline
#define ATTEND_UNROLL _Pragma("GCC unroll 32")

namespace attend {
/// Nearly everything is declared in this namespace, so the linker never swaps a function for its copy from a
/// file with other flags. Even code with no vectors in it uses the widest registers to copy a struct.
inline namespace ATTEND_ISA __attribute__((abi_tag)) {}
}  // namespace attend

/// The same for one member of a type that crosses between such files.
#define ATTEND_PER_ISA [[gnu::abi_tag(ATTEND_QUOTE(ATTEND_ISA))]]
