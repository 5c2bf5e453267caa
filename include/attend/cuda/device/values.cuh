// Reading and writing the stored types as floats, and summing across threads.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstring>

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

/// Two values of a narrow type in one word, the first in its low half.
template <class T>
__device__ std::uint32_t pair_of(float a, float b) {
  std::uint32_t word = 0;
  if constexpr (std::is_same_v<T, __half>) {
    const __half2_raw both = __floats2half2_rn(a, b);
    std::memcpy(&word, &both, sizeof(word));
  } else {
    const __nv_bfloat162_raw both = __floats2bfloat162_rn(a, b);
    std::memcpy(&word, &both, sizeof(word));
  }
  return word;
}

/// They are held as words, or the compiler takes them apart and moves them in small pieces.
template <class T>
struct Pack {
  static constexpr int per_word = 4 / sizeof(T);
  std::uint32_t words[pack / per_word];

  static __device__ Pack of(const Floats& floats) {
    Pack all;
#pragma unroll
    for (int i = 0; i < pack; i += per_word) {
      if constexpr (per_word == 1) {
        std::memcpy(&all.words[i], &floats[i], sizeof(float));
      } else {
        all.words[i / 2] = pair_of<T>(floats[i], floats[i + 1]);
      }
    }
    return all;
  }

  /// From a multiple of 16 bytes.
  static __device__ Pack load_whole(const void* from) {
    Pack all;
#pragma unroll
    for (int i = 0; i < pack / per_word; i += 4) {
      const uint4 four = static_cast<const uint4*>(from)[i / 4];
      all.words[i] = four.x, all.words[i + 1] = four.y, all.words[i + 2] = four.z, all.words[i + 3] = four.w;
    }
    return all;
  }

  /// To global memory. The compiler may split a plain assignment into words.
  __device__ void store_whole(void* to) const {
#pragma unroll
    for (int i = 0; i < pack / per_word; i += 4)
      __stwb(static_cast<uint4*>(to) + i / 4, uint4{words[i], words[i + 1], words[i + 2], words[i + 3]});
  }

  /// The first `count`, and zeros. It converts nothing, so several loads can be under way at once.
  static __device__ Pack load(const void* base, Index offset, Index count) {
    const Bits* from = static_cast<const Bits*>(base) + offset;
    if (is_whole(from, count)) return load_whole(from);
    Pack part{};
#pragma unroll
    for (int i = 0; i < pack; ++i) {
      if (i < count) part.words[i / per_word] |= std::uint32_t{from[i]} << i % per_word * 16;
    }
    return part;
  }

  static __device__ void store(void* base, Index offset, Index count, const Floats& floats) {
    Bits* to = static_cast<Bits*>(base) + offset;
    const Pack all = of(floats);
    if (is_whole(to, count)) return all.store_whole(to);
#pragma unroll
    for (int i = 0; i < pack; ++i) {
      if (i < count) to[i] = static_cast<Bits>(all.words[i / per_word] >> i % per_word * 16);
    }
  }

  __device__ float operator[](int i) const {
    std::uint32_t word = words[i / per_word];
    if constexpr (std::is_same_v<T, __half>) return __half(__half_raw{static_cast<Bits>(word >> i % 2 * 16)});
    if (per_word == 2) word = i % 2 == 0 ? word << 16 : word & 0xffff0000;
    float value = 0;
    std::memcpy(&value, &word, sizeof(value));
    return value;
  }

  __device__ Floats floats() const {
    Floats all;
#pragma unroll
    for (int i = 0; i < pack; ++i) all[i] = (*this)[i];
    return all;
  }

 private:
  using Bits = std::conditional_t<per_word == 1, std::uint32_t, std::uint16_t>;

  static __device__ bool is_whole(const Bits* at, Index count) {
    return count >= pack && reinterpret_cast<std::uintptr_t>(at) % 16 == 0;
  }
};

/// To shared memory, at a multiple of 16 bytes.
__device__ inline void share(float* to, const Floats& x) {
  reinterpret_cast<float4*>(to)[0] = {x[0], x[1], x[2], x[3]};
  reinterpret_cast<float4*>(to)[1] = {x[4], x[5], x[6], x[7]};
}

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
