// What the stand-in for CUDA's runtime offers to the rest of the emulator.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <functional>

namespace attend::emulator {

/// Whether these bytes lie within one live allocation.
bool is_allocated(const void* address, std::size_t bytes);

/// Runs a product, or adds it to the graph that the stream is capturing.
cudaError_t queue_product(cudaStream_t stream, std::function<void()> product);

/// The same for a kernel. `thread` calls it with its arguments.
cudaError_t queue_kernel(const void* kernel, unsigned blocks, dim3 threads, int shared_bytes,
                         cudaStream_t stream, std::function<void()> thread);

}  // namespace attend::emulator
