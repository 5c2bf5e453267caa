// Activations, gates and dropout, where no product applies them on its way.
#pragma once

#include "attend/cpu/kernels/dropout.hpp"
#include "attend/cpu/rows.hpp"
#include "attend/cpu/table.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

template <class T>
void gelu(Rows<T> y, Rows<const T> x) {
  using V = simd::Vec<Wide<T>>;
  const auto apply = [width = y.shape(1)](T* to, const T* from) {
    for (Index i = 0; i < width; i += V::size)
      simd::gelu(V::load(from + i, width - i)).store(to + i, width - i);
  };
  walk_rows(apply, y, x);
}

/// Sets each vector of `out` to `f(the row's dropout factors, column, the inputs' vectors there...)`. All
/// rows are contiguous.
template <class T, class F, class... Inputs>
void map_vectors(Executor& executor, Rows<T> out, const Dropout& dropout, const F& f, Inputs... inputs) {
  using V = simd::Vec<T>;
  const Index width = out.shape(1);
  parallel_ranges(executor, out.shape(0), width, [=](Index row, Index end) {
    for (; row < end; ++row) {
      const DropoutFactors<T> factors(dropout, dropout.key(row));
      [&, local = f](T* to, const auto*... from) {
        for (Index c = 0; c < width; c += V::size)
          local(factors, c, V::load(from + c, width - c)...).store(to + c, width - c);
      }(&out(row, 0), &inputs(row, 0)...);
    }
  });
}

template <class T, class V>
ATTEND_INLINE V gated_and_dropped(V v, const Finishing<T>& f, V gate, const DropoutFactors<T>& factors,
                                  Index column) {
  if (f.gate.data()) v = v * gate;
  return f.dropout ? v * factors.along(column) : v;
}

/// An encoder's widest activations take this case, so it has loops of its own.
template <class T>
bool is_plain_gelu(const Finishing<T>& f) {
  return f.activation == Activation::gelu && !f.gate.data() && !f.dropout && !f.residual.data();
}

/// y = dropout(activation(z) * gate) + residual, where y may be any of them.
template <class T>
void finish(Rows<T> y, Rows<const T> z, const Finishing<T>& f, Executor& executor) {
  using V = simd::Vec<T>;
  if (is_plain_gelu(f)) return for_each_block(executor, gelu<T>, y, z);
  const auto apply = [f](const DropoutFactors<T>& factors, Index column, V v, V gate, V residual) {
    v = gated_and_dropped(simd::activate(f.activation, v), f, gate, factors, column);
    return f.residual.data() ? v + residual : v;
  };
  map_vectors(executor, y, f.dropout, apply, z, f.gate.data() ? f.gate : z,
              f.residual.data() ? f.residual : z);
}

/// The gradient of z from that of y.
template <class T>
void finish_backward(Rows<T> dz, Rows<const T> dy, Rows<const T> z, const Finishing<T>& f,
                     Executor& executor) {
  using V = simd::Vec<T>;
  if (is_plain_gelu(f)) {
    const auto by_slope = [](const auto&, Index, V d, V v) { return d * simd::slope(Activation::gelu, v); };
    return map_vectors(executor, dz, {}, by_slope, dy, z);
  }
  const auto apply = [f](const DropoutFactors<T>& factors, Index column, V d, V v, V gate) {
    return gated_and_dropped(d * simd::slope(f.activation, v), f, gate, factors, column);
  };
  map_vectors(executor, dz, f.dropout, apply, dy, z, f.gate.data() ? f.gate : dy);
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
