// Winograd's step adds values of the two operands, so in floating point it is only as accurate as a plain
// sum when they are about equally large. For it, a row is scaled exactly to a norm near 1.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "attend/cpu/kernels/packing.hpp"
#include "attend/cpu/kernels/sum.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// For each of `count` rows, a power of two near its norm. That of a zero row is zero.
template <class T, class Row>
ATTEND_INLINE simd::Vec<T> row_scales(Index count, const Row& row, Index size) {
  using V = simd::Vec<T>;
  simd::Square<T> squares;
  for (Index r = 0; r < V::size; ++r) {
    squares[r] = r < count ? sum_lanes(
                                 row(r), size, [](V value, V sum) { return multiply_add(value, value, sum); })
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

/// Packs at most as many rows as a vector has lanes. A row's offset is its own products.
template <class Dot, class Row, class Scalar>
void balance_rows(Index count, Row row, Index size, Scalar* words, Scalar* scales, Scalar* offsets) {
  using V = simd::Vec<Scalar>;
  const Index length = packed_words<Dot>(size), stride = packed_stride<Dot>(size);
  const V norms = row_scales<Scalar>(count, row, size);
  std::array<Scalar, V::size> factors;
  if_less(V::zero(), norms, V::of(1) / norms, norms).store(factors.data());
  norms.store(scales, count);
  simd::Square<Scalar> products;
  for (Index r = 0; r < V::size; ++r) {
    products[r] = r < count ? scale_row(row(r), size, factors[r], words + r * stride, length) : V::zero();
  }
  simd::row_sums<Scalar>(products).store(offsets, count);
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
