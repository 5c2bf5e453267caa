#pragma once

#include <cmath>

#include "attend/core/executor.hpp"
#include "attend/core/view.hpp"
#include "attend/cpu/sum.hpp"

namespace attend::inline ATTEND_ISA::cpu {

template <class T>
struct NormTerms {
  const T* gain = nullptr;  ///< [width], or null for ones
  const T* bias = nullptr;  ///< [width], or null for zeros
  T epsilon = 0;
  bool centered = true;  ///< LayerNorm subtracts the mean, and RMSNorm does not
};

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
      const V mean =
          V::of(terms.centered ? sum_lanes(from, width, [](V v, V sum) { return sum + v; }).sum() / size : 0);
      const auto add_square = [&](V v, V sum) { return multiply_add(v - mean, v - mean, sum); };
      const Scalar variance = sum_lanes(from, width, add_square).sum() / size;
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
