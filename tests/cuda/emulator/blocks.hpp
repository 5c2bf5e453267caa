// Runs a grid, one block at a time and one thread at a time.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <functional>
#include <span>

inline uint3 threadIdx, blockIdx;  // NOLINT(readability-identifier-naming)
inline dim3 blockDim, gridDim;     // NOLINT(readability-identifier-naming)

namespace attend::emulator {

inline constexpr int warp_size = 32, most_threads = 1024, most_shared_bytes = 99 << 10;

/// Memory that is full of it reads as NaN in every floating type.
inline constexpr int nan_byte = 0xff;

/// Calls `kernel` as each thread, and `after_block` once each block has ended.
void run_grid(unsigned blocks, dim3 threads, int shared_bytes, const std::function<void()>& kernel,
              void (*after_block)());

// The rest is for the thread that is running.

/// Ends the process, saying what the kernel did and where.
[[noreturn]] void fail(const char* problem);

inline void require(bool condition, const char* problem) {
  if (!condition) fail(problem);
}

/// Within the block.
int thread_rank();

std::span<char> block_memory();

/// Waits for the threads of the block that have not returned, and says whether any voted true. All must come
/// from the same line of source.
bool meet_block(bool vote, int line);

/// Takes the operands of each lane, which are null for one that has returned.
using WarpInstruction = void (*)(void* const* lanes);

/// Waits for the lanes of the warp that have not returned. The last to come runs the instruction for all.
void meet_warp(WarpInstruction instruction, void* operands, int line = 0);

}  // namespace attend::emulator
