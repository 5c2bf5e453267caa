// LayerNorm and RMSNorm of a sum of embeddings or a residual, and the backward step. A block takes one row.
#pragma once

#include "attend/cuda/device/column_sums.cuh"

namespace attend::cuda {

/// A normalized value is (x - mean) * scale.
struct alignas(8) RowMoments {
  float mean, scale;
};

/// The row of a block. Each thread keeps its first pack, which is all that it has of up to 8,192 columns.
template <class T>
class NormRow {
 public:
  explicit __device__ NormRow(const Norm& a) : start(blockIdx.x * a.extent.columns), a_(a) {
    first_ = read(threadIdx.x * pack);
  }

  const Index start;

  /// Calls `use(values, column, count)` for each of this thread's packs.
  template <class Use>
  __device__ void each(const Use& use) const {
    const int columns = static_cast<int>(a_.extent.columns);
    int column = static_cast<int>(threadIdx.x) * pack;
    if (column < columns) use(first_, column, columns - column);
#pragma unroll 1
    while ((column += static_cast<int>(blockDim.x) * pack) < columns)
      use(read(column), column, columns - column);
  }

  /// In two passes, since one would cancel. It uses the first two shared slots.
  __device__ RowMoments moments() const {
    const float share = 1 / static_cast<float>(a_.extent.columns);
    const auto mean_of = [&](int slot, auto term) {
      float sum = 0;
      each([&](const Floats& x, int, int count) {
#pragma unroll
        for (int i = 0; i < pack; ++i) sum += i < count ? term(x[i]) : 0;
      });
      return block_sums<1>({sum}, slot)[0] * share;
    };
    const float mean = a_.centered ? mean_of(0, [](float x) { return x; }) : 0;
    return {mean, rsqrtf(mean_of(1, [&](float x) { return (x - mean) * (x - mean); }) + a_.epsilon)};
  }

 private:
  __device__ Floats read(Index column) const {
    const Index count = a_.extent.columns - column;
    const auto x = a_.x ? Pack<T>::load(a_.x, start + column, count) : Pack<T>{};
    const auto residual = a_.residual ? Pack<T>::load(a_.residual, start + column, count) : Pack<T>{};
    Floats sum;
#pragma unroll
    for (int i = 0; i < pack; ++i) sum[i] = x[i] + residual[i];
#pragma unroll
    for (const TableRows& rows : a_.lookups) {
      if (!rows.table) break;
      const auto found =
          Pack<float>::load(rows.table, rows.ids[blockIdx.x] * a_.extent.columns + column, count);
#pragma unroll
      for (int i = 0; i < pack; ++i) sum[i] += found[i];
    }
    return sum;
  }

  const Norm& a_;
  Floats first_;
};

template <class T>
__global__ void __launch_bounds__(1024) normalize_rows(const Norm a) {
  const NormRow<T> row(a);
  const RowMoments moments = a.gain ? row.moments() : RowMoments{};
  row.each([&](Floats y, int column, int count) {
    if (a.gain) {
      const auto gain = Pack<float>::load(a.gain, column, count);
      const auto bias = a.bias ? Pack<float>::load(a.bias, column, count) : Pack<float>{};
#pragma unroll
      for (int i = 0; i < pack; ++i) y[i] = (y[i] - moments.mean) * moments.scale * gain[i] + bias[i];
    }
    Pack<T>::store(a.y, row.start + column, count, y);
  });
}

struct NormGradientArguments : NormBackward {
  RowMoments* moments;  ///< of each row, from the first kernel to the second
  ColumnSums<2> sums;
};

/// With u the normalized row and g = gain dy:  dx = (g - mean(g) - u mean(g u)) scale.
template <class T>
__global__ void __launch_bounds__(1024) norm_input_gradient(const NormGradientArguments a) {
  const NormRow<T> row(a.forward);
  const RowMoments moments = row.moments();
  if (threadIdx.x == 0) a.moments[blockIdx.x] = moments;
  const auto each_term = [&](const Floats& x, int column, int count, const auto& use) {
    const auto dy = Pack<T>::load(a.dy, row.start + column, count);
    const auto gain = Pack<float>::load(a.forward.gain, column, count);
#pragma unroll
    for (int i = 0; i < pack; ++i) use(i, gain[i] * dy[i], (x[i] - moments.mean) * moments.scale);
  };
  std::array<float, 2> sums{};
  row.each([&](const Floats& x, int column, int count) {
    each_term(x, column, count, [&](int, float g, float u) { sums[0] += g, sums[1] += g * u; });
  });
  sums = block_sums(sums, 2);
  const float share = 1 / static_cast<float>(a.forward.extent.columns);
  const float mean = a.forward.centered ? sums[0] * share : 0, along = sums[1] * share;
  row.each([&](const Floats& x, int column, int count) {
    Floats dx;
    each_term(x, column, count,
              [&](int i, float g, float u) { dx[i] = (g - mean - u * along) * moments.scale; });
    Pack<T>::store(a.dx, row.start + column, count, dx);
  });
}

template <class T>
__global__ void __launch_bounds__(256) norm_weight_gradients(const NormGradientArguments a) {
  const Index columns = a.forward.extent.columns;
  a.sums.gather([&](auto& terms, Index row, Index column) {
    const auto x = Pack<T>::load(a.forward.x, row * columns + column, columns - column);
    const auto dy = Pack<T>::load(a.dy, row * columns + column, columns - column);
    const RowMoments moments = a.moments[row];
#pragma unroll
    for (int i = 0; i < pack; ++i) {
      terms[0][i] += dy[i] * (x[i] - moments.mean) * moments.scale;
      terms[1][i] += dy[i];
    }
  });
}

inline Grid block_for_each_row(const Extent& extent) {
  const Index threads = std::min<Index>(round_up(ceil_div(extent.columns, pack), 32), 1024);
  return {extent.columns > 0 ? extent.rows : 0, static_cast<unsigned>(threads), sum_bytes(4)};
}

void launch(const Stream& stream, const Norm& a) {
  with_type(a.extent.type,
            [&]<class T>(T) { run(stream, "a norm", normalize_rows<T>, block_for_each_row(a.extent), a); });
}

void launch(const Stream& stream, const NormBackward& a) {
  const Extent& extent = a.forward.extent;
  const Memory moments = stream.allocate(extent.rows * Index{sizeof(RowMoments)});
  const NormGradientArguments all{
      a, static_cast<RowMoments*>(moments.get()), {extent, {a.gain_gradient, a.bias_gradient}}};
  with_type(extent.type, [&]<class T>(T) {
    run(stream, "a norm's gradient", norm_input_gradient<T>, block_for_each_row(extent), all);
    if (a.gain_gradient || a.bias_gradient)
      launch_with_sums(stream, "a norm's gradient", norm_weight_gradients<T>, all);
  });
}

}  // namespace attend::cuda
