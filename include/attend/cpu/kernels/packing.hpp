// Turns rows of values into the words that the micro-kernel reads.
#pragma once

#include <algorithm>
#include <array>

#include "attend/cpu/kernels/tile.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// The words of a packed row of `size` values, in whole steps.
template <class Dot>
constexpr Index packed_words(Index size) {
  const Index words = ceil_div(size, Dot::depth);
  if constexpr (Dot::narrow_steps > 0) return ceil_div(words, Dot::narrow_steps) * words_per_turn<Dot>;
  const Index spread = Dot::quantizes ? round_up(words, simd::Vec<float>::size) : words;  // see `quantize`
  return round_up(spread, words_per_turn<Dot>);
}

/// The room that packing needs for each.
template <class Dot>
constexpr Index packed_stride(Index size) {
  using Scalar = typename Dot::Scalar;
  return padded_stride<Scalar>(round_up(packed_words<Dot>(size), simd::Vec<Scalar>::size));
}

/// Two rows of integers whose norms are at most this have a dot product that fits in 32 bits.
inline constexpr float largest_norm = 46300;

/// What an integer's 1 stands for, and its inverse, when the largest magnitude of some rows becomes `limit`.
/// The step is not finite if one of the values is not.
struct FixedPoint {
  float step = 1, factor = 1;

  template <class Row>
  ATTEND_INLINE static FixedPoint of(Index count, Row row, Index size, float limit) {
    using V = simd::Vec<float>;
    V magnitudes = V::zero();
    for (Index r = 0; r < count; ++r) {
      V own = V::zero();
      for (Index c = 0; c < size; c += V::size)
        own = simd::larger_magnitude(own, V::load(row(r) + c, size - c));
      magnitudes = simd::larger_magnitude(magnitudes, own);
    }
    return with_step(simd::largest_magnitude(magnitudes) / limit);
  }
  static FixedPoint with_step(float step) { return {step, step > 0x1p-126F ? 1 / step : 0}; }
};

/// Row r is `size` values at `row(r)`. It becomes `length` words, rounded up to whole vectors, at
/// `words + r * stride`. Here and below, values that become integers are multiplied by a factor.
template <class Dot, class Row, class Scalar>
void pack_words(Index count, Row row, Index size, Scalar* words, Index length, Index stride,
                float factor = 1) {
  for (Index r = 0; r < count; ++r) {
    const auto* values = row(r);
    for (Index w = 0; w < length; w += simd::Vec<Scalar>::size) {
      simd::load_words<Dot>(values + w * Dot::depth, size - w * Dot::depth, factor)
          .store(words + r * stride + w);
    }
  }
}

/// The same for at most as many rows as a vector has lanes, which become columns of a panel [length, width].
template <class Dot, class Row, class Scalar>
void pack_columns(Index count, Row row, Index size, Scalar* panel, Index length, Index width,
                  const float* factors = nullptr) {
  using V = simd::Vec<Scalar>;
  transpose_matrix<Scalar>(
      V::size, length,
      [&](Index r, Index w) {
        return r < count ? simd::load_words<Dot>(row(r) + w * Dot::depth, size - w * Dot::depth,
                                                 Dot::quantizes ? factors[r] : 1)
                         : V::zero();
      },
      [&](Index w, Index, V column) {
        if (w < length) column.store(panel + w * width);
      });
}

/// Packs an operand that is summed over its `count` rows: row w of `words` holds the rows from w * depth, and
/// zeros up to a whole vector. The last row is repeated to fill a word.
template <class Dot, class Row, class Scalar>
void pack_across_rows(Index count, Row row, Index size, Scalar* words, Index stride, float factor = 1) {
  using V = simd::Vec<Scalar>;
  for (Index r = 0; r < count; r += Dot::depth, words += stride) {
    std::array<decltype(row(0)), Dot::depth> from;
    for (Index i = 0; i < Dot::depth; ++i) from[i] = row(std::min(r + i, count - 1));
    for (Index c = 0; c < size; c += V::size) {
      std::array<V, Dot::depth> values;
      for (Index i = 0; i < Dot::depth; ++i) values[i] = V::load(from[i] + c, size - c);
      simd::words_across<Dot>(values, factor).store(words + c);
    }
  }
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
