// One small struct for each dot-product instruction. The kernels are templates over these.
//
// An operand is a row of words. A word is as wide as a Scalar and is moved around as one, and it holds
// `depth` values that are neighbours along the summed axis.
#pragma once

#include <array>
#include <bit>

#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::simd {

/// Fused multiply-add in float or double.
template <class T>
struct FloatDot {
  using Scalar = T;
  static constexpr Index depth = 1;
  static constexpr bool winograd = false;
  static constexpr int tile_rows = 6;
  static constexpr int tile_vectors = registers / 8;
  static constexpr int tile_steps = 2;

  /// The words of `depth` vectors of consecutive values.
  ATTEND_INLINE static Vec<T> pack_along(const std::array<Vec<T>, depth>& values) { return values[0]; }
  /// The words that each take the same lane of `depth` vectors.
  ATTEND_INLINE static Vec<T> pack_across(const std::array<Vec<T>, depth>& values) { return values[0]; }
  ATTEND_INLINE static Vec<T> accumulate(Vec<T> sum, Vec<T> a, Vec<T> b) { return multiply_add(a, b, sum); }
};

/// Winograd's inner product: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1. Each of the last two terms
/// belongs to one operand, so it is summed once and subtracted at the end. A multiply is traded for two adds.
struct WinogradDot : FloatDot<float> {
  static constexpr bool winograd = true;
  static constexpr int tile_rows = 8;
  static constexpr int tile_vectors = 2;
  static constexpr int tile_steps = 4;  // with one, Zen 5 loses 1,600 cycles each time it runs the loop

  ATTEND_INLINE static Vec<float> add(Vec<float> a, Vec<float> b) { return a + b; }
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
#else
/// Without the instruction, float is both the fastest and the most accurate way to multiply bfloat16.
using Bf16Dot = FloatDot<float>;
#endif

/// The direct way to multiply values of type T.
template <Real T>
using DotFor = std::conditional_t<std::same_as<T, bfloat16>, Bf16Dot, FloatDot<Wide<T>>>;

/// The fastest way to do what Dot does, for operands that are packed to be used many times.
#ifdef ATTEND_SPARE_ADDERS
template <class Dot>
using Fastest = std::conditional_t<std::same_as<Dot, FloatDot<float>>, WinogradDot, Dot>;
#else
template <class Dot>
using Fastest = Dot;
#endif

/// One vector of words from the first `count` values at `from`, and zeros after them.
template <class Dot, class T>
ATTEND_INLINE Vec<typename Dot::Scalar> load_words(const T* from, Index count) {
  using V = Vec<typename Dot::Scalar>;
  if constexpr (requires { Dot::load(from, count); }) return Dot::load(from, count);
  std::array<V, Dot::depth> values;
  ATTEND_UNROLL for (Index i = 0; i < Dot::depth; ++i) {
    values[i] = count > i * V::size ? V::load(from + i * V::size, count - i * V::size) : V::zero();
  }
  return Dot::pack_along(values);
}

}  // namespace attend::inline ATTEND_ISA::simd
