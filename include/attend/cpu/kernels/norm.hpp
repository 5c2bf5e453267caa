#pragma once

#include <cmath>

#include "attend/cpu/kernels/sum.hpp"
#include "attend/cpu/rows.hpp"
#include "attend/cpu/table.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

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

template <class T>
void normalize(Rows<T> y, Rows<const T> x, const NormTerms<Wide<T>>& terms) {
  using V = simd::Vec<Wide<T>>;
  const auto normalize_row = [terms, width = x.shape(1)](T* to, const T* from) {
    const RowMoments<Wide<T>> moments(from, width, terms);
    for (Index i = 0; i < width; i += V::size) {
      const V gain = terms.gain ? V::load(terms.gain + i, width - i) : V::of(1);
      const V bias = terms.bias ? V::load(terms.bias + i, width - i) : V::zero();
      multiply_add(moments.normalized(V::load(from + i, width - i)), gain, bias).store(to + i, width - i);
    }
  };
  walk_rows(normalize_row, y, x);
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
