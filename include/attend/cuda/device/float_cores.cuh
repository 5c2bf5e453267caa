// The attention engine for any type, head size and alignment, in fp32 arithmetic. It has the members of
// TensorCores. Each product reads its own operands, and a block makes one chunk of 64 output columns.
#pragma once

#include "attend/cuda/device/attention_head.cuh"

namespace attend::cuda {

template <int BlocksPerProcessor>
class FloatCores {
 public:
  static constexpr bool general = true;
  static constexpr int threads = 256, blocks_per_processor = BlocksPerProcessor;
  static constexpr int panels = 1;
  static constexpr int patch_rows = 4, patch_columns = 4, lanes = 16;
  using Patch = float[4][4];

  struct Weights {
    Patch values;
  };

  static constexpr int shared_bytes(int /*slot_count*/) { return 2 * tile * stride * sizeof(float); }

  explicit __device__ FloatCores(unsigned chunk) : first_column_(static_cast<int>(chunk) * tile) {}

  static __device__ int row(int i) { return static_cast<int>(threadIdx.x) / lanes * 4 + i; }
  static __device__ int column(int j) { return lane() + lanes * j; }

  __device__ void fetch(const Operand&) const {}
  template <int Pending = 0, class... Registers>
  static __device__ void wait(Registers&...) {}

  __device__ void dots(Patch& d, const Operand& a, const Operand& b) const {
    each_value<FloatCores>([&](int i, int j) { d[i][j] = 0; });
    for (int first = 0; first < a.rows.size; first += tile) {
      __syncthreads();
      read(left(), a.rows, first);
      read(right(), b.rows, first);
      __syncthreads();
#pragma unroll 1
      for (int c = 0; c < std::min(a.rows.size - first, int{tile}); c += 4) {
        Four x[4], y[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) x[i] = four(left(), row(i), c), y[i] = four(right(), column(i), c);
#pragma unroll
        for (int k = 0; k < 4; ++k)
          each_value<FloatCores>([&](int i, int j) { d[i][j] += x[i].values[k] * y[j].values[k]; });
      }
    }
  }

  static __device__ Weights weights_of(const Patch& patch) {
    Weights weights;
    each_value<FloatCores>([&](int i, int j) { weights.values[i][j] = patch[i][j]; });
    return weights;
  }

  /// A thread's sums are four neighbouring columns. A value with no weight adds nothing, even if it is NaN.
  __device__ void mix(Patch (&d)[1], Weights& a, const Operand& b) const {
    __syncthreads();
    each_value<FloatCores>([&](int i, int j) { left()[row(i) * stride + column(j)] = a.values[i][j]; });
    const auto add = [&](auto product) {
#pragma unroll 1
      for (int c = 0; c < std::min(b.rows.count, int{tile}); c += 4) {
        Four x[4], y[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) x[i] = four(left(), row(i), c), y[i] = four(right(), c + i, 4 * lane());
#pragma unroll
        for (int k = 0; k < 4; ++k)
          each_value<FloatCores>(
              [&](int i, int j) { d[0][i][j] += product(x[i].values[k], y[k].values[j]); });
      }
    };
    if (__syncthreads_or(!read(right(), b.rows, first_column_))) {
      add([](float weight, float value) { return weight == 0 ? 0 : weight * value; });
    } else {
      add([](float weight, float value) { return weight * value; });
    }
  }

  __device__ void store(const Patch (&sums)[1], const Operand& to, bool accumulate) const {
    each_value<FloatCores>([&](int i, int j) {
      const int c = first_column_ + 4 * lane() + j;
      if (row(i) >= to.rows.count || c >= to.rows.size) return;
      char* target = const_cast<char*>(to.rows.at(row(i)));
      cuda::store(target, to.rows.type, c, sums[0][i][j] + (accumulate ? load(target, to.rows.type, c) : 0));
    });
  }

 private:
  static constexpr int stride = tile + 4;  // eight rows then start in different banks

  struct alignas(16) Four {
    float values[4];
  };

  static __device__ int lane() { return static_cast<int>(threadIdx.x) % lanes; }
  static __device__ float* left() { return reinterpret_cast<float*>(ptx::shared_memory()); }
  static __device__ float* right() { return left() + tile * stride; }
  static __device__ Four four(const float* from, int row, int column) {
    return *reinterpret_cast<const Four*>(from + row * stride + column);
  }

  /// Reads a tile from the column `first`. Returns whether this thread's values are finite.
  static __device__ bool read(float* to, const Rows& from, int first) {
    float probe = 0;
#pragma unroll
    for (int part = 0; part < tile; part += threads / 8) {
      const int r = part + static_cast<int>(threadIdx.x) / 8, c = static_cast<int>(threadIdx.x) % 8 * pack;
      const Floats values =
          load_pack(from.at(r), from.type, first + c, r < from.count ? from.size - first - c : 0);
#pragma unroll
      for (const float value : values) probe += 0 * value;
      share(to + r * stride + c, values);
    }
    return probe == 0;
  }

  int first_column_;
};

}  // namespace attend::cuda
