#pragma once

#include <algorithm>

#include "attend/cpu/kernels/norm.hpp"
#include "attend/runtime/scratch.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// For y = normalize(x): turns `gradient` from y's into x's, and adds to `gain_gradient` and `bias_gradient`
/// [width] unless they are null. Rows are summed in fixed groups, so the threads do not change the result.
template <class T>
void normalize_backward(Rows<T> gradient, T* gain_gradient, T* bias_gradient, Rows<const T> x,
                        const NormTerms<T>& terms, Executor& executor) {
  using V = simd::Vec<T>;
  constexpr Index group = 32;
  const Index rows = x.shape(0), width = x.shape(1), padded = round_up(width, V::size);
  const Index groups = ceil_div(rows, group);
  Scratch<T> sums(groups * 2 * padded);
  executor.parallel_for(groups, [&, terms](Index index) {
    T* gains = sums.data() + index * 2 * padded;
    T* biases = gains + padded;
    std::fill_n(gains, 2 * padded, 0);
    for (Index r = index * group; r < std::min(rows, (index + 1) * group); ++r) {
      const T* from = &x(r, 0);
      T* d = &gradient(r, 0);
      const RowMoments<T> moments(from, width, terms);
      V total = V::zero();
      V along = V::zero();  // the normalized row
      for (Index i = 0; i < width; i += V::size) {
        const V unit = moments.normalized(V::load(from + i, width - i));
        const V dy = V::load(d + i, width - i);
        const V scaled = dy * V::load(terms.gain + i, width - i);
        multiply_add(dy, unit, V::load(gains + i)).store(gains + i);
        (dy + V::load(biases + i)).store(biases + i);
        total = total + scaled;
        along = multiply_add(scaled, unit, along);
      }
      total = V::of(terms.centered ? total.sum() / static_cast<T>(width) : 0);
      along = V::of(along.sum() / static_cast<T>(width));
      for (Index i = 0; i < width; i += V::size) {
        const V scaled = V::load(d + i, width - i) * V::load(terms.gain + i, width - i);
        ((scaled - total - moments.normalized(V::load(from + i, width - i)) * along) * moments.scale)
            .store(d + i, width - i);
      }
    }
  });
  for (Index i = 0; i < 2 * groups; ++i) {
    T* to = i % 2 == 0 ? gain_gradient : bias_gradient;
    if (to != nullptr) std::transform(to, to + width, sums.data() + i * padded, to, std::plus{});
  }
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
