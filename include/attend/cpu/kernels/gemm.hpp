#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "attend/cpu/kernels/gemm_operands.hpp"
#include "attend/cpu/rows.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Where a panel's results go, and what they meet on the way.
template <PanelProduct P, class Out>
class PanelOutput {
  using Scalar = typename P::Scalar;
  using V = simd::Vec<Scalar>;
  static constexpr Index width = P::blocks.width;

 public:
  PanelOutput(const Panels<P>& weights, Index panel, Rows<Out> y, const Finishing<Scalar>& finishing)
      : bias_(weights.bias(panel)),
        terms_(weights.terms(panel)),
        count_(std::min(width, weights.outputs() - panel * width)),
        activation_(finishing.activation),
        y_(PanelColumns<Out>::of(y, panel * width)),
        gate_(PanelColumns<const Scalar>::of(finishing.gate, panel * width)),
        residual_(PanelColumns<const Scalar>::of(finishing.residual, panel * width)) {}

  /// Calls `multiply(end)` for the tile of `rows` rows from `first`, and stores its results. Those that the
  /// product cannot finish by itself pass through `spare` [rows, width].
  template <class Multiply>
  ATTEND_INLINE void finish(const PackedRows<P>& input, Index first, Index rows, Scalar* spare,
                            const Multiply& multiply) const {
    prefetch(first, rows);
    TileEnd<Scalar> end{{spare, width}, bias_, input.terms(first), terms_};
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

  ATTEND_INLINE static V gelu(V x) {
    if constexpr (P::coarse) return simd::rough_gelu(x);
    return simd::gelu(x);
  }

  [[gnu::noinline]] void store(Scalar* values, Index first, Index rows) const {
    const auto [y, gate, residual, count] = std::tuple(y_, gate_, residual_, count_);         // in registers
    if (activation_ == Activation::gelu && count == width && !gate.data && !residual.data) {  // the hot case
      for (Index r = 0; r < rows; ++r) {
        ATTEND_UNROLL for (Index c = 0; c < width; c += V::size) {
          gelu(V::load(values + r * width + c)).store(y[first + r] + c);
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

  const Scalar* bias_;
  RowTerms<const Scalar> terms_;
  Index count_;
  Activation activation_;
  PanelColumns<Out> y_;
  PanelColumns<const Scalar> gate_, residual_;
};

/// One task. The tiles of one panel's piece share out the prefetching of the next piece.
template <PanelProduct P, class Output>
void multiply_block(const PackedRows<P>& input, Range rows, const Panels<P>& weights, Range panels,
                    const Output& output_of) {
  using Scalar = typename P::Scalar;
  constexpr BlockSizes blocks = P::blocks;
  constexpr Index width = blocks.width, together = blocks.rows_together;
  constexpr Index lines_per_turn = ceil_div(blocks.turn_words * width * Index{sizeof(Scalar)}, cache_line);
  const Index words = weights.words();
  const Index piece = rows.size() <= blocks.few_rows ? blocks.short_piece_words : blocks.piece_words;
  const Index tiles = ceil_div(rows.size(), blocks.tile_rows);
  const auto share = [tiles](Index total) {  // of each tile, as evenly as can be
    return [least = total / tiles, extra = total % tiles](Index tile) { return least + (tile < extra); };
  };
  const auto groups_of = share(ceil_div(rows.size(), together)), lines_of = share(lines_per_turn);
  const bool in_pieces = words > piece;  // then every tile's sums are kept from piece to piece
  Scratch<Scalar> kept = in_pieces ? Scratch<Scalar>(panels.size() * rows.size() * width) : Scratch<Scalar>();
  alignas(cache_line) std::array<Scalar, blocks.tile_rows * width> spare;
  for (Index word = 0; word < words; word += piece) {
    const Index length = std::min(piece, words - word);
    const bool last = word + length == words;
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const auto output = output_of(panel);
      const Scalar* next = panel + 1 < panels.end ? weights.words(panel + 1, word)
                           : last                 ? weights.words(panels.end % weights.count(), 0)
                                                  : weights.words(panels.begin, word + length);
      Lookahead ahead{reinterpret_cast<const char*>(next)};
      for (Index tile = 0, first = rows.begin; tile < tiles; first += groups_of(tile++) * together) {
        const Index count = std::min(groups_of(tile) * together, rows.end - first);
        const Index kept_row = (panel - panels.begin) * rows.size() + first - rows.begin;
        Scalar* sums = in_pieces ? kept.data() + kept_row * width : spare.data();
        ahead.lines = lines_of(tile);
        const auto multiply = [&](const TileEnd<Scalar>& end) {
          P::multiply(end, input.words(first, word), count, input.stride(), weights.words(panel, word),
                      length, word > 0 ? sums : nullptr, ahead);
        };
        last ? output.finish(input, first, count, sums, multiply) : multiply({{sums, width}});
        ahead.next += length / blocks.turn_words * ahead.lines * cache_line;
      }
    }
  }
}

/// `Linear::multiply`, for x [rows, inputs] and y [rows, outputs]. Each element is summed in one fixed order,
/// so it does not depend on the other rows, on the tiling or on the threads.
template <PanelProduct P, class T, class Scalar = typename P::Scalar>
void gemm(Rows<T> y, Rows<const T> x, const Linear<Scalar>& linear, const Finishing<Scalar>& finishing,
          Executor& executor) {
  constexpr BlockSizes sizes = P::blocks;
  static_assert(sizes.piece_words % sizes.turn_words == 0 && sizes.short_piece_words % sizes.turn_words == 0);
  const Panels<P> weights(linear);
  const Index rows = x.shape(0);
  const Index tiles = ceil_div(rows, sizes.tile_rows);
  const Index blocks = ceil_div(rows, sizes.block_rows);
  const auto first_row = [&](Index block) {
    return std::min(rows, tiles * block / blocks * sizes.tile_rows);
  };
  // Only rows that would leave the cache gain from a longer task.
  const bool large = std::min(rows, sizes.block_rows) * weights.words() * Index{sizeof(Scalar)} > 512 << 10;
  const Index group =
      large ? std::clamp<Index>(blocks * weights.count() / (3 * executor.workers()), 1, sizes.task_panels)
            : 1;
  const Index groups = ceil_div(weights.count(), group);
  const PackedRows<P> input(x, linear.factors, executor);
  executor.parallel_for(blocks * groups, [&](Index task) {
    [[maybe_unused]] const auto setup = set_up_thread<P>();
    const Index block = task / groups, first = task % groups * group;
    multiply_block(input, {first_row(block), first_row(block + 1)}, weights,
                   {first, std::min(first + group, weights.count())},
                   [&](Index panel) { return PanelOutput<P, T>(weights, panel, y, finishing); });
  });
}

/// `Products::pack`
template <PanelProduct P, class T>
void pack_linear(Linear<T>& linear, const Parameter<T>& weight, const Parameter<T>& bias, Executor& executor,
                 Arena& arena) {
  if (weight.rows != linear.outputs || weight.columns != linear.inputs || linear.kernel != &gemm<P, T>) {
    Linear<T> fresh{.outputs = weight.rows, .inputs = weight.columns, .kernel = gemm<P, T>};
    fresh.words = arena.allocate<T>(Panels<P>(fresh).size());
    linear = std::move(fresh);
  }
  Panels<P>::fill(linear, weight, bias, executor);
}

/// The same in scratch memory, for a caller that runs `gemm` itself.
template <PanelProduct P, class T>
Linear<T> pack_for_one_use(const Parameter<T>& weight, const Parameter<T>& bias, Executor& executor) {
  Linear<T> linear{.outputs = weight.rows, .inputs = weight.columns};
  const auto memory = std::make_shared<Scratch<T>>(Panels<P>(linear).size());
  linear.words = {memory, memory->data()};
  Panels<P>::fill(linear, weight, bias, executor);
  return linear;
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
