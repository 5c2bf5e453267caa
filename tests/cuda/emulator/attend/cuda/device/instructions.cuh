// Takes the place of the file of this name in include/, which says what each function does, and of nvcc's
// built-in functions.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "../../../blocks.hpp"
#include "../../../emulator.hpp"
#include "../../../instructions.hpp"
#include "../../../runtime.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are NVIDIA's
#define __launch_bounds__(...)

inline void __syncthreads(int line = __builtin_LINE()) { attend::emulator::meet_block(false, line); }

inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return attend::emulator::meet_block(vote != 0, line);
}

inline void __syncwarp() {
  attend::emulator::meet_warp([](void* const*) {}, nullptr);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int line = __builtin_LINE()) {
  return std::bit_cast<T>(attend::emulator::shuffle(mask, std::bit_cast<std::uint32_t>(value), lane, line));
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int line = __builtin_LINE()) {
  return __shfl_sync(mask, value, attend::emulator::thread_rank() ^ flipped, line);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace attend::cuda {

/// Not global, where newer C libraries have one.
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): it is CUDA's name
inline void __stwb(uint4* to, uint4 value) { *to = value; }

namespace ptx {

template <class Arguments>
cudaError_t start(void (*kernel)(Arguments), unsigned blocks, dim3 threads, int shared_bytes,
                  cudaStream_t stream, Arguments arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
  return emulator::queue_kernel(reinterpret_cast<const void*>(kernel), blocks, threads, shared_bytes, stream,
                                [=] { kernel(arguments); });
}

inline char* shared_memory() { return emulator::block_memory().data(); }

inline std::uint32_t shared_address(const void* pointer) {
  return emulator::shared_base +
         static_cast<std::uint32_t>(static_cast<const char*>(pointer) - shared_memory());
}

inline float flush_to_zero(float x) { return std::fabs(x) < FLT_MIN ? std::copysign(0.0F, x) : x; }
inline float exp2(float x) { return flush_to_zero(std::exp2(x)); }
inline float reciprocal(float x) { return flush_to_zero(1 / flush_to_zero(x)); }

using emulator::commit_copies;
using emulator::copy_async;

template <int Pending>
void wait_for_copies() {
  emulator::wait_for_copies(Pending);
}

template <bool Transposed>
void load_matrices(std::uint32_t (&to)[4], std::uint32_t address) {
  emulator::load_matrices(to, address, Transposed);
}

template <class T>
inline constexpr auto narrow = std::is_same_v<T, __half> ? emulator::Narrow::f16 : emulator::Narrow::bf16;

template <class T>
void warp_multiply(float* upper, float* lower, const std::uint32_t (&a)[4], std::uint32_t b0,
                   std::uint32_t b1) {
  emulator::multiply({narrow<T>, upper, lower, a, {b0, b1}});
}

inline bool has_warpgroups() { return emulator::settings().warpgroups; }

template <class T>
void warpgroup_dots(float (&d)[2][16], std::uint64_t a, std::uint64_t b, bool add) {
  if (has_warpgroups()) emulator::multiply_async({narrow<T>, d, nullptr, a, b, false, add});
}

template <class T>
void warpgroup_mix(float (&d)[2][16], const std::uint32_t (&a)[4], std::uint64_t b) {
  if (has_warpgroups()) emulator::multiply_async({narrow<T>, d, a, 0, b, true, true});
}

inline void publish_to_products() { emulator::publish_copies(); }

using emulator::begin_products;
using emulator::commit_products;

template <int Pending>
void wait_for_products() {
  emulator::wait_for_products(Pending);
}

inline void pin(float (&)[2][16]) {}
inline void pin(std::uint32_t (&)[4]) {}

}  // namespace ptx
}  // namespace attend::cuda
