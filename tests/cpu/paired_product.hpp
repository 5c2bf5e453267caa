#pragma once

#include <algorithm>

#include "attend/cpu/kernels/gemm.hpp"

namespace attend::testing {

/// A panel product in plain loops, which shares no code, layout or block size with the library's. Like a
/// matrix instruction it interleaves pairs of rows, and takes two inputs of each output at a time.
struct PairedProduct {
  using Scalar = float;
  using Terms = cpu::kernels::RowTerms<float>;
  static constexpr bool coarse = false;
  static constexpr cpu::kernels::BlockSizes blocks{.width = 48,
                                                   .tile_rows = 4,
                                                   .rows_together = 2,
                                                   .turn_words = 2,
                                                   .block_rows = 20,
                                                   .task_panels = 2,
                                                   .piece_words = 512,
                                                   .few_rows = 5,
                                                   .short_piece_words = 512};

  static Index words(Index inputs) { return round_up(inputs, 2); }
  static Index stride(Index inputs) { return words(inputs); }

  /// Where an input of one of `count` interleaved rows lies.
  static Index place(Index row, Index input, Index count) {
    return (input / 2 * count + row) * 2 + input % 2;
  }

  static void pack_rows(float* packed, Terms terms, cpu::Rows<const float> x) {
    const Index size = stride(x.shape(1));
    for (Index r = 0; r < x.shape(0); ++r) {
      for (Index i = 0; i < size; ++i)
        packed[r / 2 * 2 * size + place(r % 2, i, 2)] = i < x.shape(1) ? x(r, i) : 0;
      terms.scales[r] = 1, terms.offsets[r] = 0;
    }
  }

  static void pack_panel(float* panel, Terms terms, cpu::Rows<const float> w) {
    std::fill_n(panel, blocks.width * words(w.shape(1)), 0);
    for (Index c = 0; c < w.shape(0); ++c) {
      for (Index i = 0; i < w.shape(1); ++i) panel[place(c, i, blocks.width)] = w(c, i) / 2;
      terms.scales[c] = 2;
    }
  }

  static void multiply(const cpu::kernels::TileEnd<float>& end, const float* rows, Index count, Index stride,
                       const float* panel, Index words, const float* earlier, cpu::kernels::Lookahead) {
    for (Index r = 0; r < count; ++r) {
      for (Index c = 0; c < blocks.width; ++c) {
        double sum = earlier ? earlier[r * blocks.width + c] : 0;
        for (Index i = 0; i < words; ++i)
          sum += double{rows[r / 2 * 2 * stride + place(r % 2, i, 2)]} * panel[place(c, i, blocks.width)];
        if (end.bias) sum = sum * end.rows.scales[r] * end.columns.scales[c] + end.bias[c];
        end.to[r][c] = static_cast<float>(end.residual.data ? sum + end.residual[r][c] : sum);
      }
    }
  }
};

}  // namespace attend::testing
