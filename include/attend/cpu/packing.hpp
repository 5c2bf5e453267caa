// Turns both operands of a linear layer into the words that the micro-kernel reads.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "attend/core/executor.hpp"
#include "attend/core/parameter.hpp"
#include "attend/core/scratch.hpp"
#include "attend/cpu/tile.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// How one packed row enters a result: (sum - row's offset - column's offset) * row's scale * column's scale.
template <class T>
struct RowTerms {
  T scale = 1;
  T offset = 0;
};

/// The words of a packed row of `size` values, in whole steps.
template <class Dot>
constexpr Index packed_words(Index size) {
  return round_up(ceil_div(size, Dot::depth), Dot::tile_steps * words_per_step<Dot>);
}

/// The room that `pack_row` needs for them.
template <class Dot>
constexpr Index packed_stride(Index size) {
  using Scalar = typename Dot::Scalar;
  return padded_stride<Scalar>(
      round_up(packed_words<Dot>(size), words_per_step<Dot> * simd::Vec<Scalar>::size) + 1);
}

/// Winograd's step adds values of the two operands, so it is only as accurate as a plain sum when they are
/// about equally large. This scales a row to a norm near 1, exactly, and sums the row's own products.
template <class T>
RowTerms<T> balance_for_winograd(T* words, Index count, T norm_squared) {
  using V = simd::Vec<T>;
  if (!std::isnormal(norm_squared)) {  // the squares left the range: go by the largest value
    T largest = 0;
    for (Index i = 0; i < count; ++i) largest = std::max(largest, std::abs(words[i]));
    if (largest == 0)
      return {0, 0};  // exactly zero, where the other operand's terms would cancel only nearly
    const T unit = std::ldexp(T{1}, std::clamp(std::ilogb(largest), -120, 120));
    for (Index i = 0; i < count; ++i) words[i] /= unit;
    const RowTerms<T> terms = balance_for_winograd(words, count, T{1});
    return {terms.scale * unit, terms.offset};
  }
  const T scale = std::ldexp(T{1}, std::ilogb(norm_squared) / 2);
  const V inverse = V::of(1 / scale);
  std::array<V, 3> products{V::zero(), V::zero(), V::zero()};  // of all neighbours; every third is a pair
  words[count] = 0;
  for (Index i = 0; i < count; i += 3 * V::size) {
    ATTEND_UNROLL for (Index j = 0; j < 3; ++j) {
      T* at = words + i + j * V::size;
      const V scaled = V::load(at) * inverse;
      products[j] = multiply_add(scaled, V::load(at + 1), products[j]);
      scaled.store(at);
    }
  }
  std::array<T, 3 * V::size> lanes;
  for (Index j = 0; j < 3; ++j) products[j].store(lanes.data() + j * V::size);
  T offset = 0;
  for (Index i = 0; i < V::size; ++i) offset += lanes[3 * i];
  return {scale, offset / scale};
}

/// Packs one row of either operand into `words`, with zeros after its end.
template <class Dot, class T>
RowTerms<typename Dot::Scalar> pack_row(const T* values, Index size, typename Dot::Scalar* words) {
  using V = simd::Vec<typename Dot::Scalar>;
  constexpr Index step = words_per_step<Dot>;
  const Index count = round_up(packed_words<Dot>(size), step * V::size);
  std::array<V, step> squares;
  squares.fill(V::zero());
  for (Index i = 0; i < count; i += step * V::size) {
    ATTEND_UNROLL for (Index j = 0; j < step; ++j) {
      const Index first = std::min((i + j * V::size) * Dot::depth, size);
      const V packed = simd::load_words<Dot>(values + first, size - first);
      if constexpr (Dot::winograd) squares[j] = multiply_add(packed, packed, squares[j]);
      packed.store(words + i + j * V::size);
    }
  }
  if constexpr (Dot::winograd) {
    return balance_for_winograd(words, count, (squares[0] + squares[1] + squares[2]).sum());
  } else {
    return {};
  }
}

/// The input of a linear layer, packed row by row. A row's words depend on no other row.
template <class Dot>
class PackedRows {
 public:
  using Scalar = typename Dot::Scalar;

  template <class T>
  PackedRows(TensorView<const T, 2> x, Executor& executor)
      : stride_(packed_stride<Dot>(x.shape(1))), words_(x.shape(0) * stride_), terms_(x.shape(0)) {
    parallel_ranges(executor, x.shape(0), x.shape(1), [&](Index begin, Index end) {
      for (Index r = begin; r < end; ++r) {
        terms_.data()[r] = pack_row<Dot>(x.data() + r * x.stride(0), x.shape(1), words_.data() + r * stride_);
      }
    });
  }

  Index stride() const { return stride_; }
  const Scalar* words(Index row) const { return words_.data() + row * stride_; }
  const RowTerms<Scalar>* terms(Index row) const { return terms_.data() + row; }

 private:
  Index stride_;
  Scratch<Scalar> words_;
  Scratch<RowTerms<Scalar>> terms_;
};

/// The weights and bias of a linear layer, packed once into panels of [words, width] that lie end to end in
/// the order of their use. Immutable, and so safe to share between threads.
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

  /// `weight` is [outputs, inputs]. `bias` is one row; outputs past its end have none.
  PackedWeights(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias, Executor& executor)
      : outputs_(weight.rows), inputs_(weight.columns), words_(panels() * words() * width), terms_(panels()) {
    const Tensor<Scalar, 2> biases = bias.tensor();
    for (Index i = 0; i < biases.size(); ++i) terms_[i / width].bias[i % width] = biases.data()[i];
    parallel_ranges(executor, panels(), width * inputs_, [&](Index begin, Index end) {
      for (Index first = begin * width; first < end * width; first += V::size) pack_columns(weight, first);
    });
  }

  Index outputs() const { return outputs_; }
  Index inputs() const { return inputs_; }
  Index words() const { return packed_words<Dot>(inputs_); }
  Index panels() const { return ceil_div(outputs_, width); }
  const Scalar* panel(Index index) const { return words_.data() + index * words() * width; }
  const ColumnTerms& terms(Index panel) const { return terms_[panel]; }

 private:
  /// One vector's worth of outputs, from `first`.
  void pack_columns(const Parameter<Scalar>& weight, Index first) {
    const Index count = std::clamp<Index>(outputs_ - first, 0, V::size);
    const Index stride = packed_stride<Dot>(inputs_);
    Scratch<Scalar> values(V::size * inputs_);
    Scratch<Scalar> rows(V::size * stride);
    if (count > 0) weight.read(first, count, values.data());
    for (Index i = 0; i < count; ++i) {
      const auto terms = pack_row<Dot>(values.data() + i * inputs_, inputs_, rows.data() + i * stride);
      terms_[first / width].scale[first % width + i] = terms.scale;
      terms_[first / width].offset[first % width + i] = terms.offset;
    }
    const Index words = this->words();
    Scalar* to = words_.data() + first / width * words * width + first % width;
    transpose_matrix<Scalar>(
        V::size, words,
        [&](Index r, Index w) { return r < count ? V::load(rows.data() + r * stride + w) : V::zero(); },
        [&](Index w, Index, V column) {
          if (w < words) column.store(to + w * width);
        });
  }

  Index outputs_ = 0;
  Index inputs_ = 0;
  AlignedBuffer<Scalar> words_;
  std::vector<ColumnTerms> terms_;
};

}  // namespace attend::inline ATTEND_ISA::cpu
