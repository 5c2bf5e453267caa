#pragma once

#include <cmath>

#include "attend/core/view.hpp"
#include "attend/cpu/sum.hpp"
#include "attend/runtime/executor.hpp"

namespace attend::inline ATTEND_ISA::cpu {

template <class T>
struct NormTerms {
  const T* gain = nullptr;  ///< [width], or null for ones
  const T* bias = nullptr;  ///< [width], or null for zeros
  T epsilon = 0;
  bool centered = true;  ///< LayerNorm subtracts the mean, and RMSNorm does not
};

/// The variance takes a pass of its own, since one from the sum of squares cancels when the mean is large.
template <class Scalar>
struct RowMoments {
  using V = simd::Vec<Scalar>;
  V mean, scale;

  template <class T>
  ATTEND_INLINE RowMoments(const T* row, Index width, const NormTerms<Scalar>& terms) {
    const auto average = [&](const auto& add) {
      return sum_lanes(row, width, add).sum() / static_cast<Scalar>(width);
    };
    const V center = mean = V::of(terms.centered ? average([](V v, V sum) { return sum + v; }) : 0);
    const Scalar variance =
        average([center](V v, V sum) { return multiply_add(v - center, v - center, sum); });
    scale = V::of(1 / std::sqrt(variance + terms.epsilon));
  }

  ATTEND_INLINE V normalized(V x) const { return (x - mean) * scale; }
};

/// Normalizes each contiguous row of x into y, which may be x.
template <class T>
void normalize(TensorView<const T, 2> x, const NormTerms<Wide<T>>& terms, TensorView<T, 2> y,
               Executor& executor) {
  using Scalar = Wide<T>;
  using V = simd::Vec<Scalar>;
  const Index width = x.shape(1);
  parallel_ranges(executor, x.shape(0), width, [&, terms](Index begin, Index end) {
    for (Index r = begin; r < end; ++r) {
      const T* from = x.data() + r * x.stride(0);
      T* to = y.data() + r * y.stride(0);
      const RowMoments<Scalar> moments(from, width, terms);
      for (Index i = 0; i < width; i += V::size) {
        const V gain = terms.gain ? V::load(terms.gain + i, width - i) : V::of(1);
        const V bias = terms.bias ? V::load(terms.bias + i, width - i) : V::zero();
        multiply_add(moments.normalized(V::load(from + i, width - i)), gain, bias).store(to + i, width - i);
      }
    }
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu
