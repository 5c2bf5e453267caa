// AdamW on all of a model's variables at once.
#pragma once

#include "attend/cuda/device/values.cuh"

namespace attend::cuda {

/// Calls `use(variable, offset, count)` for each pack of this thread in its block's piece.
template <class Use>
__device__ void each_pack_of_piece(const VariableList& list, const Use& use) {
  Index low = 0;
  for (Index high = list.count; high - low > 1;) {
    const Index middle = (low + high) / 2;
    (list.variables[middle].first_piece <= blockIdx.x ? low : high) = middle;
  }
  const VariablePointers variable = list.variables[low];
  const Index first = (blockIdx.x - variable.first_piece) * VariableList::piece;
  const Index end = std::min(variable.size, first + VariableList::piece);
  for (Index at = first + threadIdx.x * pack; at < end; at += blockDim.x * pack) use(variable, at, end - at);
}

__global__ void __launch_bounds__(256) sum_squares(const GradientSquares a) {
  float sum = 0;
  each_pack_of_piece(a.list, [&](const VariablePointers& variable, Index at, Index count) {
    const Floats gradient = Pack<float>::load(variable.gradient, at, count).floats();
#pragma unroll
    for (const float g : gradient) sum += g * g;
  });
  auto* of_warps = reinterpret_cast<float*>(ptx::shared_memory());
  sum = sum_across(sum);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = sum_across<8>(of_warps[threadIdx.x % 8]);
  if (threadIdx.x == 0) a.sums[blockIdx.x] = sum;
}

__global__ void __launch_bounds__(256) update_variables(const Update a) {
  const AdamWStep& s = a.step;
  each_pack_of_piece(a.list, [&](const VariablePointers& variable, Index at, Index count) {
    const auto read = [&](const float* from) { return Pack<float>::load(from, at, count).floats(); };
    const Floats gradient = read(variable.gradient);
    Floats values = read(variable.values), mean = read(variable.mean), square = read(variable.mean_square);
#pragma unroll
    for (int i = 0; i < pack; ++i) {
      const float g = gradient[i] * s.clip;
      mean[i] = mean[i] * s.beta1 + g * s.rest1;
      square[i] = square[i] * s.beta2 + g * g * s.rest2;
      values[i] = values[i] * s.decay - s.rate * mean[i] / (sqrtf(square[i]) + s.epsilon);
    }
    Pack<float>::store(variable.values, at, count, values);
    Pack<float>::store(variable.mean, at, count, mean);
    Pack<float>::store(variable.mean_square, at, count, square);
    Pack<float>::store(variable.gradient, at, count, {});
    if (variable.narrow) store_pack(variable.narrow, variable.narrow_type, at, count, values);
  });
}

void launch(const Stream& stream, const GradientSquares& a) {
  run(stream, "the gradient's norm", sum_squares, {a.list.pieces, 256, 8 * sizeof(float)}, a);
}

void launch(const Stream& stream, const Update& a) {
  run(stream, "AdamW", update_variables, {a.list.pieces, 256}, a);
}

}  // namespace attend::cuda
