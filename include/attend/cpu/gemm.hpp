#pragma once

#include <algorithm>

#include "attend/core/epilogue.hpp"
#include "attend/cpu/packing.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Multiplies `Rows` packed rows by one panel, into `sums` [Rows, width].
template <class Dot, int Rows>
[[gnu::noinline]] void multiply_panel(const typename Dot::Scalar* rows, Index stride,
                                      const typename Dot::Scalar* panel, Index words, Lookahead ahead,
                                      typename Dot::Scalar* sums) {
  constexpr Index width = PackedWeights<Dot>::width;
  Tile<Dot, Rows, Dot::tile_vectors> tile;
  tile.clear();
  tile.accumulate(rows, stride, 1, panel, width, words, ahead);
  tile.each([&](auto sum, Index r, Index c) { sum.store(sums + r * width + c); });
}

/// y = activation(x W' + b) * gate + residual, for x [rows, inputs] and y, gate and residual [rows, outputs].
/// Rows are contiguous and may have any stride; y may be x or the residual. Each element is summed in one
/// fixed order, so it does not depend on the other rows, on the tiling or on the threads.
template <class Dot, class In, class Out>
void gemm(TensorView<const In, 2> x, const PackedWeights<Dot>& weights, TensorView<Out, 2> y,
          const Epilogue<TensorView<const typename Dot::Scalar, 2>>& epilogue, Executor& executor) {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  constexpr Index width = PackedWeights<Dot>::width;
  constexpr Index rows_per_block = 144;

  const Index rows = x.shape(0);
  if (rows == 0) return;
  const PackedRows<Dot> input(x, executor);

  const auto finish = [&](const Scalar* sums, Index row, Index panel) {
    const RowTerms<Scalar> row_terms = input.terms(row);
    const auto& columns = weights.terms(panel);
    const Index count = std::min(width, weights.outputs() - panel * width);
    for (Index c = 0; c < count; c += V::size) {
      const Index column = panel * width + c;
      V value = V::load(sums + c) - V::of(row_terms.offset) - V::load(&columns.offset[c]);
      value =
          multiply_add(value * V::of(row_terms.scale), V::load(&columns.scale[c]), V::load(&columns.bias[c]));
      value = simd::activate(epilogue.activation, value);
      if (epilogue.gate) value = value * V::load(&(*epilogue.gate)(row, column), count - c);
      if (epilogue.residual) value = value + V::load(&(*epilogue.residual)(row, column), count - c);
      value.store(&y(row, column), count - c);
    }
  };

  // A task is one panel against one block of rows. Its tiles share out the prefetching of the next panel.
  const Index tiles = ceil_div(rows, Dot::tile_rows);
  const Index blocks = ceil_div(rows, rows_per_block);
  const Index steps = weights.words() / words_per_step<Dot>;
  constexpr Index lines_per_step = ceil_div(words_per_step<Dot> * width * Index{sizeof(Scalar)}, cache_line);
  executor.parallel_for(blocks * weights.panels(), [&](Index task) {
    const Index block = task / weights.panels();
    const Index panel = task % weights.panels();
    const Index end = tiles * (block + 1) / blocks;
    const auto* next = reinterpret_cast<const char*>(weights.panel((panel + 1) % weights.panels()));
    Index lines_left = lines_per_step;
    for (Index tile = tiles * block / blocks; tile < end; ++tile) {
      const Index first = rows * tile / tiles;
      const Index count = rows * (tile + 1) / tiles - first;
      const Lookahead ahead{next, ceil_div(lines_left, end - tile)};
      alignas(cache_line) std::array<Scalar, Dot::tile_rows * width> sums;
      with_constant<Dot::tile_rows>(count, [&](auto tile_rows) {
        multiply_panel<Dot, tile_rows>(input.words(first), input.stride(), weights.panel(panel),
                                       weights.words(), ahead, sums.data());
      });
      for (Index r = 0; r < count; ++r) finish(sums.data() + r * width, first + r, panel);
      next += ahead.lines * steps * cache_line;
      lines_left -= ahead.lines;
    }
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu
