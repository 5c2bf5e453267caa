// The state behind the stand-in for CUDA's runtime.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "emulator.hpp"
#include "runtime.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
struct CUgraph_st {
  std::vector<std::function<void()>> steps;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st {
  std::weak_ptr<void> pending;
};
struct CUmemPoolHandle_st {};
struct CUstream_st {
  std::unique_ptr<CUgraph_st> capture;
};
// NOLINTEND(readability-identifier-naming)

namespace attend::emulator {

/// What a stream was given since it was last awaited, which a GPU might not have come to yet.
struct Backlog {
  std::vector<std::pair<const void*, std::string>> uploads;  ///< each one's source, and the bytes that it had
};

struct Device {
  std::recursive_mutex mutex;
  std::map<const char*, std::size_t> allocations;
  std::map<const void*, int> shared_limits;  // of kernels
  std::map<cudaStream_t, std::shared_ptr<Backlog>> backlogs;
  std::set<std::array<std::int64_t, 4>> product_shapes;
  Counts counts;

  const std::shared_ptr<Backlog>& backlog(cudaStream_t stream) {
    return backlogs.try_emplace(stream, std::make_shared<Backlog>()).first->second;
  }
};

inline Device& device() {
  static Device& only = *new Device;  // it outlives static tensors
  return only;
}

inline thread_local cudaError_t last_error = cudaSuccess;

/// One call of the API.
template <class Body>
cudaError_t call(const Body& body) {
  const std::lock_guard lock(device().mutex);
  const cudaError_t status = settings().has_gpu ? body() : cudaErrorNoDevice;
  if (status != cudaSuccess) last_error = status;
  return status;
}

inline cudaError_t valid_if(bool condition) { return condition ? cudaSuccess : cudaErrorInvalidValue; }

inline bool is_capturing(cudaStream_t stream) { return stream && stream->capture; }

/// Runs work with the device's memory open to it, and counts it, unless the stream captures it.
cudaError_t submit(cudaStream_t stream, std::function<void()> work, std::ptrdiff_t Counts::* count = nullptr);

}  // namespace attend::emulator
