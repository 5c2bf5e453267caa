// Arm's matrix instructions, SMMLA and BFMMLA. Each register holds a 2 x 2 matrix of words, row by row.
#pragma once

#include "attend/simd/lanes.hpp"

namespace attend::inline ATTEND_ISA::simd {

#ifdef ATTEND_NEON_MMLA
inline constexpr bool has_mmla = true;

struct Mmla {
  using V = Vec<float>;

  // With intrinsics, g++ loads far ahead, copies sums to change their type, and runs out of registers.

  /// sums[r][c] += a[r][w] * b[c][w] over the words w, which hold two bfloat16 or four signed bytes.
  ATTEND_INLINE static V multiply_bf16(V sums, V a, V b) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
    return sums;
  }
  ATTEND_INLINE static V multiply_int8(V sums, V a, V b) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
    return sums;
  }

  /// The second half of `a` trades places with the first half of `b`. That turns two matrices that lie side
  /// by side into their two rows, and back.
  ATTEND_INLINE static void trade_halves(V& a, V& b) {
    const float64x2_t left = vreinterpretq_f64_f32(a.raw), right = vreinterpretq_f64_f32(b.raw);
    a = bits(vzip1q_f64(left, right));
    b = bits(vzip2q_f64(left, right));
  }
};
#else
inline constexpr bool has_mmla = false;
struct Mmla;
#endif

}  // namespace attend::inline ATTEND_ISA::simd
