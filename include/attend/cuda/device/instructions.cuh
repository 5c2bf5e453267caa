// All that only nvcc can compile: the launch syntax, shared memory and PTX. The tests' emulator has a file of
// this name that does the same on the host.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

namespace attend::cuda::ptx {

template <class Arguments>
cudaError_t start(void (*kernel)(Arguments), unsigned blocks, dim3 threads, int shared_bytes,
                  cudaStream_t stream, Arguments arguments) {
  void* pointer = &arguments;
  return cudaLaunchKernel(kernel, blocks, threads, &pointer, shared_bytes, stream);
}

/// The block's dynamic shared memory, at a multiple of 1024.
__device__ inline char* shared_memory() {
  extern __shared__ __align__(1024) char memory[];
  return memory;
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ inline float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Starts to copy 16 bytes to shared memory, or zeros unless `real`.
__device__ inline void copy_async(std::uint32_t to, const void* from, bool real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(real ? 16 : 0)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all but the latest `Pending` groups of this thread's copies.
template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// ldmatrix: four 8 x 8 matrices. Lane l gives the address of row l % 8 of matrix l / 8.
template <bool Transposed>
__device__ void load_matrices(std::uint32_t (&to)[4], std::uint32_t address) {
#define ATTEND_LDMATRIX(form)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                       \
               : "r"(address)                                                             \
               : "memory")
  if constexpr (Transposed) {
    ATTEND_LDMATRIX(".trans");
  } else {
    ATTEND_LDMATRIX("");
  }
#undef ATTEND_LDMATRIX
}

#define ATTEND_FOR_TYPE(T, instruction)      \
  if constexpr (std::is_same_v<T, __half>) { \
    instruction("f16.f16");                  \
  } else {                                   \
    instruction("bf16.bf16");                \
  }

/// mma.m16n8k16 by a warp: d += a b. `upper` and `lower` are two sums each, of rows 8 apart.
template <class T>
__device__ void warp_multiply(float* upper, float* lower, const std::uint32_t (&a)[4], std::uint32_t b0,
                              std::uint32_t b1){
#define ATTEND_MMA(types)                                                    \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    ATTEND_FOR_TYPE(T, ATTEND_MMA)
#undef ATTEND_MMA
}

// Hopper's products by a warpgroup of four warps, which run while the threads go on. A thread's sums are
// d[row][column], laid out as by eight `warp_multiply` side by side. Elsewhere these are empty.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define ATTEND_HOPPER(...) asm volatile(__VA_ARGS__)
constexpr bool has_warpgroups() {
  return true;
}
#else
#define ATTEND_HOPPER(...)
constexpr bool has_warpgroups() {
  return false;
}
#endif

#define ATTEND_FOUR_SUMS(c) "+f"(d[0][c]), "+f"(d[0][c + 1]), "+f"(d[1][c]), "+f"(d[1][c + 1])
#define ATTEND_SUMS                                                                                        \
  ATTEND_FOUR_SUMS(0), ATTEND_FOUR_SUMS(2), ATTEND_FOUR_SUMS(4), ATTEND_FOUR_SUMS(6), ATTEND_FOUR_SUMS(8), \
      ATTEND_FOUR_SUMS(10), ATTEND_FOUR_SUMS(12), ATTEND_FOUR_SUMS(14)
#define ATTEND_WGMMA(types)                                                                                \
  "wgmma.mma_async.sync.aligned.m64n64k16.f32." types                                                      \
  " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
  "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "

/// d = a b' + (add ? d : 0), for a [64, 16] and b [64, 16] in shared memory, given by their descriptors.
template <class T>
__device__ void warpgroup_dots(float (&d)[2][16], std::uint64_t a, std::uint64_t b, bool add) {
#define ATTEND_DOTS(types)                                                     \
  ATTEND_HOPPER("{.reg .pred p; setp.ne.b32 p, %34, 0; " ATTEND_WGMMA(         \
                    types) "%32, %33, p, 1, 1, 0, 0;}" : ATTEND_SUMS : "l"(a), \
                "l"(b), "r"(int{add}))
  ATTEND_FOR_TYPE(T, ATTEND_DOTS)
#undef ATTEND_DOTS
}

/// d += a b, for a [64, 16] in registers as for `warp_multiply`, and b [16, 64] in shared memory.
template <class T>
__device__ void warpgroup_mix(float (&d)[2][16], const std::uint32_t (&a)[4], std::uint64_t b){
#define ATTEND_MIX(types)                                                                               \
  ATTEND_HOPPER(ATTEND_WGMMA(types) "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;" : ATTEND_SUMS : "r"(a[0]), \
                "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
    ATTEND_FOR_TYPE(T, ATTEND_MIX)
#undef ATTEND_MIX
}

/// Between a thread's writes to shared memory and the barrier after which products read them.
__device__ inline void publish_to_products() {
  ATTEND_HOPPER("fence.proxy.async.shared::cta;" :: : "memory");
}

/// Between a thread's use of registers and the products that use them.
__device__ inline void begin_products() { ATTEND_HOPPER("wgmma.fence.sync.aligned;" :: : "memory"); }

__device__ inline void commit_products() { ATTEND_HOPPER("wgmma.commit_group.sync.aligned;" :: : "memory"); }

/// Waits for all but the latest `Pending` groups of products.
template <int Pending>
__device__ void wait_for_products() {
  ATTEND_HOPPER("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving the use of these registers across the fences and waits above.
__device__ inline void pin(float (&d)[2][16]) { ATTEND_HOPPER("" : ATTEND_SUMS::"memory"); }
__device__ inline void pin(std::uint32_t (&a)[4]) {
  ATTEND_HOPPER("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])::"memory");
}

#undef ATTEND_WGMMA
#undef ATTEND_SUMS
#undef ATTEND_FOUR_SUMS
#undef ATTEND_HOPPER
#undef ATTEND_FOR_TYPE

}  // namespace attend::cuda::ptx
