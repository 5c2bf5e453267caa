#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "attend/core/epilogue.hpp"
#include "attend/cpu/packing.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Cache lines to ask for in each turn of the kernel's loop, so that the next panel arrives while this one
/// is in use.
struct Lookahead {
  const char* next = nullptr;
  Index lines = 0;
};

/// Multiplies `Rows` packed rows by some words of a panel. `sums` [Rows, width] is started or continued.
template <class Dot, int Rows>
[[gnu::noinline]] void multiply_panel(const typename Dot::Scalar* rows, Index stride,
                                      const typename Dot::Scalar* panel, Index words, Lookahead ahead,
                                      bool start, typename Dot::Scalar* sums) {
  constexpr Index width = PackedWeights<Dot>::width;
  Tile<Dot, Rows, Dot::tile_vectors> tile;
  tile.clear();
  if (!start) tile.each([&](auto& sum, Index r, Index c) { sum = sum.load(sums + r * width + c); });
  tile.template accumulate<Dot::tile_steps>(rows, stride, 1, panel, width, words, [&] {
    for (Index i = 0; i < ahead.lines; ++i, ahead.next += cache_line) simd::prefetch(ahead.next);
  });
  tile.each([&](auto sum, Index r, Index c) { sum.store(sums + r * width + c); });
}

/// Where a tile's results go, and what they meet on the way.
template <class Dot, class Out>
class TileOutput {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  using View = TensorView<const Scalar, 2>;
  static constexpr Index width = PackedWeights<Dot>::width;

 public:
  TileOutput(const PackedWeights<Dot>& weights, Index panel, TensorView<Out, 2> y,
             const Epilogue<View>& epilogue)
      : terms_(weights.terms(panel)),
        count_(std::min(width, weights.outputs() - panel * width)),
        activation_(epilogue.activation),
        y_(&y, panel),
        gate_(epilogue.gate, panel),
        residual_(epilogue.residual, panel) {}

  /// The rows lie far apart, where the hardware does not look ahead.
  ATTEND_INLINE void prefetch(Index first, Index rows) const {
    for (Index r = first; r < first + rows; ++r) {
      ATTEND_UNROLL for (Index c = 0; c < width; c += cache_line / Index{sizeof(Scalar)}) {
        simd::prefetch(y_[r] + c);
        if (residual_.data) simd::prefetch(residual_[r] + c);
      }
    }
  }

  /// Takes `sums` [rows, width] for the rows from `first`.
  [[gnu::noinline]] void store(Scalar* sums, const Scalar* scales, const Scalar* offsets, Index first,
                               Index rows) const {
    const auto& terms = terms_;
    for (Index r = 0; r < rows; ++r) {
      const V scale = V::of(scales[r]), offset = V::of(offsets[r]);
      ATTEND_UNROLL for (Index c = 0; c < width; c += V::size) {
        const V sum = (V::load(sums + r * width + c) - offset - V::load(&terms.offset[c])) * scale;
        multiply_add(sum, V::load(&terms.scale[c]), V::load(&terms.bias[c])).store(sums + r * width + c);
      }
    }
    simd::activate(activation_, sums, rows * width);
    const auto [y, gate, residual, count] = std::tuple(y_, gate_, residual_, count_);  // in registers
    for (Index c = 0; c < count; c += V::size) {
      for (Index r = 0; r < rows; ++r) {
        V value = V::load(sums + r * width + c);
        if (gate.data) value = value * V::load(gate[first + r] + c, count - c);
        if (residual.data) value = value + V::load(residual[first + r] + c, count - c);
        value.store(y[first + r] + c, count - c);
      }
    }
  }

 private:
  /// One panel's columns of an optional matrix.
  template <class T>
  struct Columns {
    T* data = nullptr;
    Index stride = 0;

    Columns(const TensorView<T, 2>* matrix, Index panel) {
      if (matrix) data = matrix->data() + panel * width, stride = matrix->stride(0);
    }
    T* operator[](Index row) const { return data + row * stride; }
  };

  const typename PackedWeights<Dot>::ColumnTerms& terms_;
  Index count_;
  Activation activation_;
  Columns<Out> y_;
  Columns<const Scalar> gate_, residual_;
};

/// The rows that meet one panel in one task. They stay in the second-level cache from panel to panel.
inline constexpr Index rows_per_block = 144;

/// The rows [begin, end) against one panel. The panel is taken in pieces, and the tiles of one piece share
/// out the prefetching of the next. Few rows are bound by that reading, and short pieces keep it even.
template <class Dot, class Out>
void multiply_block(PackedRows<Dot>& input, Index begin, Index end, const PackedWeights<Dot>& weights,
                    Index panel, const TileOutput<Dot, Out>& output) {
  using Scalar = typename Dot::Scalar;
  constexpr Index width = PackedWeights<Dot>::width;
  constexpr Index words_per_turn = Dot::tile_steps * words_per_step<Dot>;
  const Index words = weights.words();
  const Index piece = round_up(end - begin <= 32 ? 96 : 768, words_per_turn);
  alignas(cache_line) std::array<Scalar, rows_per_block * width> all_sums;
  for (Index word = 0; word < words; word += piece) {
    const Index length = std::min(piece, words - word);
    const bool last = word + length == words;
    const Scalar* part = weights.panel(panel) + word * width;
    const Scalar* next = last && panel + 1 == weights.panels() ? weights.panel(0) : part + length * width;
    Lookahead ahead{reinterpret_cast<const char*>(next)};
    Index lines_left = ceil_div(words_per_turn * width * Index{sizeof(Scalar)}, cache_line);
    for (Index first = begin, tiles = ceil_div(end - begin, Dot::tile_rows); tiles > 0; --tiles) {
      const Index count = ceil_div(end - first, tiles);
      Scalar* sums = all_sums.data() + (length == words ? 0 : first - begin) * width;
      ahead.lines = ceil_div(lines_left, tiles);
      if (last) output.prefetch(first, count);
      with_constant<Dot::tile_rows>(count, [&](auto rows) {
        multiply_panel<Dot, rows>(input.words(first) + word, input.stride(), part, length, ahead, word == 0,
                                  sums);
      });
      if (last) output.store(sums, input.scales(first), input.offsets(first), first, count);
      first += count;
      ahead.next += length / words_per_turn * ahead.lines * cache_line;
      lines_left -= ahead.lines;
    }
  }
}

/// y = activation(x W' + b) * gate + residual, for x [rows, inputs] and y, gate and residual [rows, outputs].
/// Rows are contiguous and may have any stride; y may be x or the residual. Each element is summed in one
/// fixed order, so it does not depend on the other rows, on the tiling or on the threads.
template <class Dot, class In, class Out>
void gemm(TensorView<const In, 2> x, const PackedWeights<Dot>& weights, TensorView<Out, 2> y,
          const Epilogue<TensorView<const typename Dot::Scalar, 2>>& epilogue, Executor& executor) {
  static_assert(rows_per_block % Dot::tile_rows == 0);
  const Index rows = x.shape(0);
  const Index tiles = ceil_div(rows, Dot::tile_rows);
  const Index blocks = ceil_div(rows, rows_per_block);
  const auto first_row = [&](Index block) { return std::min(rows, tiles * block / blocks * Dot::tile_rows); };
  PackedRows<Dot> input(x, executor);
  executor.parallel_for(blocks * weights.panels(), [&](Index task) {
    const Index block = task / weights.panels();
    const Index panel = task % weights.panels();
    multiply_block(input, first_row(block), first_row(block + 1), weights, panel,
                   TileOutput<Dot, Out>(weights, panel, y, epilogue));
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu
