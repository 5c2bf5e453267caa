// The gradient of a linear layer's weights is one more call of the same GEMM.
#pragma once

#include <span>

#include "attend/cpu/kernels/convert.hpp"
#include "attend/cpu/kernels/gemm.hpp"
#include "attend/cpu/kernels/sum.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// For z = x W' + b, with x [rows, inputs] and the gradient dz [rows, outputs]: adds to the gradients of W
/// and b. Each is summed over the rows in order, whatever the threads.
template <PanelProduct P, class T>
void linear_backward(std::span<const GradientPart<T>> weights, std::span<const GradientPart<T>> biases,
                     Rows<const T> x, Rows<const T> dz, Executor& executor) {
  using V = simd::Vec<T>;
  const Index rows = dz.shape(0), outputs = dz.shape(1);
  Scratch<T> memory(outputs * padded_stride<T>(rows));
  const Rows<T> transposed(memory.data(), {outputs, rows}, {padded_stride<T>(rows), 1});
  parallel_ranges(executor, ceil_div(outputs, V::size), V::size * rows, [&](Index begin, Index end) {
    const Index first = begin * V::size, count = std::min(end * V::size, outputs) - first;
    convert(transposed.slice(0, first, count), dz.transpose().slice(0, first, count));
  });

  const Linear<T> inputs = pack_for_one_use<P>(columns_of(x), {}, executor);
  for (const auto& [first, gradient] : weights) {
    gemm<P, T>(gradient, transposed.slice(0, first, gradient.shape(0)), inputs, {.residual = gradient},
               executor);
  }
  for (const GradientPart<T>& part : biases) {
    parallel_ranges(executor, part.gradient.size(), rows, [&](Index i, Index end) {
      for (; i < end; ++i)
        part.gradient(0, i) +=
            sum_lanes(&transposed(part.first + i, 0), rows, [](V v, V sum) { return sum + v; }).sum();
    });
  }
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
