#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "attend/backend/epilogue.hpp"
#include "attend/cpu/kernels/gemm_operands.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Cache lines to ask for in each turn of the kernel's loop, so that the next panel arrives while this one
/// is in use.
struct Lookahead {
  const char* next = nullptr;
  Index lines = 0;
};

/// One panel's columns of an optional matrix.
template <class T>
struct PanelColumns {
  T* data = nullptr;
  Index stride = 0;

  static PanelColumns of(const TensorView<T, 2>* matrix, Index column) {
    return matrix ? PanelColumns{matrix->data() + column, matrix->stride(0)} : PanelColumns{};
  }
  T* operator[](Index row) const { return data + row * stride; }
  PanelColumns from(Index row) const { return {data ? (*this)[row] : nullptr, stride}; }
};

/// What becomes of a tile's sums while they are in registers. Without `terms` they are stored as they are.
template <class Dot, class Scalar = typename Dot::Scalar>
struct TileEnd {
  PanelColumns<Scalar> to;
  const typename PackedWeights<Dot>::ColumnTerms* terms = nullptr;
  const Scalar* scales = nullptr;
  const Scalar* offsets = nullptr;
  PanelColumns<const Scalar> residual{};
};

/// Multiplies `Rows` packed rows by some words of a panel, and goes on from `earlier` [Rows, width], if any.
template <class Dot, int Rows, class Scalar>
[[gnu::noinline]] void multiply_panel(const Scalar* rows, Index stride, const Scalar* panel, Index words,
                                      Lookahead ahead, const Scalar* earlier, const TileEnd<Dot>& end) {
  using V = simd::Vec<Scalar>;
  constexpr Index width = PackedWeights<Dot>::width;
  Tile<Dot, Rows, Dot::tile_vectors> tile;
  tile.clear();
  if (earlier) tile.each([&](V& sum, Index r, Index c) { sum = V::load(earlier + r * width + c); });
  tile.template accumulate<Dot::tile_steps>(rows, stride, 1, panel, width, words, [&] {
    for (Index i = 0; i < ahead.lines; ++i, ahead.next += cache_line) simd::prefetch(ahead.next);
  });
  if (const auto* terms = end.terms) {
    tile.each([&](V& sum, Index r, Index c) {
      sum = Dot::total(sum, V::of(end.offsets[r]), V::load(&terms->offset[c])) * V::of(end.scales[r]);
      sum = multiply_add(sum, V::load(&terms->scale[c]), V::load(&terms->bias[c]));
    });
  }
  if (end.residual.data)
    tile.each([&](V& sum, Index r, Index c) { sum = sum + V::load(end.residual[r] + c); });
  tile.each([to = end.to](V sum, Index r, Index c) { sum.store(to[r] + c); });
}

/// Where a panel's results go, and what they meet on the way.
template <class Dot, class Out>
class PanelOutput {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  static constexpr Index width = PackedWeights<Dot>::width;

 public:
  PanelOutput(const PackedWeights<Dot>& weights, Index panel, TensorView<Out, 2> y,
              const Epilogue<TensorView<const Scalar, 2>>& epilogue)
      : terms_(weights.terms(panel)),
        count_(std::min(width, weights.outputs() - panel * width)),
        activation_(epilogue.activation),
        y_(PanelColumns<Out>::of(&y, panel * width)),
        gate_(PanelColumns<const Scalar>::of(epilogue.gate, panel * width)),
        residual_(PanelColumns<const Scalar>::of(epilogue.residual, panel * width)) {}

  /// Calls `multiply(end)` for the tile of `rows` rows from `first`, and stores its results. Those that the
  /// kernel cannot finish by itself pass through `spare` [rows, width].
  template <class Multiply>
  ATTEND_INLINE void finish(PackedRows<Dot>& input, Index first, Index rows, Scalar* spare,
                            const Multiply& multiply) const {
    prefetch(first, rows);
    TileEnd<Dot> end{{spare, width}, &terms_, input.scales(first), input.offsets(first)};
    if constexpr (std::same_as<Out, Scalar>) {
      if (count_ == width && activation_ == Activation::none && !gate_.data) {
        end.to = y_.from(first);
        end.residual = residual_.from(first);
      }
    }
    multiply(end);
    if (end.to.data == spare) store(spare, first, rows);
  }

 private:
  /// The rows lie far apart, where the hardware does not look ahead.
  ATTEND_INLINE void prefetch(Index first, Index rows) const {
    for (Index r = first; r < first + rows; ++r) {
      simd::prefetch(y_[r], width);
      if (residual_.data) simd::prefetch(residual_[r], width);
    }
  }

  [[gnu::noinline]] void store(Scalar* values, Index first, Index rows) const {
    const auto [y, gate, residual, count] = std::tuple(y_, gate_, residual_, count_);         // in registers
    if (activation_ == Activation::gelu && count == width && !gate.data && !residual.data) {  // the hot case
      for (Index r = 0; r < rows; ++r) {
        ATTEND_UNROLL for (Index c = 0; c < width; c += V::size) {
          simd::gelu(V::load(values + r * width + c)).store(y[first + r] + c);
        }
      }
      return;
    }
    simd::activate(activation_, values, rows * width);
    for (Index c = 0; c < count; c += V::size) {
      for (Index r = 0; r < rows; ++r) {
        V value = V::load(values + r * width + c);
        if (gate.data) value = value * V::load(gate[first + r] + c, count - c);
        if (residual.data) value = value + V::load(residual[first + r] + c, count - c);
        value.store(y[first + r] + c, count - c);
      }
    }
  }

