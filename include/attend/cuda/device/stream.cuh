#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <map>

#include "attend/cuda/device/outbox.cuh"

namespace attend::cuda {

__global__ void do_nothing(int) {}

DeviceInfo device_info() try {
  int device = 0;
  cudaDeviceProp properties{};
  check(cudaGetDevice(&device), "looking for a GPU");
  check(cudaGetDeviceProperties(&properties, device), "looking for a GPU");
  if (!properties.memoryPoolsSupported)
    throw DeviceError("the ", properties.name, " or its driver has no memory pools, which attend needs");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(do_nothing)),
        concat("loading kernels for the ", properties.name, ", of compute capability ", properties.major, '.',
               properties.minor)
            .c_str());
  return {.name = properties.name, .memory = static_cast<Index>(properties.totalGlobalMem)};
} catch (const DeviceError& error) {
  return {.problem = error.what()};
}

struct Stream::Staged {
  static constexpr std::size_t most_entries = 4, most_bytes = 1 << 20;

  std::mutex mutex;
  std::deque<std::pair<std::vector<std::byte>, Memory>> latest;
};

Stream::Stream(std::shared_ptr<Queue> queue)
    : queue_(std::move(queue)), staged_(std::make_shared<Staged>()) {}
Stream::Stream(cudaStream_t handle) : Stream(std::make_shared<Queue>(handle)) {}

Stream::Stream() {
  static std::mutex mutex;
  static auto& of_device = *new std::map<int, Stream>;  // never destroyed: CUDA may have ended by then
  int device = 0;
  check(cudaGetDevice(&device), "looking for a GPU");
  const std::lock_guard lock(mutex);
  *this = of_device.try_emplace(device, cudaStream_t{}).first->second;
}

Stream Stream::create() {
  OwnedStream owned = new_stream();
  cudaStream_t handle = owned.get();
  return Stream(std::make_shared<Queue>(handle, std::move(owned)));
}

cudaStream_t Stream::handle() const { return queue_->stream; }

bool Stream::operator==(const Stream& other) const {
  return handle() == other.handle() && queue_->device == other.queue_->device;
}

void Stream::synchronize() const {
  const OnDevice current(queue_->device);
  check(cudaStreamSynchronize(handle()), "running the queued work");
}

Memory Stream::allocate(Index bytes) const {
  const auto fresh = [&](Index size) {
    return Memory(queue_->allocate(size), [queue = queue_](void* memory) { queue->free(memory); });
  };
  if (!Rehearsal::current) return fresh(bytes);
  auto& blocks = Rehearsal::current->blocks;
  const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(bytes)));
  for (const auto& [spare_size, memory] : blocks) {
    if (spare_size == size && memory.use_count() == 1) return memory;
  }
  return blocks.emplace_back(size, fresh(size)).second;
}

void Stream::zero(void* device, Index bytes) const {
  if (bytes == 0) return;
  submit(*this, [&](cudaStream_t to) { check(cudaMemsetAsync(device, 0, bytes, to), "clearing memory"); });
}

void Stream::upload(void* device, const void* host, Index bytes) const {
  if (bytes == 0) return;
  const OnDevice current(queue_->device);
  if (Outbox::of(queue_->device).send(device, host, bytes, handle())) return;
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, handle()), "copying to the GPU");
  synchronize();
}

void Stream::download(void* host, const void* device, Index bytes) const {
  const OnDevice current(queue_->device);
  if (bytes > 0)
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, handle()), "copying from the GPU");
  synchronize();
}

Memory Stream::stage_bytes(std::span<const std::byte> bytes) const {
  if (bytes.empty()) return nullptr;
  if (Rehearsal* rehearsal = Rehearsal::current) {
    const Index offset = round_up(std::ssize(rehearsal->inputs), 16);
    rehearsal->inputs.resize(offset);
    rehearsal->inputs.insert(rehearsal->inputs.end(), bytes.begin(), bytes.end());
    return {Memory(), rehearsal->device_inputs ? rehearsal->device_inputs + offset : nullptr};
  }
  const std::lock_guard lock(staged_->mutex);
  auto& latest = staged_->latest;
  for (const auto& [known, memory] : latest) {
    if (known.size() == bytes.size() && std::memcmp(known.data(), bytes.data(), bytes.size()) == 0)
      return memory;
  }
  Memory memory = allocate(std::ssize(bytes));
  upload(memory.get(), bytes.data(), std::ssize(bytes));
  if (bytes.size() > Staged::most_bytes) return memory;
  if (latest.size() == Staged::most_entries) latest.pop_back();
  return latest.emplace_front(std::vector(bytes.begin(), bytes.end()), memory).second;
}

}  // namespace attend::cuda
