#pragma once

#include "attend/cpu/dispatch.hpp"
#include "attend/cpu/rows.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Rotates each pair of x [batch, heads, length, size] into y, which may be x. `cos` and `sin` broadcast to
/// [batch, heads, length, pairs.count], so a table of [length, pairs.count] will do. A table that is twice as
/// wide has the factors for the second value of each pair in its second half. All rows are contiguous.
template <class T, class Angle, int Rank>
void rope(TensorView<T, 4> y, TensorView<const T, 4> x, TensorView<const Angle, Rank> cos,
          TensorView<const Angle, Rank> sin, RopePairs pairs, Executor& executor) {
  const auto rotate = [&](auto kernel, auto cosines, auto sines) {
    Shape<4> shape = x.shape();
    shape.back() = cos.shape(-1);
    for_each_block(
        executor, [&](auto... blocks) { kernel(blocks..., pairs); }, y, x, cosines.broadcast(shape, "rope"),
        sines.broadcast(shape, "rope"));
  };
  const RowKernels<T>& kernels = row_kernels<T>();
  if constexpr (std::same_as<Angle, T>) {
    rotate(kernels.rope, cos, sin);
  } else if constexpr (std::same_as<Angle, float>) {
    rotate(kernels.rope_by_floats, cos, sin);
  } else {
    const Tensor<float, Rank> cosines(cos), sines(sin);
    rotate(kernels.rope_by_floats, cosines.view(), sines.view());
  }
}

}  // namespace attend::inline ATTEND_ISA::cpu
