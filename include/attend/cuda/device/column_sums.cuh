// Sums down the columns of a matrix, in a fixed order: each block sums a band of rows, and a second kernel
// adds the bands to a gradient.
#pragma once

#include "attend/cuda/device/values.cuh"

namespace attend::cuda {

/// `Count` sums for each column.
template <std::size_t Count>
struct ColumnSums {
  static constexpr int lanes = 32, depth = 8;  // a block's threads, across and down
  static constexpr Index width = lanes * pack;
  using Terms = std::array<Floats, Count>;

  Index rows, columns;
  Index band;                        ///< its rows
  std::array<float*, Count> totals;  ///< to add to, or null
  float* partial = nullptr;          ///< [Count, bands, columns]

  ColumnSums(const Extent& extent, const std::array<float*, Count>& totals)
      : rows(extent.rows), columns(extent.columns), totals(totals) {
    constexpr Index blocks = 1024;  // enough to fill a GPU
    band = round_up(ceil_div(rows * strips(), blocks), 2 * depth);
  }

  constexpr Index strips() const { return ceil_div(columns, width); }
  constexpr Index bands() const { return ceil_div(rows, band); }

  /// For a kernel that `launch_with` runs: calls `add(terms, row, column)` for each pack of this thread.
  template <class Add>
  __device__ void gather(const Add& add) const {
    Index index = blockIdx.x;
    const Index first_column = take_axis(index, strips()) * width;
    const Index column = first_column + threadIdx.x * pack;
    const Index end = column < columns ? std::min(rows, (index + 1) * band) : 0;
    Terms terms{};
#pragma unroll 2
    for (Index row = index * band + threadIdx.y; row < end; row += depth) add(terms, row, column);

    auto* shared = reinterpret_cast<float*>(ptx::shared_memory());  // [Count, depth, width]
#pragma unroll
    for (std::size_t i = 0; i < Count; ++i)
      share(shared + (i * depth + threadIdx.y) * width + threadIdx.x * pack, terms[i]);
    __syncthreads();
    const Index mine = threadIdx.y * lanes + threadIdx.x;
    if (first_column + mine >= columns) return;
#pragma unroll
    for (std::size_t i = 0; i < Count; ++i) {
      float sum = 0;
#pragma unroll
      for (int y = 0; y < depth; ++y) sum += shared[(i * depth + y) * width + mine];
      partial[(i * (gridDim.x / strips()) + index) * columns + first_column + mine] = sum;
    }
  }
};

/// The sum over a block's y axis of `term(i)`, for i in [0, count). Only the threads with y = 0 get it.
template <class Term>
__device__ float sum_down(Index count, const Term& term) {
  float sum = 0;
#pragma unroll 4
  for (Index i = threadIdx.y; i < count; i += blockDim.y) sum += term(i);
  auto* shared = reinterpret_cast<float*>(ptx::shared_memory());
  shared[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  for (unsigned y = 1; threadIdx.y == 0 && y < blockDim.y; ++y) sum += shared[y * blockDim.x + threadIdx.x];
  return sum;
}

/// For `sum_down`, with 32 columns to a block.
inline Grid blocks_down(Index blocks, unsigned depth) {
  return {blocks, dim3(32, depth), static_cast<int>(32 * depth * sizeof(float))};
}

template <std::size_t Count>
__global__ void add_bands(const ColumnSums<Count> a) {
  Index which = blockIdx.x;
  const Index column = take_axis(which, ceil_div(a.columns, 32)) * 32 + threadIdx.x;
  const Index bands = a.bands();
  const float sum = sum_down(column < a.columns ? bands : 0, [&](Index band) {
    return a.partial[(which * bands + band) * a.columns + column];
  });
  float* total = which == 0 ? a.totals.front() : a.totals.back();
  if (threadIdx.y == 0 && column < a.columns && total) total[column] += sum;
}

/// Runs a kernel whose arguments have the member `sums`, and adds what it gathers to their totals.
template <class Arguments>
void launch_with_sums(const Stream& stream, const char* name, void (*kernel)(Arguments),
                      Arguments arguments) {
  auto& sums = arguments.sums;
  if (sums.rows == 0) return;
  const Index count = std::ssize(sums.totals);
  const Memory partial = stream.allocate(count * sums.bands() * sums.columns * Index{sizeof(float)});
  sums.partial = static_cast<float*>(partial.get());
  run(stream, name, kernel,
      {sums.bands() * sums.strips(), dim3(sums.lanes, sums.depth),
       static_cast<int>(count * sums.depth * sums.width * sizeof(float))},
      arguments);
  if (sums.totals.front() || sums.totals.back())
    run(stream, name, add_bands, blocks_down(count * ceil_div(sums.columns, 32), 16), sums);
}

}  // namespace attend::cuda
