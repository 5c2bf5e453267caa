// Where the two packed operands of a linear layer lie.
#pragma once

#include <algorithm>
#include <memory>

#include "attend/cpu/kernels/panel_product.hpp"
#include "attend/cpu/rows.hpp"
#include "attend/runtime/scratch.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

template <class Scalar, class T>
void scale_columns(Rows<Scalar> y, Rows<const T> x, const Scalar* factors) {
  using V = simd::Vec<Scalar>;
  const auto scale = [size = x.shape(1), factors](Scalar* to, const T* from) {
    for (Index i = 0; i < size; i += V::size)
      (V::load(from + i, size - i) * V::load(factors + i, size - i)).store(to + i, size - i);
  };
  walk_rows(scale, y, x);
}

/// The input of a linear layer, in scratch memory.
template <PanelProduct P>
class PackedRows {
  using Scalar = typename P::Scalar;
  static constexpr Index together = P::blocks.rows_together;

 public:
  template <class T>
  PackedRows(Rows<const T> x, std::span<const Scalar> factors, Executor& executor)
      : rows_(round_up(x.shape(0), together)),
        stride_(P::stride(x.shape(1))),
        memory_(rows_ * (stride_ + 2)) {
    const RowTerms<Scalar> all{memory_.data() + rows_ * stride_, memory_.data() + rows_ * (stride_ + 1)};
    parallel_ranges(executor, rows_ / together, together * x.shape(1), [&](Index begin, Index end) {
      const Index first = begin * together, last = std::min(end * together, x.shape(0));
      const auto pack = [&](Index row, auto rows) {
        P::pack_rows(memory_.data() + row * stride_, all.from(row), rows);
      };
      if (factors.empty()) return pack(first, x.slice(0, first, last - first));
      // A few rows at a time stay in the first-level cache.
      const Index inputs = x.shape(1), few = round_up(ceil_div(4096, inputs), together);
      Scratch<Scalar> memory(few * inputs);
      for (Index row = first; row < last; row += few) {
        const Rows<Scalar> scaled(memory.data(), {std::min(few, last - row), inputs});
        scale_columns(scaled, x.slice(0, row, scaled.shape(0)), factors.data());
        pack(row, const_view(scaled));
      }
    });
  }

  Index stride() const { return stride_; }
  const Scalar* words(Index row, Index word) const {
    return memory_.data() + row * stride_ + word * together;
  }
  RowTerms<const Scalar> terms(Index row) const {
    return {words(rows_, 0) + row, words(rows_, 0) + rows_ + row};
  }

 private:
  Index rows_;
  Index stride_;
  Scratch<Scalar> memory_;
};

/// The panels of a `Linear` lie end to end, in the order of their use. Its terms are [panels, 3, width]: for
/// each panel the scales, the offsets and the biases.
template <PanelProduct P>
class Panels {
  using Scalar = typename P::Scalar;
  static constexpr Index width = P::blocks.width;

 public:
  explicit Panels(const Linear<Scalar>& linear)
      : linear_(linear), words_(P::words(linear.inputs)), count_(ceil_div(linear.outputs, width)) {}

  Index outputs() const { return linear_.outputs; }
  Index words() const { return words_; }
  Index count() const { return count_; }
  Index size() const { return count_ * words_ * width; }

  const Scalar* words(Index panel, Index word) const {
    return linear_.words.get() + (panel * words_ + word) * width;
  }
  RowTerms<const Scalar> terms(Index panel) const { return {bias(panel) - 2 * width, bias(panel) - width}; }
  const Scalar* bias(Index panel) const { return &linear_.terms[(3 * panel + 2) * width]; }

  /// For a layer that has its shape, and room for its words.
  static void fill(Linear<Scalar>& linear, const Parameter<Scalar>& weight, const Parameter<Scalar>& bias,
                   Executor& executor) {
    const Panels panels(linear);
    linear.terms.assign(3 * panels.count() * width, 0);
    const Tensor<Scalar, 2> biases = bias.tensor();
    for (Index i = 0; i < biases.size(); ++i)
      linear.terms[(3 * (i / width) + 2) * width + i % width] = biases.data()[i];
    // A read of a file costs a system call, so small panels are read together, in pieces that stay in cache.
    const Index inputs = linear.inputs;
    const Index together = std::max<Index>(32768 / std::max<Index>(width * inputs, 1), 1);
    parallel_ranges(
        executor, ceil_div(panels.count(), together), together * width * inputs, [&](Index piece, Index end) {
          Scratch<Scalar> memory(together * width * inputs);
          for (; piece < end; ++piece) {
            const Index first = piece * together * width,
                        count = std::min(together * width, linear.outputs - first);
            weight.read(first, count, memory.data());
            for (Index at = 0; at < count; at += width) {
              Scalar* terms = &linear.terms[3 * (first + at)];
              P::pack_panel(
                  linear.words.get() + (first + at) * panels.words(), {terms, terms + width},
                  Rows<const Scalar>(memory.data() + at * inputs, {std::min(width, count - at), inputs}));
            }
          }
        });
  }

 private:
  const Linear<Scalar>& linear_;
  Index words_, count_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
