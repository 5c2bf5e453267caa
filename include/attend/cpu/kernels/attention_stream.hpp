// Attention for a few rows, as in a decode step, which is bound by reading K and V.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "attend/cpu/kernels/attention_rows.hpp"
#include "attend/cpu/kernels/tile.hpp"
#include "attend/runtime/scratch.hpp"
#include "attend/simd/finite_check.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Too few rows to fill the lanes, so channels lie along them, and K and V are read where they are. The keys
/// are cut into spans of a fixed length, which threads attend to separately and `merge` joins.
template <class T>
class StreamAttention {
  using Scalar = Wide<T>;
  using V = simd::Vec<Scalar>;
  static constexpr int tile_rows = 4;
  static constexpr int tile_vectors = simd::registers / 8;
  static constexpr Index span_keys = 1024;
  static constexpr Index value_keys = 32 / sizeof(T);  // whose values are added at a time

  /// Sends for rows some way ahead of those in use. Lines are asked for in order, and a few at each step of
  /// the arithmetic: in bursts or out of order, they arrive a third slower.
  struct ReadAhead {
    const T* row;
    Index stride, size, at = 0;

    ReadAhead(const T* in_use, Index row_stride, Index row_size)
        : row(in_use + 72 / Index{sizeof(T)} * row_stride), stride(row_stride), size(row_size) {}

    template <Index Values>
    ATTEND_INLINE void advance() {
      constexpr Index line = cache_line / Index{sizeof(T)};
      if (stride == size) {
        simd::prefetch(std::exchange(row, row + Values), Values);
        return;
      }
      for (Index i = 0; i < Values; i += line) {
        simd::prefetch(row + at);
        at += line;
        if (at >= size) at = 0, row += stride;
      }
    }
  };

 public:
  static constexpr Index most_rows = 12;

  explicit StreamAttention(const AttentionRows<T>& rows)
      : rows_(rows),
        padded_rows_(round_up(rows.size(), tile_rows)),
        channels_(round_up(rows.problem.v.shape(3), V::size)) {}

  Index spans() const { return ceil_div(rows_.end(rows_.size() - 1) - rows_.begin(0), span_keys); }

  /// A span's result is one row of these for each row: the weighted values, then the maximum and the total.
  Index result_stride() const { return channels_ + round_up(2, V::size); }
  Index result_size() const { return padded_rows_ * result_stride(); }

  /// Writes its part of `results`, where the spans' results lie end to end.
  void attend_span(Index span, Scalar* results) const {
    Scalar* result = results + span * result_size();
    const Index first = rows_.begin(0) + span * span_keys;
    const Index count = std::min(span_keys, rows_.end(rows_.size() - 1) - first);
    alignas(cache_line) std::array<Scalar, tile_rows * span_keys> scores;
    std::fill_n(result, result_size(), 0);
    for (Index row = 0; row < rows_.size(); row += tile_rows) {
      Scalar* sums = result + row * result_stride();
      score(row, first, count, scores.data());
      for (Index r = 0; r < std::min<Index>(tile_rows, rows_.size() - row); ++r) {
        softmax(row + r, first, count, scores.data() + r * span_keys, sums + r * result_stride() + channels_);
      }
      for (Index j = 0; j < count; j += value_keys) {
        add_values(first + j, std::min(value_keys, count - j), scores.data() + j, sums);
      }
    }
  }

  /// Joins the spans' results into the output. Returns whether all of it is finite.
  bool merge(const Scalar* results) const {
    const Index size = rows_.problem.v.shape(3);
    const Index spans = this->spans();
    Scratch<Scalar> factors(spans);
    simd::FiniteCheck<Scalar> check;
    for (Index row = 0; row < rows_.size(); ++row) {
      const auto result = [&](Index span) { return results + span * result_size() + row * result_stride(); };
      Scalar maximum = lowest_score<Scalar>;
      Scalar total = 0;
      for (Index s = 0; s < spans; ++s) maximum = std::max(maximum, result(s)[channels_]);
      for (Index s = 0; s < spans; ++s) {
        factors.data()[s] = std::exp(result(s)[channels_] - maximum);
        total = std::fma(factors.data()[s], result(s)[channels_ + 1], total);
      }
      for (Index c = 0; c < size; c += V::size) {
        V sum = V::zero();
        for (Index s = 0; s < spans; ++s)
          sum = multiply_add(V::load(result(s) + c), V::of(factors.data()[s]), sum);
        sum = total == 0 ? V::zero() : sum / V::of(total);
        sum.store(rows_.out(row) + c, size - c);
        check.add(sum);
      }
    }
    return check.all_finite();
  }

