// Turns both operands of a linear layer into the words that the micro-kernel reads.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "attend/core/arena.hpp"
#include "attend/core/executor.hpp"
#include "attend/core/parameter.hpp"
#include "attend/core/scratch.hpp"
#include "attend/cpu/sum.hpp"
#include "attend/cpu/tile.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// The words of a packed row of `size` values, in whole steps.
template <class Dot>
constexpr Index packed_words(Index size) {
  return round_up(ceil_div(size, Dot::depth), Dot::tile_steps * words_per_step<Dot>);
}

/// The room that `pack_rows` needs for each.
template <class Dot>
constexpr Index packed_stride(Index size) {
  using Scalar = typename Dot::Scalar;
  return padded_stride<Scalar>(round_up(packed_words<Dot>(size), simd::Vec<Scalar>::size));
}

/// For each of `count` rows, a power of two near its norm. That of a zero row is zero.
template <class T, class Row>
ATTEND_INLINE simd::Vec<T> row_scales(Index count, const Row& row, Index size) {
  using V = simd::Vec<T>;
  simd::Square<T> squares;
  for (Index r = 0; r < V::size; ++r) {
    squares[r] = r < count
                     ? sum_lanes(row(r), size, [](V value, V sum) { return multiply_add(value, value, sum); })
                     : V::of(1);
  }
  const V scales = sqrt(simd::row_sums<T>(squares)).power_of_two();
  const V usual =
      if_less(V::of(0x1p-50), scales, if_less(scales, V::of(0x1p50), V::of(1), V::zero()), V::zero());
  if (usual.sum() == V::size) [[likely]]
    return scales;
  return scales.map([&, r = Index{-1}](T scale) mutable {
    if (++r >= count || (scale > 0x1p-50 && scale < 0x1p50)) return scale;
    T largest = 0;  // the squares left the range
    for (Index i = 0; i < size; ++i) largest = std::max(largest, std::abs(static_cast<T>(row(r)[i])));
    return largest == 0 ? 0 : std::ldexp(T{1}, std::clamp(std::ilogb(largest), -120, 120));
  });
}

/// Stores `values * factor`, and returns the products of its Winograd pairs, to be added up.
template <class T, class Scalar>
ATTEND_INLINE simd::Vec<Scalar> scale_row(const T* values, Index size, Scalar factor, Scalar* words,
                                          Index length) {
  using V = simd::Vec<Scalar>;
  alignas(cache_line) static constexpr auto ends_pair = [] {
    std::array<Scalar, 3 * V::size> lanes{};
    for (Index i = 1; i < 3 * V::size; i += 3) lanes[i] = 1;
    return lanes;
  }();
  V products = V::zero();
  V previous = V::zero();
  Index phase = 0;
  const auto scale = [&](V loaded, Index i) __attribute__((always_inline)) {
    const V scaled = loaded * V::of(factor);
    scaled.store(words + i);
    products = multiply_add(scaled * V::load(&ends_pair[phase]), scaled.shifted_up(previous), products);
    previous = scaled;
    phase = phase == 2 * V::size ? 0 : phase + V::size;
  };
  Index i = 0;
  for (; i + V::size <= size; i += V::size) scale(V::load(values + i), i);
  if (i < size) scale(V::load(values + i, size - i), i), i += V::size;
  for (; i < length; i += V::size) V::zero().store(words + i);
  return products;
}

/// Row r is `size` values at `row(r)`. It becomes `length` words, rounded up to whole vectors, at
/// `words + r * stride`.
template <class Dot, class Row, class Scalar>
void pack_words(Index count, Row row, Index size, Scalar* words, Index length, Index stride) {
  for (Index r = 0; r < count; ++r) {
    const auto* values = row(r);
    for (Index w = 0; w < length; w += simd::Vec<Scalar>::size) {
      simd::load_words<Dot>(values + w * Dot::depth, size - w * Dot::depth).store(words + r * stride + w);
    }
  }
}

/// The same for at most as many rows as a vector has lanes, which become columns of a panel [length, width].
template <class Dot, class Row, class Scalar>
void pack_columns(Index count, Row row, Index size, Scalar* panel, Index length, Index width) {
  using V = simd::Vec<Scalar>;
  transpose_matrix<Scalar>(
      V::size, length,
      [&](Index r, Index w) {
        return r < count ? simd::load_words<Dot>(row(r) + w * Dot::depth, size - w * Dot::depth) : V::zero();
      },
      [&](Index w, Index, V column) {
        if (w < length) column.store(panel + w * width);
      });
}

/// `pack_words` for either operand of a linear layer, and at most as many rows as a vector has lanes. Row r
/// enters a product as (sum - offsets[r] - the other operand's offset) * scales[r] * the other operand's
/// scale.
///
/// Winograd's step adds values of the two operands, so it is only as accurate as a plain sum when they are
/// about equally large. For it, a row is scaled exactly to a norm near 1. Its offset is its own products.
template <class Dot, class Row, class Scalar>
void pack_rows(Index count, Row row, Index size, Scalar* words, Scalar* scales, Scalar* offsets) {
  using V = simd::Vec<Scalar>;
  const Index length = packed_words<Dot>(size), stride = packed_stride<Dot>(size);
  if constexpr (Dot::winograd) {
    const V norms = row_scales<Scalar>(count, row, size);
    std::array<Scalar, V::size> factors;
    if_less(V::zero(), norms, V::of(1) / norms, norms).store(factors.data());
    norms.store(scales, count);
    simd::Square<Scalar> products;
    for (Index r = 0; r < V::size; ++r) {
      products[r] = r < count ? scale_row(row(r), size, factors[r], words + r * stride, length) : V::zero();
    }
    simd::row_sums<Scalar>(products).store(offsets, count);
  } else {
    pack_words<Dot>(count, row, size, words, length, stride);
    V::of(1).store(scales, count);
    V::zero().store(offsets, count);
  }
}

/// Packs an operand that is summed over its `count` rows: row w of `words` holds the rows from w * depth, and
/// zeros up to a whole vector. The last row is repeated to fill a word.
template <class Dot, class Row, class Scalar>
void pack_across_rows(Index count, Row row, Index size, Scalar* words, Index stride) {
  using V = simd::Vec<Scalar>;
  for (Index r = 0; r < count; r += Dot::depth, words += stride) {
    std::array<decltype(row(0)), Dot::depth> from;
    for (Index i = 0; i < Dot::depth; ++i) from[i] = row(std::min(r + i, count - 1));
    for (Index c = 0; c < size; c += V::size) {
      std::array<V, Dot::depth> values;
      for (Index i = 0; i < Dot::depth; ++i) values[i] = V::load(from[i] + c, size - c);
      Dot::pack_across(values).store(words + c);
    }
  }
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
        pack_rows<Dot>(std::min(group, end - first), row, size, words(first), scales(first), offsets(first));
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
    pack_rows<Dot>(
        count, [&](Index r) { return values.data() + r * inputs_; }, inputs_, rows.data(),
        &terms_[panel].scale[column], &terms_[panel].offset[column]);
    pack_columns<simd::FloatDot<Scalar>>(
        count, [&](Index r) { return rows.data() + r * stride; }, words(),
        words_.get() + panel * words() * width + column, words(), width);
  }

  Index outputs_ = 0;
  Index inputs_ = 0;
  std::shared_ptr<Scalar> words_;
  std::vector<ColumnTerms> terms_;
};

}  // namespace attend::inline ATTEND_ISA::cpu
