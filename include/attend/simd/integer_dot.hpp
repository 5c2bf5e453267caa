// The dot products of small integers. simd/dot.hpp says what they share. Words and 32-bit sums travel as
// the bits of floats, and sums wrap around, so only a finished one has to be in range.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include "attend/simd/float_dot.hpp"
#include "attend/simd/lanes.hpp"

namespace attend::inline ATTEND_ISA::simd {

// With intrinsics, g++ copies vectors between registers to change their type, and loses a tenth of the speed.
// The operands are given in both of the assembler's dialects, since -masm=intel reverses them.
#define ATTEND_X86(name, access, out, a, b) \
  asm(name " {%2, %1, %0|%0, %1, %2}" : access "v"((out).raw) : "v"((a).raw), "v"((b).raw))
#define ATTEND_X86_STEP(name, sum, a, b) ATTEND_X86(name, "+", sum, a, b)

template <class Integer>
struct IntegerDot : FloatDot<float> {
  using V = Vec<float>;
  static constexpr Index depth = sizeof(float) / sizeof(Integer);
  static constexpr bool quantizes = true;
  /// The largest magnitude that `accumulate` takes in either factor.
  static constexpr int limit = std::numeric_limits<Integer>::max();

  /// Rounds `values * factor`, which is in range, and packs the same lane of each into a word.
  ATTEND_INLINE static V quantize(const std::array<V, depth>& values, V factor) {
    // Adding 2^23 leaves a rounded integer in the low bits. Half the range keeps it from being negative.
    constexpr int width = 8 * sizeof(Integer);
    constexpr float shift = 0x1p23F + (1 << (width - 1));
    auto words = lanes(V::zero());
    ATTEND_UNROLL for (int i = 0; i < depth; ++i) {
      words ^= lanes(multiply_add(values[i], factor, V::of(shift))) << (i * width);
      words ^= std::bit_cast<std::uint32_t>(shift) << (i * width);
    }
    return bits(words);
  }
  ATTEND_INLINE static V add(V a, V b) {
#ifdef ATTEND_AVX512
    V sum;
    if constexpr (depth == 4) ATTEND_X86("vpaddb", "=", sum, a, b);
    if constexpr (depth == 2) ATTEND_X86("vpaddw", "=", sum, a, b);
    return sum;
#else
    return bits(lanes<std::make_unsigned_t<Integer> >(a) + lanes<std::make_unsigned_t<Integer> >(b));
#endif
  }
  ATTEND_INLINE static V real(V sum) {
    return bits(__builtin_convertvector(lanes<std::int32_t>(sum), LanesOf<float>::Type));
  }
  ATTEND_INLINE static V total(V sum, V a, V b) { return real(bits(lanes(sum) - lanes(a) - lanes(b))); }
};

// Without VNNI, `accumulate` is two instructions, which are also given apart: `multiply`, and `gather`.
// Without its instruction, a precision is the next wider one, which is then both faster and more accurate.

#ifdef ATTEND_X86_INTEGERS
struct Int16Dot : IntegerDot<std::int16_t> {
#ifdef ATTEND_VNNI
  ATTEND_INLINE static V accumulate(V sum, V a, V b) {
    ATTEND_X86_STEP(ATTEND_VNNI "vpdpwssd", sum, a, b);
    return sum;
  }
#elif defined(EIGEN_VECTORIZE_AVX2)
  ATTEND_INLINE static V multiply(V a, V b) {
    ATTEND_X86("vpmaddwd", "=", a, a, b);
    return in_order(a);
  }
  ATTEND_INLINE static V gather(V sum, V products) {
    ATTEND_X86("vpaddd", "=", sum, sum, products);
    return in_order(sum);
  }
  ATTEND_INLINE static V accumulate(V sum, V a, V b) { return gather(sum, multiply(a, b)); }
#else
  ATTEND_INLINE static V accumulate(V sum, V a, V b) {
    return bits(lanes(sum) + lanes(bits(_mm_madd_epi16(lanes<long long>(a), lanes<long long>(b)))));
  }
#endif
};
#else
using Int16Dot = FloatDot<float>;
#endif

#ifdef ATTEND_VNNI
/// x86 multiplies unsigned bytes by signed ones.
struct Int8Dot : IntegerDot<std::int8_t> {
  static constexpr std::uint32_t row_zero = 0x80808080;

  ATTEND_INLINE static V accumulate(V sum, V a, V b) {
    ATTEND_X86_STEP(ATTEND_VNNI "vpdpbusd", sum, a, b);
    return sum;
  }
};
#elif defined(ATTEND_X86_INTEGERS) && defined(EIGEN_VECTORIZE_AVX2)
/// Without VNNI, the products of two bytes are added into 16 bits. Widening those at each step would take a
/// second multiply, so they are summed as they are for a while.
struct Int8Dot : IntegerDot<std::int8_t> {
  static constexpr int narrow_steps = 16;
  /// A pair of products saturates at 16 bits. Here it is at most 2 * 180 * 90.
  static constexpr int limit = 90;
  static constexpr std::uint32_t row_zero = 0x01010101 * limit;

  ATTEND_INLINE static V multiply(V a, V b) {
    ATTEND_X86("vpmaddubsw", "=", a, a, b);
    return in_order(a);
  }
  ATTEND_INLINE static V gather(V sum, V products) {
    ATTEND_X86("vpaddw", "=", sum, sum, products);
    return in_order(sum);
  }
  ATTEND_INLINE static V accumulate(V sum, V a, V b) { return gather(sum, multiply(a, b)); }
  /// Adds both halves of each lane of `narrow` to a 32-bit sum.
  ATTEND_INLINE static V widen(V sum, V narrow) {
    return Int16Dot::accumulate(sum, narrow, bits(ATTEND_X86_INTEGERS(set1_epi16)(1)));
  }
};
#elif defined(ATTEND_NEON_DOT)
struct Int8Dot : IntegerDot<std::int8_t> {
  ATTEND_INLINE static V accumulate(V sum, V a, V b) {
    return bits(
        vdotq_s32(vreinterpretq_s32_f32(sum.raw), vreinterpretq_s8_f32(a.raw), vreinterpretq_s8_f32(b.raw)));
  }
};
#else
using Int8Dot = Int16Dot;
#endif

}  // namespace attend::inline ATTEND_ISA::simd
