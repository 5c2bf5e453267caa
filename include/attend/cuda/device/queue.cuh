// What stands behind a Stream, and the one way in which work is queued.
#pragma once

#include <cublasLt.h>

#include <limits>
#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "attend/cuda/device/instructions.cuh"
#include "attend/cuda/launchers.hpp"

namespace attend::cuda {

/// It clears an error, or the host's next check would find it again.
inline bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

inline void check(cudaError_t status, const char* what) {
  if (!succeeded(status)) throw DeviceError("CUDA: ", what, ": ", cudaGetErrorString(status));
}

inline void check(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw DeviceError("cuBLASLt: ", what, ": ", cublasLtGetStatusString(status));
}

/// A failure to destroy a handle has nowhere to go, and is usual once the process is ending.
template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

inline OwnedStream new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return OwnedStream(stream);
}

/// Makes a GPU current for a while.
class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device), before_(device) {
    check(cudaGetDevice(&before_), "finding the current GPU");
    if (before_ != device_) check(cudaSetDevice(device_), "choosing a GPU");
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  int device_, before_;
};

class Queue {
 public:
  explicit Queue(cudaStream_t handle, OwnedStream owned = nullptr)
      : stream(handle), owned_(std::move(owned)) {
    check(cudaGetDevice(&device), "finding the current GPU");
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
    pool_.reset(pool);
    auto keep_all = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
          "setting up a memory pool");
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { free(workspace); }

  void* allocate(Index bytes) {
    const OnDevice current(device);
    void* memory = nullptr;
    const cudaError_t status =
        cudaMallocFromPoolAsync(&memory, std::max<Index>(bytes, 1), pool_.get(), stream);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw DeviceError("the GPU is out of memory: it has no room for ", ceil_div(bytes, 1 << 20),
                        " MB more");
    }
    check(status, "allocating memory");
    return memory;
  }

  void free(void* memory) const noexcept try {
    const OnDevice current(device);
    if (memory != nullptr) check(cudaFreeAsync(memory, stream), "freeing memory");
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): as for a Destroyer
  }

  int device = 0;
  cudaStream_t stream;

  // A product may be several kernels that share the workspace, so no other may be queued between them.
  std::mutex products;
  void* workspace = nullptr;

 private:
  OwnedStream owned_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
};

/// While a thread has one, its work is a graph's: memory comes from blocks that stay where they are, inputs
/// gather in one buffer, and kernels go to the stream that captures them, or nowhere.
struct Rehearsal {
  using Blocks = std::vector<std::pair<Index, Memory>>;  ///< with their sizes
  static inline thread_local Rehearsal* current = nullptr;

  explicit Rehearsal(Blocks& blocks, cudaStream_t capture = nullptr, void* device_inputs = nullptr)
      : blocks(blocks), capture(capture), device_inputs(static_cast<std::byte*>(device_inputs)) {
    current = this;
  }
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() { current = nullptr; }

  Blocks& blocks;
  cudaStream_t capture;
  std::byte* device_inputs;
  std::vector<std::byte> inputs;
};

/// Calls `send(cudaStream_t)` to queue something, unless a graph will.
template <class Send>
void submit(const Stream& stream, const Send& send) {
  const Rehearsal* rehearsal = Rehearsal::current;
  if (rehearsal && !rehearsal->capture) return;
  const OnDevice current(stream.queue().device);
  send(rehearsal ? rehearsal->capture : stream.handle());
}

/// Blocks lie along one axis, since the others end at 65,535.
struct Grid {
  Index blocks;
  dim3 threads;
  int shared_bytes = 0;
};

template <class Arguments>
void run(const Stream& stream, const char* name, void (*kernel)(Arguments), const Grid& grid,
         const Arguments& arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks > std::numeric_limits<int>::max())
    throw ArgumentError(name, ": ", grid.blocks, " blocks are too many for one launch");
  submit(stream, [&](cudaStream_t handle) {
    if (grid.shared_bytes > 48 * 1024) {
      check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                                 cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes),
            name);
    }
    check(ptx::start(kernel, static_cast<unsigned>(grid.blocks), grid.threads, grid.shared_bytes, handle,
                     arguments),
          name);
  });
}

}  // namespace attend::cuda
