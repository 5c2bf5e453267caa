// Reading and writing the stored types as floats, and summing across threads.
#pragma once

#include <cfloat>
#include <cmath>

#include "attend/cuda/device/queue.cuh"

namespace attend::cuda {

inline constexpr float log2_e = 1.4426950408889634F;
inline constexpr unsigned all_lanes = 0xffffffff;

/// Calls `f(T())` with the C++ type of f32, bf16 or f16.
template <class F>
void with_type(Type type, const F& f) {
  if (type == Type::f32) return f(float());
  if (type == Type::bf16) return f(__nv_bfloat16());
  f(__half());
}

/// The values that one thread takes at a time: 16 bytes of a narrow type.
inline constexpr int pack = 8;
using Floats = std::array<float, pack>;

template <class T>
struct alignas(16) Pack {
  T values[pack];

  /// The first `count`, and zeros. It converts nothing, so several loads can be under way at once.
  static __device__ Pack load(const void* base, Index offset, Index count) {
    const T* from = static_cast<const T*>(base) + offset;
    if (is_whole(from, count)) return *reinterpret_cast<const Pack*>(from);
    Pack part;
#pragma unroll
    for (int i = 0; i < pack; ++i) part.values[i] = i < count ? from[i] : T(0.0F);
    return part;
  }

  static __device__ void store(void* base, Index offset, Index count, const Floats& floats) {
    T* to = static_cast<T*>(base) + offset;
    Pack all;
#pragma unroll
    for (int i = 0; i < pack; i += 2) convert(all.values + i, floats[i], floats[i + 1]);
    if (is_whole(to, count)) {
      *reinterpret_cast<Pack*>(to) = all;
      return;
    }
#pragma unroll
    for (int i = 0; i < pack; ++i) {
      if (i < count) to[i] = all.values[i];
    }
  }

  __device__ float operator[](int i) const { return static_cast<float>(values[i]); }

  __device__ Floats floats() const {
    Floats all;
#pragma unroll
    for (int i = 0; i < pack; ++i) all[i] = (*this)[i];
    return all;
  }

  /// Two at once, which is one instruction.
  static __device__ void convert(T* to, float a, float b) {
    if constexpr (std::is_same_v<T, float>) {
      to[0] = a, to[1] = b;
    } else if constexpr (std::is_same_v<T, __half>) {
      const __half2 both = __floats2half2_rn(a, b);
      to[0] = both.x, to[1] = both.y;
    } else {
      const __nv_bfloat162 both = __floats2bfloat162_rn(a, b);
      to[0] = both.x, to[1] = both.y;
    }
  }

 private:
  static __device__ bool is_whole(const T* at, Index count) {
    return count >= pack && reinterpret_cast<std::uintptr_t>(at) % 16 == 0;
  }
};

// The same with the type as a value, for kernels that are not worth compiling three times.

__device__ inline float load(const void* data, Type type, Index offset) {
  switch (type) {
    case Type::f32:
      return static_cast<const float*>(data)[offset];
    case Type::bf16:
      return static_cast<const __nv_bfloat16*>(data)[offset];
    case Type::f16:
      return static_cast<const __half*>(data)[offset];
    case Type::f64: {
      const double value = static_cast<const double*>(data)[offset];
      const auto rounded = static_cast<float>(value);
      return fabsf(rounded) == INFINITY && rounded != value ? copysignf(FLT_MAX, rounded) : rounded;
    }
    default:
      return static_cast<const bool*>(data)[offset] ? 0 : -INFINITY;
  }
}

__device__ inline void store(void* data, Type type, Index offset, float value) {
  switch (type) {
    case Type::f32:
      static_cast<float*>(data)[offset] = value;
      break;
    case Type::bf16:
      static_cast<__nv_bfloat16*>(data)[offset] = value;
      break;
    case Type::f16:
      static_cast<__half*>(data)[offset] = value;
      break;
    default:
      static_cast<double*>(data)[offset] = value;
  }
}

__device__ inline Floats load_pack(const void* data, Type type, Index offset, Index count) {
  if (type == Type::f32) return Pack<float>::load(data, offset, count).floats();
  if (type == Type::bf16) return Pack<__nv_bfloat16>::load(data, offset, count).floats();
  return Pack<__half>::load(data, offset, count).floats();
}

__device__ inline void store_pack(void* data, Type type, Index offset, Index count, const Floats& floats) {
  if (type == Type::f32) return Pack<float>::store(data, offset, count, floats);
  if (type == Type::bf16) return Pack<__nv_bfloat16>::store(data, offset, count, floats);
  Pack<__half>::store(data, offset, count, floats);
}

/// Over each run of `Lanes` lanes of a warp, with the result in all of them.
template <int Lanes = 32>
__device__ float sum_across(float x) {
#pragma unroll
  for (int step = Lanes / 2; step > 0; step /= 2) x += __shfl_xor_sync(all_lanes, x, step);
  return x;
}

template <int Lanes = 32>
__device__ float max_across(float x) {
#pragma unroll
  for (int step = Lanes / 2; step > 0; step /= 2) x = fmaxf(x, __shfl_xor_sync(all_lanes, x, step));
  return x;
}

/// The shared memory of this many `block_sums` values.
constexpr int sum_bytes(int count) { return count * 32 * static_cast<int>(sizeof(float)); }

/// Over a block of whole warps, with the results in every thread. Value i uses the shared slot `slot + i`,
/// and a kernel uses each slot once.
template <std::size_t Count>
__device__ std::array<float, Count> block_sums(std::array<float, Count> values, int slot) {
  float* partial = reinterpret_cast<float*>(ptx::shared_memory()) + 32 * slot;
#pragma unroll
  for (std::size_t i = 0; i < Count; ++i) {
    values[i] = sum_across(values[i]);
    if (threadIdx.x % 32 == 0) partial[32 * i + threadIdx.x / 32] = values[i];
  }
  __syncthreads();
  values = {};
#pragma unroll 1
  for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) {
#pragma unroll
    for (std::size_t i = 0; i < Count; ++i) values[i] += partial[32 * i + warp];
  }
  return values;
}

/// This thread's number in the grid.
__device__ inline Index thread_number() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }

/// Takes the last axis, of `size`, off a flat index. Division is much quicker in 32 bits.
__device__ inline Index take_axis(Index& flat, Index size) {
  const Index rest =
      (flat | size) >> 32 ? flat / size : static_cast<unsigned>(flat) / static_cast<unsigned>(size);
  const Index index = flat - rest * size;
  flat = rest;
  return index;
}

/// One thread for each of `count` items.
inline Grid threads_for(Index count) { return {ceil_div(count, 256), 256}; }

}  // namespace attend::cuda
