// The attention engine for bf16 and fp16 heads of up to 64 * Panels values. Hopper multiplies by warpgroups,
// and other GPUs by warps; both leave the same sums in the same threads.
#pragma once

#include "attend/cuda/device/attention_head.cuh"

namespace attend::cuda {

template <class T, int Panels, int BlocksPerProcessor>
class TensorCores {
 public:
  static constexpr bool general = false;
  static constexpr int threads = 128, blocks_per_processor = BlocksPerProcessor;
  static constexpr int panels = Panels;
  static constexpr int patch_rows = 2, patch_columns = 16, lanes = 4;
  using Patch = float[2][16];

  /// A patch as the left side of a product: for each 16 columns, four pairs of T.
  struct Weights {
    std::uint32_t pairs[4][4];
  };

  /// A slot is `Panels` tiles of 64 rows of 128 bytes.
  static constexpr int shared_bytes(int slot_count) { return slot_count * Panels * panel_bytes; }

  explicit __device__ TensorCores(unsigned /*chunk*/) : shared_(ptx::shared_address(ptx::shared_memory())) {}

  static __device__ int row(int i) { return warp_row() + lane() / 4 + 8 * i; }
  static __device__ int column(int j) { return j / 2 * 8 + lane() % 4 * 2 + j % 2; }

  /// By the whole block.
  __device__ void fetch(const Operand& x) const {
    const int first = static_cast<int>(threadIdx.x / 8), piece = static_cast<int>(threadIdx.x % 8);
    const char* from = x.rows.at(first) + 16 * piece;
#pragma unroll
    for (int r = 0; r < tile; r += threads / 8) {
#pragma unroll
      for (int p = 0; p < Panels; ++p) {
        ptx::copy_async(address(x, p) + offset(first, piece) + 128 * r, from + r * x.rows.stride + 128 * p,
                        first + r < x.rows.count && tile * p + pack * piece < x.rows.size);
      }
    }
  }

  /// Starts d = a b'.
  __device__ void dots(Patch& d, const Operand& a, const Operand& b) const {
    if (!ptx::has_warpgroups()) return dots_by_warp(d, a, b);
    ptx::begin_products();
#pragma unroll
    for (int k = 0; k < 4 * Panels; ++k)
      ptx::warpgroup_dots<T>(d, descriptor(a, k / 4, 32 * (k % 4)), descriptor(b, k / 4, 32 * (k % 4)),
                             k > 0);
    ptx::commit_products();
  }

  static __device__ Weights weights_of(const Patch& patch) {
    Weights weights;
#pragma unroll
    for (int n = 0; n < 16; ++n)
      weights.pairs[n / 4][n % 4] = pair_of<T>(patch[n % 2][n / 2 * 2], patch[n % 2][n / 2 * 2 + 1]);
    return weights;
  }

  /// Starts d += a b.
  __device__ void mix(Patch (&d)[Panels], Weights& a, const Operand& b) const {
    if (!ptx::has_warpgroups()) return mix_by_warp(d, a, b);
    pin(d), pin(a);
    ptx::begin_products();
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int p = 0; p < Panels; ++p)
        ptx::warpgroup_mix<T>(d[p], a.pairs[k], descriptor(b, p, 16 * 128 * k));
    }
    ptx::commit_products();
  }

  /// Waits for all products but the latest `Pending`, after which their registers may be used.
  template <int Pending = 0, class... Registers>
  static __device__ void wait(Registers&... registers) {
    ptx::wait_for_products<Pending>();
    (pin(registers), ...);
  }

  /// Writes the sums to the rows of `to`, through its slot, which no product may still be reading.
  __device__ void store(const Patch (&sums)[Panels], const Operand& to, bool accumulate) const {
#pragma unroll
    for (int p = 0; p < Panels; ++p) {
      char* panel = ptx::shared_memory() + (to.slot * Panels + p) * panel_bytes;
      each_value<TensorCores>([&](int i, int j) {
        if (j % 2 == 1) return;
        *reinterpret_cast<std::uint32_t*>(panel + offset(row(i), j / 2) + lane() % 4 * 4) =
            pair_of<T>(sums[p][i][j], sums[p][i][j + 1]);
      });
      __syncwarp();
      const int first = warp_row() + lane() / 8, piece = lane() % 8;
      char* target = const_cast<char*>(to.rows.at(first)) + 128 * p + 16 * piece;
#pragma unroll
      for (int r = first; r < first + 16; r += 4, target += 4 * to.rows.stride) {
        if (r >= to.rows.count || tile * p + pack * piece >= to.rows.size) continue;
        auto values = Pack<T>::load_whole(panel + offset(r, piece));
        if (accumulate) {
          Floats sum = Pack<T>::load_whole(target).floats();
#pragma unroll
          for (int c = 0; c < pack; ++c) sum[c] += values[c];
          values = Pack<T>::of(sum);
        }
        values.store_whole(target);
      }
    }
  }

 private:
  static constexpr int panel_bytes = tile * 128;

  static __device__ int lane() { return static_cast<int>(threadIdx.x % 32); }
  static __device__ int warp_row() { return static_cast<int>(threadIdx.x / 32 * 16); }

  /// A row's pieces of 16 bytes are permuted by the row, so that a column of pieces lies in all the banks.
  /// It is Hopper's 128-byte swizzle.
  static __device__ int offset(int row, int piece) { return 128 * row + 16 * (piece ^ (row & 7)); }

  __device__ std::uint32_t address(const Operand& x, int panel) const {
    return shared_ + (x.slot * Panels + panel) * panel_bytes;
  }

  /// The fields are the start, the 1024 bytes from eight rows to the next, both in 16s, and the swizzle.
  __device__ std::uint64_t descriptor(const Operand& x, int panel, int bytes) const {
    const std::uint32_t start =
        (shared_ >> 4 & 0x3fff) + ((x.slot * Panels + panel) * panel_bytes + bytes) / 16;
    return start | std::uint64_t{1024 / 16} << 32 | std::uint64_t{1} << 62;
  }

  static __device__ void pin(Patch& patch) { ptx::pin(patch); }
  static __device__ void pin(Patch (&sums)[Panels]) {
#pragma unroll
    for (Patch& patch : sums) ptx::pin(patch);
  }
  static __device__ void pin(Weights& weights) {
#pragma unroll
    for (auto& four : weights.pairs) ptx::pin(four);
  }

  __device__ void dots_by_warp(Patch& d, const Operand& a, const Operand& b) const {
    each_value<TensorCores>([&](int i, int j) { d[i][j] = 0; });
#pragma unroll
    for (int k = 0; k < 4 * Panels; ++k) {
      std::uint32_t left[4], right[4];
      ptx::load_matrices<false>(
          left, address(a, k / 4) + offset(warp_row() + lane() % 16, k % 4 * 2 + lane() / 16));
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        ptx::load_matrices<false>(right,
                                  address(b, k / 4) + 16 * 128 * n +
                                      offset(lane() / 16 * 8 + lane() % 8, k % 4 * 2 + lane() / 8 % 2));
        multiply_16_columns(d, n, left, right);
      }
    }
  }

  __device__ void mix_by_warp(Patch (&d)[Panels], const Weights& a, const Operand& b) const {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int n = 0; n < 4 * Panels; ++n) {
        std::uint32_t right[4];
        ptx::load_matrices<true>(
            right, address(b, n / 4) + 16 * 128 * k + offset(lane() % 16, n % 4 * 2 + lane() / 16));
        multiply_16_columns(d[n / 4], n % 4, a.pairs[k], right);
      }
    }
  }

  static __device__ void multiply_16_columns(Patch& d, int n, const std::uint32_t (&a)[4],
                                             const std::uint32_t (&b)[4]) {
    ptx::warp_multiply<T>(&d[0][4 * n], &d[1][4 * n], a, b[0], b[1]);
    ptx::warp_multiply<T>(&d[0][4 * n + 2], &d[1][4 * n + 2], a, b[2], b[3]);
  }

  std::uint32_t shared_;
};

}  // namespace attend::cuda
