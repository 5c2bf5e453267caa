#pragma once

#include <cmath>

#include "attend/core/executor.hpp"
#include "attend/core/view.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu {

template <class T>
struct NormTerms {
  const T* gain = nullptr;  ///< [width], or null for ones
  const T* bias = nullptr;  ///< [width], or null for zeros
  T epsilon = 0;
  bool centered = true;  ///< LayerNorm subtracts the mean, and RMSNorm does not
};

/// The sum of `term(x[i])`, with four vectors in flight.
template <class T, class Term>
ATTEND_INLINE Wide<T> sum_row(const T* x, Index size, const Term& term) {
  using V = simd::Vec<Wide<T>>;
  std::array<V, 4> sums{V::zero(), V::zero(), V::zero(), V::zero()};
  Index i = 0;
  for (; i + 4 * V::size <= size; i += 4 * V::size) {
    ATTEND_UNROLL for (Index j = 0; j < 4; ++j) sums[j] = sums[j] + term(V::load(x + i + j * V::size));
  }
  for (; i + V::size <= size; i += V::size) sums[0] = sums[0] + term(V::load(x + i));
  if (i < size) {
    std::array<Wide<T>, V::size> tail;
    term(V::load(x + i, size - i)).store(tail.data());
    sums[1] = sums[1] + V::load(tail.data(), size - i);
  }
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum();
}

/// Normalizes each contiguous row of x into y, which may be x. The variance takes a pass of its own, since
/// one from the sum of squares cancels when the mean is large.
template <class T>
void normalize(TensorView<const T, 2> x, const NormTerms<Wide<T>>& terms, TensorView<T, 2> y,
               Executor& executor) {
  using Scalar = Wide<T>;
  using V = simd::Vec<Scalar>;
  const Index width = x.shape(1);
  const auto size = static_cast<Scalar>(width);
  parallel_ranges(executor, x.shape(0), width, [&, terms](Index begin, Index end) {
    for (Index r = begin; r < end; ++r) {
      const T* from = x.data() + r * x.stride(0);
      T* to = y.data() + r * y.stride(0);
      const V mean = V::of(terms.centered ? sum_row(from, width, [](V v) { return v; }) / size : 0);
      const Scalar variance = sum_row(from, width, [&](V v) { return (v - mean) * (v - mean); }) / size;
      const V scale = V::of(1 / std::sqrt(variance + terms.epsilon));
      for (Index i = 0; i < width; i += V::size) {
        const V gain = terms.gain ? V::load(terms.gain + i, width - i) : V::of(1);
        const V bias = terms.bias ? V::load(terms.bias + i, width - i) : V::zero();
        multiply_add((V::load(from + i, width - i) - mean) * scale, gain, bias).store(to + i, width - i);
      }
    }
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu
