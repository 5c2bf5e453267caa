// The panel product of Arm's matrix instructions, which multiply two words of two rows by two of two outputs.
#pragma once

#include <algorithm>
#include <array>

#include "attend/cpu/kernels/matrix_operands.hpp"
#include "attend/simd/mmla.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// `Mmla` has the instructions, as `simd::Mmla` does. `Dot` packs bfloat16 or signed bytes. The sums of 6 x
/// 16 take 24 of the 32 registers.
template <class Mmla, class Dot>
class MmlaProduct : public MatrixOperands<Dot, 16, 2, 2, 4> {
  using V = simd::Vec<float>;
  static constexpr Index width = 16;
  static constexpr int most_pairs = 3;

 public:
  static constexpr BlockSizes blocks{.width = width,
                                     .tile_rows = 2 * most_pairs,
                                     .rows_together = 2,
                                     .turn_words = 4,
                                     .block_rows = 144,
                                     .task_panels = 4,
                                     .piece_words = 768,
                                     .few_rows = 32,
                                     .short_piece_words = 96};

  static constexpr bool usable() { return true; }

  /// A panel is [words / 2, width, 2].
  static void pack_panel(float* panel, RowTerms<float> terms, Rows<const float> weights) {
    MmlaProduct::MatrixOperands::pack_panel(panel, terms, weights);
    for (Index left = MmlaProduct::words(weights.shape(1)); left > 0; left -= 2, panel += 2 * width) {
      std::array<float, 2 * width> plain;
      std::copy_n(panel, plain.size(), plain.begin());
      for (Index c = 0; c < width; ++c) panel[2 * c] = plain[c], panel[2 * c + 1] = plain[width + c];
    }
  }

  ATTEND_INLINE static void multiply(const TileEnd<float>& end, const float* rows, Index count, Index stride,
                                     const float* panel, Index words, const float* earlier, Lookahead ahead) {
    with_constant<most_pairs>(ceil_div(count, 2), [&](auto pairs) {
      multiply_pairs<pairs>(end, rows, count, stride, panel, words, earlier, ahead);
    });
  }

 private:
  template <int Pairs>
  [[gnu::noinline]] static void multiply_pairs(const TileEnd<float>& end, const float* rows, Index count,
                                               Index stride, const float* panel, Index words,
                                               const float* earlier, Lookahead ahead) {
    // One register for each pair of rows and pair of outputs. Two neighbours cover a vector of both rows.
    std::array<std::array<V, width / 2>, Pairs> sums;
    const auto each_vector = [&](const auto& f) __attribute__((always_inline)) {
      ATTEND_UNROLL for (Index p = 0; p < Pairs; ++p) {
        ATTEND_UNROLL for (Index c = 0; c < width; c += V::size)
            f(sums[p][c / 2], sums[p][c / 2 + 1], 2 * p, c);
      }
    };
    each_vector([&](V& upper, V& lower, Index r, Index c) __attribute__((always_inline)) {
      upper = earlier ? V::load(earlier + r * width + c) : V::zero();
      lower = earlier && r + 1 < count ? V::load(earlier + (r + 1) * width + c) : V::zero();
      Mmla::trade_halves(upper, lower);
    });

    for (; words > 0; words -= blocks.turn_words) {
      for (Index i = 0; i < ahead.lines; ++i, ahead.next += cache_line) simd::prefetch(ahead.next);
      ATTEND_UNROLL for (Index w = 0; w < blocks.turn_words; w += 2, rows += V::size, panel += 2 * width) {
        std::array<V, Pairs> left;
        ATTEND_UNROLL for (Index p = 0; p < Pairs; ++p) left[p] = V::load(rows + 2 * p * stride);
        ATTEND_UNROLL for (Index c = 0; c < width / 2; ++c) {
          const V right = V::load(panel + c * V::size);
          ATTEND_UNROLL for (Index p = 0; p < Pairs; ++p) {
            sums[p][c] = Dot::quantizes ? Mmla::multiply_int8(sums[p][c], left[p], right)
                                        : Mmla::multiply_bf16(sums[p][c], left[p], right);
          }
        }
      }
    }

    std::array<float, 2 * Pairs * width> plain;
    each_vector([&](V upper, V lower, Index r, Index c) __attribute__((always_inline)) {
      Mmla::trade_halves(upper, lower);
      upper.store(&plain[r * width + c]);
      lower.store(&plain[(r + 1) * width + c]);
    });
    MmlaProduct::finish(end, plain.data(), count);
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