 private:
  /// The scaled scores of one tile of rows, as [tile_rows, span_keys].
  [[gnu::noinline]] void score(Index row, Index first, Index count, Scalar* scores) const {
    constexpr int tile_keys = std::min<int>(tile_vectors, V::size);
    const Index size = rows_.problem.k.shape(3);
    const Index stride = rows_.problem.k.stride(2);
    const V scale = V::of(static_cast<Scalar>(rows_.problem.scale()));
    const T* first_key = rows_.k(first);
    std::array<const T*, tile_rows> queries;
    for (Index r = 0; r < tile_rows; ++r) queries[r] = rows_.q(std::min(row + r, rows_.size() - 1));
    for (Index j = 0; j < count; j += V::size) {
      std::array<simd::Square<Scalar>, tile_rows> products;
      for (Index i = 0; i < V::size; i += tile_keys) {
        std::array<const T*, tile_keys> keys;
        ATTEND_UNROLL for (Index c = 0; c < tile_keys; ++c) {
          keys[c] = first_key + std::min(j + i + c, count - 1) * stride;
        }
        Tile<simd::DotFor<T>, tile_rows, tile_keys> tile;
        tile.clear();
        ReadAhead ahead(keys[0], stride, size);
        tile.accumulate_along(queries, keys, size, [&] {
          ahead.template advance<tile_keys * simd::DotFor<T>::depth * V::size>();
        });
        tile.each([&](V sum, Index r, Index c) { products[r][i + c / V::size] = sum; });
      }
      for (Index r = 0; r < tile_rows; ++r)
        (simd::row_sums<Scalar>(products[r]) * scale).store(scores + r * span_keys + j);
    }
  }

  /// Masks one row's scores and turns them into weights. `summary` receives their maximum and total.
  void softmax(Index row, Index first, Index count, Scalar* scores, Scalar* summary) const {
    alignas(cache_line) std::array<Scalar, span_keys> bias;
    const Index padded = round_up(count, V::size);
    rows_.read_mask(row, first, count, bias.data());
    std::fill_n(bias.begin(), std::clamp<Index>(rows_.begin(row) - first, 0, count), hidden<Scalar>);
    std::fill(bias.begin() + std::clamp<Index>(rows_.end(row) - first, 0, count), bias.begin() + padded,
              hidden<Scalar>);
    V maxima = V::of(lowest_score<Scalar>);
    for (Index j = 0; j < count; j += V::size) {
      const V masked = rows_.masked(rows_.capped(V::load(scores + j)), V::load(&bias[j]));
      maxima = max(maxima, masked);
      masked.store(scores + j);
    }
    const Scalar maximum = maxima.largest();
    V totals = V::zero();
    for (Index j = 0; j < count; j += V::size) {
      const V weights = simd::exp(V::load(scores + j) - V::of(maximum));
      totals = totals + weights;
      weights.store(scores + j);
    }
    summary[0] = maximum;
    summary[1] = totals.sum();
  }

  /// Adds the weighted values of a few keys, whose rows stay in cache while the tiles go across them.
  [[gnu::noinline]] void add_values(Index first, Index count, const Scalar* weights, Scalar* sums) const {
    const Index size = rows_.problem.v.shape(3);
    const Index stride = rows_.problem.v.stride(2);
    const Index sums_stride = result_stride();
    const T* values = rows_.v(first);
    ReadAhead ahead(values, stride, size);
    Index c = 0;
    while (size - c >= V::size) {
      with_constant<tile_vectors>((size - c) / V::size, [&](auto vectors) __attribute__((always_inline)) {
        Tile<simd::FloatDot<Scalar>, tile_rows, vectors> tile;
        tile.each([&](V& sum, Index r, Index column) { sum = V::load(sums + r * sums_stride + c + column); });
        tile.accumulate(weights, span_keys, 1, values + c, stride, count,
                        [&] { ahead.template advance<decltype(vectors)::value * V::size>(); });
        tile.each([&](V sum, Index r, Index column) { sum.store(sums + r * sums_stride + c + column); });
        c += vectors * V::size;
      });
    }
    for (Index r = 0; r < tile_rows && c < size; ++r) {
      V sum = V::load(sums + r * sums_stride + c);
      for (Index j = 0; j < count; ++j) {
        sum =
            multiply_add(V::of(weights[r * span_keys + j]), V::load(values + j * stride + c, size - c), sum);
      }
      sum.store(sums + r * sums_stride + c);
    }
  }

  AttentionRows<T> rows_;
  Index padded_rows_;
  Index channels_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
