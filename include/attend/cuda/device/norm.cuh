// LayerNorm and RMSNorm of a sum of embeddings or a residual, and the backward step. A warp takes one row.
#pragma once

#include "attend/cuda/device/column_sums.cuh"

namespace attend::cuda {

/// A normalized value is (x - mean) * scale.
struct alignas(8) RowMoments {
  float mean, scale;
};

inline constexpr int rows_per_block = 4;

/// The row of a warp. Each thread keeps its first four packs, which are all that it has of up to 1,024
/// columns, and reads any others again for each pass.
template <class T>
class NormRow {
 public:
  static constexpr int kept = 4;

  static __device__ Index number() { return Index{blockIdx.x} * rows_per_block + threadIdx.x / 32; }

  explicit __device__ NormRow(const Norm& a)
      : start(number() * a.extent.columns), a_(a), columns_(static_cast<int>(a.extent.columns)) {
    read(kept_, 0);
  }

  const Index start;

  /// Calls `use(values, column, count)` for each of this thread's packs.
  template <class Use>
  __device__ void each(const Use& use) const {
#pragma unroll
    for (int p = 0; p < kept; ++p) {
      if (column_of(p) < columns_) use(kept_[p], column_of(p), columns_ - column_of(p));
    }
#pragma unroll 1
    for (int p = kept; column_of(p) < columns_; ++p) {
      Floats values[1];
      read(values, p);
      use(values[0], column_of(p), columns_ - column_of(p));
    }
  }

  /// In two passes, since one would cancel.
  __device__ RowMoments moments() const {
    const auto mean_of = [&](auto term) {
      float sum = 0;
      each([&](const Floats& x, int, int count) {
#pragma unroll
        for (int i = 0; i < pack; ++i) {
          if (i < count) sum += term(x[i]);
        }
      });
      return sum_across(sum) / static_cast<float>(columns_);
    };
    const float mean = a_.centered ? mean_of([](float x) { return x; }) : 0;
    return {mean, rsqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) + a_.epsilon)};
  }

 private:
  static __device__ int column_of(int p) { return (32 * p + static_cast<int>(threadIdx.x) % 32) * pack; }

  /// The sums of the packs from number `first`. A term's loads all start before any is used.
  template <int Count>
  __device__ void read(Floats (&sums)[Count], int first) const {
    const auto load = [&]<class U>(Pack<U>(&to)[Count], const void* from, Index offset) {
#pragma unroll
      for (int p = 0; p < Count; ++p) {
        const int column = column_of(first + p);
        to[p] =
            from && column < columns_ ? Pack<U>::load(from, offset + column, columns_ - column) : Pack<U>{};
      }
    };
    Pack<T> x[Count], residual[Count];
    load(x, a_.x, start);
    load(residual, a_.residual, start);
#pragma unroll
    for (int i = 0; i < Count * pack; ++i)
      sums[i / pack][i % pack] = x[i / pack][i % pack] + residual[i / pack][i % pack];
#pragma unroll 1
    for (const TableRows& rows : a_.lookups) {
      if (!rows.table) break;
      Pack<float> found[Count];
      load(found, rows.table, Index{rows.ids[number()]} * columns_);
#pragma unroll
      for (int i = 0; i < Count * pack; ++i) sums[i / pack][i % pack] += found[i / pack][i % pack];
    }
  }

  const Norm& a_;
  int columns_;
  Floats kept_[kept];
};

template <class T>
__global__ void __launch_bounds__(32 * rows_per_block) normalize_rows(const __grid_constant__ Norm a) {
  if (NormRow<T>::number() >= a.extent.rows) return;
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
__global__ void __launch_bounds__(32 * rows_per_block)
    norm_input_gradient(const __grid_constant__ NormGradientArguments a) {
  if (NormRow<T>::number() >= a.forward.extent.rows) return;
  const NormRow<T> row(a.forward);
  const RowMoments moments = row.moments();
  if (threadIdx.x % 32 == 0) a.moments[row.number()] = moments;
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
  const float share = 1 / static_cast<float>(a.forward.extent.columns);
  const float mean = a.forward.centered ? sum_across(sums[0]) * share : 0,
              along = sum_across(sums[1]) * share;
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

inline Grid warp_for_each_row(const Extent& extent) {
  return {ceil_div(extent.rows, rows_per_block), 32 * rows_per_block};
}

void launch(const Stream& stream, const Norm& a) {
  with_type(a.extent.type,
            [&]<class T>(T) { run(stream, "a norm", normalize_rows<T>, warp_for_each_row(a.extent), a); });
}

void launch(const Stream& stream, const NormBackward& a) {
  const Extent& extent = a.forward.extent;
  const Memory moments = stream.allocate(extent.rows * Index{sizeof(RowMoments)});
  const NormGradientArguments all{
      a, static_cast<RowMoments*>(moments.get()), {extent, {a.gain_gradient, a.bias_gradient}}};
  with_type(extent.type, [&]<class T>(T) {
    run(stream, "a norm's gradient", norm_input_gradient<T>, warp_for_each_row(extent), all);
    if (a.gain_gradient || a.bias_gradient)
      launch_with_sums(stream, "a norm's gradient", norm_weight_gradients<T>, all);
  });
}

}  // namespace attend::cuda
