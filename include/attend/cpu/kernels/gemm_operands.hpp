// The two operands of a linear layer, packed for the micro-kernel.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "attend/backend/parameter.hpp"
#include "attend/cpu/kernels/balance.hpp"
#include "attend/cpu/kernels/quantize.hpp"
#include "attend/runtime/arena.hpp"
#include "attend/runtime/executor.hpp"
#include "attend/runtime/scratch.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// `pack_words` for either operand, and at most as many rows as a vector has lanes. Row r enters a product
/// as (sum - offsets[r] - the other operand's offset) * scales[r] * the other operand's scale.
template <class Dot, Operand Side, class Row, class Scalar>
void pack_rows(Index count, Row row, Index size, Scalar* words, Scalar* scales, Scalar* offsets) {
  if constexpr (Dot::quantizes) {
    quantize_rows<Dot, Side>(count, row, size, words, scales, offsets);
  } else if constexpr (Dot::winograd) {
    balance_rows<Dot>(count, row, size, words, scales, offsets);
  } else {
    pack_words<Dot>(count, row, size, words, packed_words<Dot>(size), packed_stride<Dot>(size));
    std::fill_n(scales, count, 1);
    std::fill_n(offsets, count, 0);
  }
}

/// Packed rows, at most as many as a vector has lanes, become columns of a panel [length, width].
template <class Scalar>
[[gnu::noinline]] void transpose_words(const Scalar* rows, Index count, Index stride, Index length,
                                       Scalar* panel, Index width) {
  pack_columns<simd::FloatDot<Scalar>>(
      count, [&](Index r) { return rows + r * stride; }, length, panel, length, width);
}

/// The input of a linear layer, packed row by row. A row's words depend on no other row.
template <class Dot>
class PackedRows {
 public:
  using Scalar = typename Dot::Scalar;

  template <class T>
  PackedRows(TensorView<const T, 2> x, Executor& executor)
      : rows_(x.shape(0)), stride_(packed_stride<Dot>(x.shape(1))), memory_(rows_ * (stride_ + 2)) {
    const Index size = x.shape(1);
    parallel_ranges(executor, rows_, size, [&](Index first, Index end) {
      for (constexpr Index group = simd::Vec<Scalar>::size; first < end; first += group) {
        const auto row = [&](Index r) { return x.data() + (first + r) * x.stride(0); };
        pack_rows<Dot, Operand::rows>(std::min(group, end - first), row, size, words(first), scales(first),
                                      offsets(first));
      }
    });
  }

  Index stride() const { return stride_; }
  Scalar* words(Index row) { return memory_.data() + row * stride_; }
  Scalar* scales(Index row) { return words(rows_) + row; }
  Scalar* offsets(Index row) { return scales(rows_) + row; }

 private:
  Index rows_;
  Index stride_;
  Scratch<Scalar> memory_;
};

/// The weights and bias of a linear layer, packed once into panels of [words, width] that lie end to end in
/// the order of their use. Threads may share it, as long as none calls `pack`.
template <class Dot>
class PackedWeights {
 public:
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  static constexpr Index width = Dot::tile_vectors * V::size;

  struct ColumnTerms {
    std::array<Scalar, width> scale{}, offset{}, bias{};
  };

  PackedWeights() = default;

  /// `weight` is [outputs, inputs]. `bias` holds a value for each of the leading outputs, and may be absent.
  /// Without an arena to share with the rest of a model, it gets a block of its own.
  PackedWeights(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias, Executor& executor,
                Arena* arena = nullptr) {
    pack(weight, bias, executor, arena);
  }

  /// For one use, in scratch memory.
  static PackedWeights for_one_use(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias,
                                   Executor& executor) {
    PackedWeights packed;
    packed.outputs_ = weight.rows;
    packed.inputs_ = weight.columns;
    const auto memory = std::make_shared<Scratch<Scalar>>(packed.size());
    packed.words_ = {memory, memory->data()};
    packed.pack(weight, bias, executor);
    return packed;
  }

  /// Takes new values. If the shape is the same, it writes over its memory, which copies of it share.
  void pack(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias, Executor& executor,
            Arena* arena = nullptr) {
    if (weight.rows != outputs_ || weight.columns != inputs_) {
      outputs_ = weight.rows;
      inputs_ = weight.columns;
      words_ = arena ? arena->allocate<Scalar>(size()) : Arena().allocate<Scalar>(size());
    }
    terms_.assign(panels(), {});
    const Tensor<Scalar, 2> biases = bias.tensor();
    for (Index i = 0; i < biases.size(); ++i) terms_[i / width].bias[i % width] = biases.data()[i];
    parallel_ranges(executor, panels(), width * inputs_, [&](Index begin, Index end) {
      for (Index first = begin * width; first < end * width; first += V::size) pack_outputs(weight, first);
    });
  }

  Index outputs() const { return outputs_; }
  Index inputs() const { return inputs_; }
  Index words() const { return packed_words<Dot>(inputs_); }
  Index panels() const { return ceil_div(outputs_, width); }
  Index size() const { return panels() * words() * width; }
  const Scalar* panel(Index index) const { return words_.get() + index * words() * width; }
  const ColumnTerms& terms(Index panel) const { return terms_[panel]; }

 private:
  /// One vector's worth of outputs, from `first`.
  void pack_outputs(const Parameter<Scalar>& weight, Index first) {
    const Index count = std::clamp<Index>(outputs_ - first, 0, V::size);
    const Index panel = first / width, column = first % width;
    Scratch<Scalar> values(V::size * inputs_);
    const Index stride = packed_stride<Dot>(inputs_);
    Scratch<Scalar> rows(V::size * stride);
    if (count > 0) weight.read(first, count, values.data());
    pack_rows<Dot, Operand::weights>(
        count, [&](Index r) { return values.data() + r * inputs_; }, inputs_, rows.data(),
        &terms_[panel].scale[column], &terms_[panel].offset[column]);
    transpose_words(rows.data(), count, stride, words(), words_.get() + panel * words() * width + column,
                    width);
  }

  Index outputs_ = 0;
  Index inputs_ = 0;
  std::shared_ptr<Scalar> words_;
  std::vector<ColumnTerms> terms_;
};

}  // namespace attend::inline ATTEND_ISA::cpu