  const typename PackedWeights<Dot>::ColumnTerms& terms_;
  Index count_;
  Activation activation_;
  PanelColumns<Out> y_;
  PanelColumns<const Scalar> gate_, residual_;
};

/// A task is a block of rows against a few panels, a piece of their words at a time. The block's piece stays
/// in the second-level cache from panel to panel.
template <class Dot>
inline constexpr Index rows_per_block = round_up(144, Dot::tile_rows);
inline constexpr Index panels_per_task = 4;

/// The tiles of one panel's piece share out the prefetching of the next. Few rows are bound by that reading,
/// and short pieces keep it even.
template <class Dot, class Output>
void multiply_block(PackedRows<Dot>& input, Range rows, const PackedWeights<Dot>& weights, Range panels,
                    const Output& output_of) {
  using Scalar = typename Dot::Scalar;
  constexpr Index width = PackedWeights<Dot>::width;
  constexpr Index words_per_turn = Dot::tile_steps * words_per_step<Dot>;
  constexpr Index lines_per_turn = ceil_div(words_per_turn * width * Index{sizeof(Scalar)}, cache_line);
  const Index words = weights.words();
  const Index piece = round_up(rows.size() <= 32 ? 96 : 768, words_per_turn);
  const Index tiles = ceil_div(rows.size(), Dot::tile_rows);
  const auto share = [tiles](Index total) {  // of each tile, as evenly as can be
    return [least = total / tiles, extra = total % tiles](Index tile) { return least + (tile < extra); };
  };
  const auto rows_of = share(rows.size()), lines_of = share(lines_per_turn);
  const bool in_pieces = words > piece;  // then every tile's sums are kept from piece to piece
  Scratch<Scalar> all_sums((in_pieces ? panels.size() * rows.size() : Dot::tile_rows) * width);
  for (Index word = 0; word < words; word += piece) {
    const Index length = std::min(piece, words - word);
    const bool last = word + length == words;
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const auto output = output_of(panel);
      const Scalar* next = panel + 1 < panels.end ? weights.panel(panel + 1) + word * width
                           : last                 ? weights.panel(panels.end % weights.panels())
                                                  : weights.panel(panels.begin) + (word + length) * width;
      Lookahead ahead{reinterpret_cast<const char*>(next)};
      for (Index tile = 0, first = rows.begin; tile < tiles; first += rows_of(tile++)) {
        const Index kept_row = (panel - panels.begin) * rows.size() + first - rows.begin;
        Scalar* sums = all_sums.data() + (in_pieces ? kept_row : 0) * width;
        ahead.lines = lines_of(tile);
        const auto multiply = [&](const TileEnd<Dot>& end) {
          with_constant<Dot::tile_rows>(rows_of(tile), [&](auto count) {
            multiply_panel<Dot, count, Scalar>(input.words(first) + word, input.stride(),
                                               weights.panel(panel) + word * width, length, ahead,
                                               word > 0 ? sums : nullptr, end);
          });
        };
        last ? output.finish(input, first, rows_of(tile), sums, multiply) : multiply({{sums, width}});
        ahead.next += length / words_per_turn * ahead.lines * cache_line;
      }
    }
  }
}

/// y = activation(x W' + b) * gate + residual, for x [rows, inputs] and y, gate and residual [rows, outputs].
/// Rows are contiguous and may have any stride; y may be x or the residual. Each element is summed in one
/// fixed order, so it does not depend on the other rows, on the tiling or on the threads.
template <class Dot, class In, class Out>
void gemm(TensorView<const In, 2> x, const PackedWeights<Dot>& weights, TensorView<Out, 2> y,
          const Epilogue<TensorView<const typename Dot::Scalar, 2>>& epilogue, Executor& executor) {
  const Index rows = x.shape(0);
  const Index tiles = ceil_div(rows, Dot::tile_rows);
  const Index blocks = ceil_div(rows, rows_per_block<Dot>);
  const auto first_row = [&](Index block) { return std::min(rows, tiles * block / blocks * Dot::tile_rows); };
  // Only rows that would leave the cache gain from a longer task.
  const bool large =
      std::min(rows, rows_per_block<Dot>) * weights.words() * Index{sizeof(typename Dot::Scalar)} > 512 << 10;
  const Index group =
      large ? std::clamp<Index>(blocks * weights.panels() / (3 * executor.workers()), 1, panels_per_task) : 1;
  const Index groups = ceil_div(weights.panels(), group);
  PackedRows<Dot> input(x, executor);
  executor.parallel_for(blocks * groups, [&](Index task) {
    const Index block = task / groups, first = task % groups * group;
    multiply_block(input, {first_row(block), first_row(block + 1)}, weights,
                   {first, std::min(first + group, weights.panels())},
                   [&](Index panel) { return PanelOutput<Dot, Out>(weights, panel, y, epilogue); });
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu
