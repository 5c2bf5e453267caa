// The gradient of a linear layer's weights is one more call of the same GEMM.
#pragma once

#include <algorithm>
#include <span>

#include "attend/cpu/kernels/convert.hpp"
#include "attend/cpu/kernels/gemm.hpp"
#include "attend/cpu/kernels/sum.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// For z = x W' + b, with x [rows, inputs] and the gradient dz [rows, outputs]: adds to the gradients of W
/// and b. Each is summed over the rows in order, whatever the threads.
///
/// The GEMM's rows are the columns of dz and of x. So an integer product gives each channel a scale of its
/// own, which keeps a sum in range over any number of rows, and a faint channel as accurate as a strong one.
template <PanelProduct P, class T>
void linear_backward(std::span<const GradientPart<T>> weights, std::span<const GradientPart<T>> biases,
                     Rows<const T> x, Rows<const T> dz, Executor& executor) {
  using V = simd::Vec<T>;
  const Index rows = dz.shape(0), outputs = dz.shape(1);
  const Linear<T> inputs = weights.empty() ? Linear<T>() : pack_for_one_use<P>(columns_of(x), {}, executor);

  // A task takes a band of dz, in whole cache lines. It stays in cache while it is transposed, summed, packed
  // and multiplied.
  constexpr Index line = cache_line / Index{sizeof(T)}, widest_band = 96;
  const Index lines = ceil_div(outputs, line);
  const Index bands = std::min(lines, round_up(ceil_div(outputs, widest_band), executor.workers()));
  const auto start_of = [&](Index band) { return std::min(lines * band / bands * line, outputs); };
  executor.parallel_for(bands, [&](Index task) {
    const Range band{start_of(task), start_of(task + 1)};
    const auto within_band = [band](Index first, Index count) {
      return Range{std::max(band.begin, first), std::min(band.end, first + count)};
    };
    Scratch<T> memory(band.size() * padded_stride<T>(rows));
    const Rows<T> transposed(memory.data(), {band.size(), rows}, {padded_stride<T>(rows), 1});
    convert(transposed, dz.transpose().slice(0, band.begin, band.size()));

    for (const auto& [first, gradient] : biases) {
      const Range own = within_band(first, gradient.size());
      for (Index i = own.begin; i < own.end; ++i) {
        gradient(0, i - first) +=
            sum_lanes(transposed[i - band.begin].data(), rows, [](V v, V sum) { return sum + v; }).sum();
      }
    }
    for (const auto& [first, gradient] : weights) {
      const Range own = within_band(first, gradient.shape(0));
      if (own.size() <= 0) continue;
      const Rows<T> sums = gradient.slice(0, own.begin - first, own.size());
      InlineExecutor here;
      gemm<P, T>(sums, transposed.slice(0, own.begin - band.begin, own.size()), inputs, {.residual = sums},
                 here);
    }
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
