// The panel product of the instructions that multiply one broadcast word by a vector of words.
#pragma once

#include <algorithm>

#include "attend/cpu/kernels/balance.hpp"
#include "attend/cpu/kernels/panel_product.hpp"
#include "attend/cpu/kernels/quantize.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// The finished sums of row r from column c as real numbers, plus their bias.
template <class Dot, class T>
ATTEND_INLINE simd::Vec<T> biased(simd::Vec<T> sums, const TileEnd<T>& end, Index r, Index c) {
  using V = simd::Vec<T>;
  constexpr bool has_offsets = Dot::winograd || (Dot::row_zero != 0 && Dot::narrow_steps == 0);
  constexpr bool has_scales = Dot::winograd || Dot::quantizes;
  const V real = has_offsets ? Dot::total(sums, V::of(end.rows.offsets[r]), V::load(end.columns.offsets + c))
                             : Dot::real(sums);
  const V bias = V::load(end.bias + c);
  return has_scales ? multiply_add(real * V::of(end.rows.scales[r]), V::load(end.columns.scales + c), bias)
                    : real + bias;
}

/// A packed row is its words in order, and a panel is [words, width].
template <class Dot>
class VectorProduct {
 public:
  using Scalar = typename Dot::Scalar;

 private:
  using V = simd::Vec<Scalar>;
  static constexpr Index width = Dot::tile_vectors * V::size;
  static constexpr Index turn = words_per_turn<Dot>;

 public:
  static constexpr BlockSizes blocks{.width = width,
                                     .tile_rows = Dot::tile_rows,
                                     .rows_together = 1,
                                     .turn_words = turn,
                                     .block_rows = round_up(144, Dot::tile_rows),
                                     .task_panels = 4,
                                     .piece_words = round_up(768, turn),
                                     .few_rows = 32,
                                     .short_piece_words = round_up(simd::registers == 16 ? 384 : 96, turn)};

  static constexpr bool coarse = Dot::depth == 4;

  static Index words(Index inputs) { return packed_words<Dot>(inputs); }
  static Index stride(Index inputs) { return packed_stride<Dot>(inputs); }

  template <class T>
  static void pack_rows(Scalar* packed, RowTerms<Scalar> terms, Rows<const T> x) {
    for (Index first = 0; first < x.shape(0); first += V::size) {
      pack_group<Operand::rows>(packed + first * stride(x.shape(1)), terms.from(first),
                                x.slice(0, first, std::min(V::size, x.shape(0) - first)));
    }
  }

  /// One vector's worth of outputs at a time is packed as rows, which then become columns.
  static void pack_panel(Scalar* panel, RowTerms<Scalar> terms, Rows<const Scalar> weights) {
    const auto [outputs, inputs] = weights.shape();
    const Index length = words(inputs), row_stride = stride(inputs);
    Scratch<Scalar> rows(V::size * row_stride);
    for (Index column = 0; column < width; column += V::size) {
      const Index first = std::min(column, outputs), count = std::min(V::size, outputs - first);
      pack_group<Operand::weights>(rows.data(), terms.from(column), weights.slice(0, first, count));
      const auto row = [&](Index r) { return rows.data() + r * row_stride; };
      pack_columns<simd::FloatDot<Scalar>>(count, row, length, panel + column, length, width);
    }
  }

  ATTEND_INLINE static void multiply(const TileEnd<Scalar>& end, const Scalar* rows, Index count,
                                     Index stride, const Scalar* panel, Index words, const Scalar* earlier,
                                     Lookahead ahead) {
    with_constant<Dot::tile_rows>(
        count, [&](auto height) { multiply_tile<height>(end, rows, stride, panel, words, earlier, ahead); });
  }

 private:
  /// At most as many rows as a vector has lanes.
  template <Operand Side, class T>
  static void pack_group(Scalar* packed, RowTerms<Scalar> terms, Rows<const T> x) {
    const Index count = x.shape(0), size = x.shape(1);
    const auto row = [first = x.data(), distance = x.stride(0)](Index r) { return first + r * distance; };
    if constexpr (Dot::quantizes) {
      Quantizer<Dot, Side> quantize(size);
      for (Index r = 0; r < count; ++r)
        terms.scales[r] = quantize(row(r), packed + r * stride(size), terms.offsets[r]);
    } else if constexpr (Dot::winograd) {
      balance_rows<Dot>(count, row, size, packed, terms.scales, terms.offsets);
    } else {
      pack_words<Dot>(count, row, size, packed, words(size), stride(size));
      std::fill_n(terms.scales, count, 1);
      std::fill_n(terms.offsets, count, 0);
    }
  }

  template <int Height>
  [[gnu::noinline]] static void multiply_tile(const TileEnd<Scalar>& end, const Scalar* rows, Index stride,
                                              const Scalar* panel, Index words, const Scalar* earlier,
                                              Lookahead ahead) {
    Tile<Dot, Height, Dot::tile_vectors> tile;
    tile.clear();
    if (earlier) tile.each([&](V& sum, Index r, Index c) { sum = V::load(earlier + r * width + c); });
    const auto look_ahead = [&] {
      for (Index i = 0; i < ahead.lines; ++i, ahead.next += cache_line) simd::prefetch(ahead.next);
    };
    if constexpr (Dot::narrow_steps > 0) {
      tile.accumulate_narrow(rows, stride, panel, width, words, look_ahead);
    } else {
      tile.template accumulate<Dot::tile_steps>(rows, stride, 1, panel, width, words, look_ahead);
    }
    if (end.bias) tile.each([&](V& sum, Index r, Index c) { sum = biased<Dot>(sum, end, r, c); });
    if (end.residual.data)
      tile.each([&](V& sum, Index r, Index c) { sum = sum + V::load(end.residual[r] + c); });
    tile.each([to = end.to](V sum, Index r, Index c) { sum.store(to[r] + c); });
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
