// The dot products of floating-point values. simd/dot.hpp says what they share.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::simd {

/// Fused multiply-add in float or double.
template <class T>
struct FloatDot {
  using Scalar = T;
  static constexpr Index depth = 1;
  static constexpr bool winograd = false;
  static constexpr bool quantizes = false;
  /// A first factor's word of zeros, which is added to each of its signed words.
  static constexpr std::uint32_t row_zero = 0;
  /// If not zero, `accumulate` sums in 16-bit lanes, which must be widened after this many steps.
  static constexpr int narrow_steps = 0;
  static constexpr int tile_rows = 6;
  static constexpr int tile_vectors = registers / 8;
  static constexpr int tile_steps = 2;

  /// The words of `depth` vectors of consecutive values.
  ATTEND_INLINE static Vec<T> pack_along(const std::array<Vec<T>, depth>& values) { return values[0]; }
  /// The words that each take the same lane of `depth` vectors.
  ATTEND_INLINE static Vec<T> pack_across(const std::array<Vec<T>, depth>& values) { return values[0]; }
  ATTEND_INLINE static Vec<T> accumulate(Vec<T> sum, Vec<T> a, Vec<T> b) { return multiply_add(a, b, sum); }
  /// The values of two words, added one by one.
  ATTEND_INLINE static Vec<T> add(Vec<T> a, Vec<T> b) { return a + b; }
  /// A result of `accumulate` as a real number.
  ATTEND_INLINE static Vec<T> real(Vec<T> sum) { return sum; }
  /// The same of sum - a - b, for three of them.
  ATTEND_INLINE static Vec<T> total(Vec<T> sum, Vec<T> a, Vec<T> b) { return sum - a - b; }
};

#ifdef ATTEND_AVX512_BF16
/// Pairs of bfloat16, summed in float.
struct Bf16Dot : FloatDot<float> {
  static constexpr Index depth = 2;

  /// Neighbouring values already lie in memory as words.
  ATTEND_INLINE static Vec<float> load(const bfloat16* from, Index count) {
    if (count >= 32) [[likely]]
      return {_mm512_castsi512_ps(_mm512_loadu_si512(from))};
    return {_mm512_castsi512_ps(_mm512_maskz_loadu_epi16((1U << std::max<Index>(count, 0)) - 1, from))};
  }
  ATTEND_INLINE static Vec<float> pack_along(const std::array<Vec<float>, depth>& values) {
    return {std::bit_cast<__m512>(_mm512_cvtne2ps_pbh(values[1].raw, values[0].raw))};
  }
  ATTEND_INLINE static Vec<float> pack_across(const std::array<Vec<float>, depth>& values) {
    const __m512i order = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                                           23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    return {
        _mm512_castsi512_ps(_mm512_permutexvar_epi16(order, _mm512_castps_si512(pack_along(values).raw)))};
  }
  ATTEND_INLINE static Vec<float> accumulate(Vec<float> sum, Vec<float> a, Vec<float> b) {
    return {_mm512_dpbf16_ps(sum.raw, std::bit_cast<__m512bh>(a.raw), std::bit_cast<__m512bh>(b.raw))};
  }
};
#elif defined(ATTEND_NEON_BF16)
struct Bf16Dot : FloatDot<float> {
  static constexpr Index depth = 2;

  ATTEND_INLINE static Vec<float> pack_along(const std::array<Vec<float>, depth>& values) {
    return {vreinterpretq_f32_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(values[0].raw), values[1].raw))};
  }
  ATTEND_INLINE static Vec<float> pack_across(const std::array<Vec<float>, depth>& values) {
    return pack_along(
        {{{vzip1q_f32(values[0].raw, values[1].raw)}, {vzip2q_f32(values[0].raw, values[1].raw)}}});
  }
  ATTEND_INLINE static Vec<float> accumulate(Vec<float> sum, Vec<float> a, Vec<float> b) {
    return {vbfdotq_f32(sum.raw, vreinterpretq_bf16_f32(a.raw), vreinterpretq_bf16_f32(b.raw))};
  }
};
#else
/// Without the instruction, float is both the fastest and the most accurate way to multiply bfloat16.
using Bf16Dot = FloatDot<float>;
#endif

}  // namespace attend::inline ATTEND_ISA::simd
