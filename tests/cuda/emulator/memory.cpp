// The device's memory: blocks of the heap of the exact size, which start as NaN.
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>

#include "blocks.hpp"
#include "device.hpp"

namespace attend::emulator {
namespace {

constexpr std::align_val_t alignment{256};

/// Host code that reads or writes the start of an allocation is an error to AddressSanitizer. To guard the
/// whole would cost more than most kernels do.
void guard([[maybe_unused]] const char* start, [[maybe_unused]] std::size_t bytes, bool guarded) {
  if (guarded) ASAN_POISON_MEMORY_REGION(start, std::min<std::size_t>(bytes, 1024));
  if (!guarded) ASAN_UNPOISON_MEMORY_REGION(start, std::min<std::size_t>(bytes, 1024));
}

}  // namespace

cudaError_t submit(cudaStream_t stream, std::function<void()> work, std::ptrdiff_t Counts::* count) {
  if (is_capturing(stream)) {
    stream->capture->steps.push_back(std::move(work));
    return cudaSuccess;
  }
  if (count) ++(device().counts.*count);
  for (const auto& [start, bytes] : device().allocations) guard(start, bytes, false);
  work();
  for (const auto& [start, bytes] : device().allocations) guard(start, bytes, true);
  return cudaSuccess;
}

bool is_allocated(const void* address, std::size_t bytes) {
  const std::lock_guard lock(device().mutex);
  const auto after = device().allocations.upper_bound(static_cast<const char*>(address));
  if (after == device().allocations.begin()) return false;
  const auto [start, size] = *std::prev(after);
  const auto offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
  return offset < size && bytes <= size - offset;
}

}  // namespace attend::emulator

using namespace attend::emulator;

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return call([&] {
    if (!pool) return cudaErrorInvalidValue;
    if (is_capturing(stream)) return cudaErrorStreamCaptureUnsupported;
    const std::size_t room = std::max<std::ptrdiff_t>(settings().memory - device().counts.allocated_bytes, 0);
    if (bytes > room) return cudaErrorMemoryAllocation;
    *memory = std::memset(operator new(bytes, alignment), nan_byte, bytes);
    device().allocations[static_cast<char*>(*memory)] = bytes;
    device().counts.allocated_bytes += static_cast<std::ptrdiff_t>(bytes);
    guard(static_cast<char*>(*memory), bytes, true);
    return cudaSuccess;
  });
}

/// It works with no GPU too, so that a test may take the GPU away while it has tensors.
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const std::lock_guard lock(device().mutex);
  if (is_capturing(stream)) return last_error = cudaErrorStreamCaptureUnsupported;
  const auto allocation = device().allocations.extract(static_cast<char*>(memory));
  if (!allocation) return last_error = cudaErrorInvalidValue;
  device().counts.allocated_bytes -= static_cast<std::ptrdiff_t>(allocation.mapped());
  guard(allocation.key(), allocation.mapped(), false);
  operator delete(memory, alignment);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) {
  return call([&] { return *memory = operator new(bytes), cudaSuccess; });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return call([&] {
    return is_allocated(to, bytes) ? submit(stream, [=] { std::memset(to, value, bytes); })
                                   : cudaErrorInvalidValue;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto fits = [&](const void* address, cudaMemcpyKind if_on_device) {
    return kind == if_on_device || kind == cudaMemcpyDeviceToDevice ? is_allocated(address, bytes)
                                                                    : address && !is_allocated(address, 1);
  };
  return call([&] {
    if (!fits(to, cudaMemcpyHostToDevice) || !fits(from, cudaMemcpyDeviceToHost))
      return cudaErrorInvalidValue;
    if (kind == cudaMemcpyHostToDevice) {
      device().counts.uploaded_bytes += static_cast<std::ptrdiff_t>(bytes);
      device().backlog(stream)->uploads.emplace_back(from,
                                                     std::string(static_cast<const char*>(from), bytes));
    }
    return submit(stream, [=] { std::memcpy(to, from, bytes); });
  });
}
