#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "attend/cpu/rows.hpp"
#include "attend/runtime/scratch.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu {

// The running maximum starts at the lowest finite value and the total at the least normal one, so values that
// are all -infinity give zeros. Any other total is at least 1, which absorbs that start.

/// Softmax along each contiguous row of x into y, which may be x.
template <class T, int Rank>
void softmax_rows(TensorView<const T, Rank> x, TensorView<T, Rank> y, Executor& executor) {
  using Scalar = Wide<T>;
  using Limits = std::numeric_limits<Scalar>;
  using V = simd::Vec<Scalar>;
  const auto softmax_block = [](TensorView<T, 2> to, TensorView<const T, 2> from) {
    const Index width = from.shape(1);
    const Index whole = width / V::size * V::size;
    Scratch<Scalar> scratch(width + V::size);
    Scalar* row = scratch.data();
    for (Index r = 0; r < from.shape(0); ++r) {
      const T* values = &from(r, 0);
      T* results = &to(r, 0);
      V::of(-Limits::infinity()).store(row + whole);
      for (Index i = whole; i < width; ++i) row[i] = static_cast<Scalar>(values[i]);
      const V tail = V::load(row + whole);
      V peak = max(V::of(Limits::lowest()), tail);
      for (Index i = 0; i < whole; i += V::size) peak = max(peak, V::load(values + i));
      peak = V::of(peak.largest());
      V total = simd::exp(tail - peak);
      total.store(row + whole);
      for (Index i = 0; i < whole; i += V::size) {
        const V weight = simd::exp(V::load(values + i) - peak);
        weight.store(row + i);
        total = total + weight;
      }
      const V scale = V::of(1 / (total.sum() + Limits::min()));
      for (Index i = 0; i < width; i += V::size) (V::load(row + i) * scale).store(results + i, width - i);
    }
  };
  for_each_block(executor, softmax_block, y, x);
}

/// Softmax along the axis before the contiguous rows, for a strip of columns at a time.
template <class T, int Rank>
void softmax_columns(TensorView<const T, Rank> x, TensorView<T, Rank> y, Executor& executor) {
  using Limits = std::numeric_limits<Wide<T>>;
  using V = simd::Vec<Wide<T>>;
  constexpr Index vectors = 16;
  constexpr Index strip = vectors * V::size;
  const Index rows = x.shape(-2);
  const Index width = x.shape(-1);
  const Index strips = ceil_div(width, strip);
  parallel_ranges(
      executor, outer_size<2>(x) * strips, rows * std::min(width, strip), [&](Index task, Index end) {
        for (; task < end; ++task) {
          const auto from = inner_view<2>(x, task / strips);
          const auto to = inner_view<2>(y, task / strips);
          const Index first = task % strips * strip;
          const Index count = std::min(strip, width - first);
          const auto each_vector = [&](const auto& f) {
            for (Index r = 0; r < rows; ++r) {
              for (Index c = 0; c < count; c += V::size) {
                f(c / V::size, V::load(&from(r, first + c), count - c), &to(r, first + c), count - c);
              }
            }
          };
          std::array<V, vectors> peak;
          std::array<V, vectors> total;
          peak.fill(V::of(Limits::lowest()));
          total.fill(V::of(Limits::min()));
          each_vector([&](Index v, V value, T*, Index) { peak[v] = max(peak[v], value); });
          each_vector([&](Index v, V value, T*, Index) { total[v] = total[v] + simd::exp(value - peak[v]); });
          each_vector([&](Index v, V value, T* result, Index left) {
            (simd::exp(value - peak[v]) / total[v]).store(result, left);
          });
        }
      });
}

}  // namespace attend::inline ATTEND_ISA::cpu
