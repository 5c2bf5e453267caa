#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "attend/cpu/table.hpp"
#include "attend/runtime/scratch.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

// The running maximum starts at the lowest finite value and the total at the least normal one, so values that
// are all -infinity give zeros. Any other total is at least 1, which absorbs that start.

template <class T>
void softmax(Rows<T> to, Rows<const T> from) {
  using Scalar = Wide<T>;
  using Limits = std::numeric_limits<Scalar>;
  using V = simd::Vec<Scalar>;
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
}

/// A strip of columns at a time.
template <class T>
void softmax_of_columns(Rows<T> to, Rows<const T> from) {
  using Limits = std::numeric_limits<Wide<T>>;
  using V = simd::Vec<Wide<T>>;
  constexpr Index vectors = 16;
  constexpr Index strip = vectors * V::size;
  const Index rows = from.shape(0), width = from.shape(1);
  for (Index first = 0; first < width; first += strip) {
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
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
