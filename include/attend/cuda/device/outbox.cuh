// Page-locked memory for small uploads. CUDA may read the source of a copy at any time until the stream has
// passed it, so a copy from here spares the host that wait.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <list>
#include <map>

#include "attend/cuda/device/queue.cuh"

namespace attend::cuda {

class Outbox {
 public:
  /// One for each GPU, and never destroyed: freeing page-locked memory waits for the whole GPU.
  static Outbox& of(int device) {
    static std::mutex mutex;
    static auto& of_device = *new std::map<int, Outbox>;
    const std::lock_guard lock(mutex);
    return of_device[device];
  }

  /// Queues a copy that does not depend on `host`. Returns false, with nothing queued, if there is no room.
  bool send(void* device, const void* host, std::size_t bytes, cudaStream_t stream) {
    if (bytes > largest) return false;
    const std::size_t size = std::bit_ceil(std::max(bytes, smallest));
    const std::lock_guard lock(mutex_);
    std::list<Slot>& ring = rings_[size];
    if ((ring.empty() || !ring.front().was_read()) && !add_slot(ring, size)) return false;
    ring.splice(ring.end(), ring, ring.begin());
    const Slot& slot = ring.back();
    std::memcpy(slot.memory, host, bytes);
    check(cudaMemcpyAsync(device, slot.memory, bytes, cudaMemcpyHostToDevice, stream), "copying to the GPU");
    check(cudaEventRecord(slot.read.get(), stream), "copying to the GPU");
    return true;
  }

 private:
  static constexpr std::size_t smallest = 16 << 10, largest = 512 << 10, bytes_of_each_size = 4 << 20;

  struct Slot {
    void* memory;
    Owned<cudaEvent_t, cudaEventDestroy> read;

    bool was_read() const { return succeeded(cudaEventQuery(read.get())); }
  };

  static bool add_slot(std::list<Slot>& ring, std::size_t size) {
    if (ring.size() * size >= bytes_of_each_size) return false;
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    Slot slot{nullptr, decltype(Slot::read)(event)};
    if (!succeeded(cudaHostAlloc(&slot.memory, size, cudaHostAllocDefault))) return false;
    ring.push_front(std::move(slot));
    return true;
  }

  std::mutex mutex_;
  std::map<std::size_t, std::list<Slot>> rings_;  // by size, and each list from the longest unused
};

}  // namespace attend::cuda
