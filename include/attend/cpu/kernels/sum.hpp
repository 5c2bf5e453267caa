#pragma once

#include <array>

#include "attend/simd/finite_check.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Folds `size` values into one vector by `sum = add(values, sum)`, with four sums in flight.
template <class T, class Add>
ATTEND_INLINE simd::Vec<Wide<T>> sum_lanes(const T* x, Index size, const Add& add) {
  using V = simd::Vec<Wide<T>>;
  std::array<V, 4> sums{V::zero(), V::zero(), V::zero(), V::zero()};
  Index i = 0;
  for (; i + 4 * V::size <= size; i += 4 * V::size) {
    ATTEND_UNROLL for (Index j = 0; j < 4; ++j) sums[j] = add(V::load(x + i + j * V::size), sums[j]);
  }
  for (; i + V::size <= size; i += V::size) sums[0] = add(V::load(x + i), sums[0]);
  if (i < size) {
    const V count = V::of(static_cast<Wide<T>>(size - i));
    sums[1] = if_less(V::lane_indices(), count, add(V::load(x + i, size - i), sums[1]), sums[1]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
Wide<T> dot(const T* a, const T* b, Index size) {
  using V = simd::Vec<Wide<T>>;
  V sum = V::zero();
  for (Index i = 0; i < size; i += V::size)
    sum = multiply_add(V::load(a + i, size - i), V::load(b + i, size - i), sum);
  return sum.sum();
}

template <class T>
T sum_of_squares(const T* x, Index size) {
  using V = simd::Vec<T>;
  return sum_lanes(x, size, [](V value, V sum) { return multiply_add(value, value, sum); }).sum();
}

template <class T>
bool all_finite(const T* x, Index size) {
  using V = simd::Vec<Wide<T>>;
  simd::FiniteCheck<Wide<T>> check;
  for (Index i = 0; i < size; i += V::size) check.add(V::load(x + i, size - i));
  return check.all_finite();
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
