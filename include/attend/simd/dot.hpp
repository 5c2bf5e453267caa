// One small struct for each dot-product instruction. The kernels are templates over these.
//
// An operand is a row of words. A word is as wide as a Scalar and is moved around as one, and it holds
// `depth` values that are summed together.
#pragma once

#include <array>
#include <cstdint>

#include "attend/simd/float_dot.hpp"
#include "attend/simd/integer_dot.hpp"

namespace attend::inline ATTEND_ISA::simd {

/// Winograd's inner product: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1. Each of the last two terms
/// belongs to one operand, so it is summed once and subtracted at the end. A multiply is traded for two adds.
template <class Dot>
struct Winograd : Dot {
  static constexpr bool winograd = true;
  static constexpr int tile_rows = 10;
  static constexpr int tile_vectors = 2;
  static constexpr int tile_steps = 1;

  ATTEND_INLINE static Vec<float> accumulate(Vec<float> sum, Vec<float> a, Vec<float> b) {
#ifdef ATTEND_AVX512
    if constexpr (!Dot::quantizes) {  // g++ would pick the forms that overwrite a factor, and copy the sums
      ATTEND_X86_STEP("vfmadd231ps", sum, a, b);
      return in_order(sum);
    }
#endif
    return in_order(Dot::accumulate(sum, a, b));
  }
};

/// The direct way to multiply values of type T.
template <Multiplicand T>
using DotFor = std::conditional_t<
    std::same_as<T, bfloat16>, Bf16Dot,
    std::conditional_t<std::same_as<T, std::int16_t>, Int16Dot,
                       std::conditional_t<std::same_as<T, std::int8_t>, Int8Dot, FloatDot<Wide<T>>>>>;

/// The fastest way to do what Dot does, for operands that are packed to be used many times.
#ifdef ATTEND_SPARE_ADDERS
template <class Dot>
using Fastest = std::conditional_t<std::same_as<Dot, FloatDot<float>> || Dot::quantizes, Winograd<Dot>, Dot>;
#else
template <class Dot>
using Fastest = Dot;
#endif

/// One vector of words from the first `count` values at `from`, and zeros after them. Values that become
/// integers are first multiplied by `factor`.
template <class Dot, class T>
ATTEND_INLINE Vec<typename Dot::Scalar> load_words(const T* from, Index count, float factor = 1) {
  using V = Vec<typename Dot::Scalar>;
  if constexpr (requires { Dot::load(from, count); }) return Dot::load(from, count);
  std::array<V, Dot::depth> values;
  ATTEND_UNROLL for (Index i = 0; i < Dot::depth; ++i) {
    values[i] = count > i * V::size ? V::load(from + i * V::size, count - i * V::size) : V::zero();
  }
  if constexpr (Dot::quantizes) {
    return Dot::quantize(values, V::of(factor));
  } else {
    return Dot::pack_along(values);
  }
}

/// The words that each take the same lane of these vectors, with the same use of `factor`.
template <class Dot, class V>
ATTEND_INLINE V words_across(const std::array<V, Dot::depth>& values, float factor = 1) {
  if constexpr (Dot::quantizes) {
    return Dot::quantize(values, V::of(factor));
  } else {
    return Dot::pack_across(values);
  }
}

}  // namespace attend::inline ATTEND_ISA::simd
