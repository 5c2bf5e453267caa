// A CUDA stream and its memory. These are declarations, so a file that includes them needs neither nvcc nor
// CUDA's headers. The target attend::cuda defines them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "attend/core/error.hpp"

struct CUstream_st;  // a cudaStream_t points to one

namespace attend {

/// There is no GPU that can be used, its memory is full, or a CUDA call failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

namespace cuda {

struct DeviceInfo {
  std::string problem{};  ///< why no GPU can be used; empty if one can
  std::string name{};
  Index memory = 0;  ///< in bytes
};

/// The calling thread's current GPU.
DeviceInfo device_info();

/// A count of tokens, rounded up to one of a few sizes, so that what was prepared for one batch serves
/// others.
constexpr Index coarse(Index tokens) {
  const auto power = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(tokens)));
  return round_up(tokens, std::max<Index>(power / 4, 16));
}

/// Device memory. It goes back to its stream's pool once the work that was queued before has run.
using Memory = std::shared_ptr<void>;

class Queue;

/// Where work is queued, on the GPU that was current when it was made. Copies share one pool of memory, which
/// keeps what it has used until the last copy and the last tensor are gone. Many threads may use one.
class Stream {
 public:
  /// CUDA's default stream.
  Stream();
  /// The caller's stream, which must outlive all that is made on it. Wrap it once, and copy the result.
  explicit Stream(CUstream_st* handle);
  /// A new stream, which waits for no other.
  static Stream create();

  CUstream_st* handle() const;
  bool operator==(const Stream& other) const;

  /// Waits for all that was queued, and throws if any of it failed.
  void synchronize() const;

  Memory allocate(Index bytes) const;
  void zero(void* device, Index bytes) const;
  /// Returns once `host` may be used again, which for more than 512 KB is when the stream has copied it.
  void upload(void* device, const void* host, Index bytes) const;
  /// Waits for the stream.
  void download(void* host, const void* device, Index bytes) const;

  /// A read-only copy of a small input of a kernel, such as ids or offsets. The last few are remembered, so
  /// the layers of a model share one.
  template <class T>
  std::shared_ptr<const T> stage(std::span<const T> values) const {
    return std::static_pointer_cast<const T>(stage_bytes(std::as_bytes(values)));
  }

  Queue& queue() const { return *queue_; }

 private:
  struct Staged;

  explicit Stream(std::shared_ptr<Queue> queue);
  Memory stage_bytes(std::span<const std::byte> bytes) const;

  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Staged> staged_;
};

/// Runs the work of small batches as CUDA graphs, each of which is launched at the cost of one kernel.
class Graphs {
 public:
  using Key = std::pair<Index, Index>;

  /// What the work leaves on the device, and where the host wants it.
  struct Result {
    void* host;
    Memory device;
    Index bytes;
  };

  explicit Graphs(Stream stream);

  /// Has `work` queue its kernels on the stream, and downloads its result. Calls with one key must differ
  /// only in the values that they stage. From the second on, `work` runs for those alone and a graph does the
  /// rest.
  void run(const Key& key, const std::function<Result()>& work) const;

 private:
  struct State;

  Stream stream_;
  std::shared_ptr<State> state_;
};

}  // namespace cuda
}  // namespace attend
