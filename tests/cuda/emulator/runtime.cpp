// Stands in for CUDA's runtime, with one GPU.
#include "runtime.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "blocks.hpp"
#include "device.hpp"
#include "instructions.hpp"

namespace attend::emulator {
namespace {

/// Gives a new handle.
template <class Handle>
cudaError_t create(Handle** handle, Handle value = {}) {
  return call([&] { return *handle = new Handle(std::move(value)), cudaSuccess; });
}

template <class Handle>
cudaError_t destroy(Handle* handle) {
  delete handle;
  return cudaSuccess;
}

/// Fails if the source of one of the stream's uploads has changed.
cudaError_t catch_up(cudaStream_t stream) {
  const std::lock_guard lock(device().mutex);
  const auto backlog = device().backlog(stream);
  device().backlogs.erase(stream);
  return valid_if(std::ranges::all_of(backlog->uploads, [](const auto& upload) {
    return std::memcmp(upload.first, upload.second.data(), upload.second.size()) == 0;
  }));
}

}  // namespace

Settings& settings() {
  static Settings only;
  return only;
}

Counts counts() {
  const std::lock_guard lock(device().mutex);
  return device().counts;
}

cudaError_t queue_product(cudaStream_t stream, std::function<void()> product) {
  return call([&] { return submit(stream, std::move(product), &Counts::kernel_launches); });
}

cudaError_t queue_kernel(const void* kernel, unsigned blocks, dim3 threads, int shared_bytes,
                         cudaStream_t stream, std::function<void()> thread) {
  return call([&] {
    const double count = 1.0 * threads.x * threads.y * threads.z;
    if (blocks == 0 || blocks > 0x7fffffff || count == 0 || count > most_threads || threads.z > 64)
      return cudaErrorInvalidConfiguration;
    const int limit = device().shared_limits.try_emplace(kernel, 48 << 10).first->second;
    if (shared_bytes < 0 || shared_bytes > limit) return cudaErrorInvalidValue;
    return submit(
        stream,
        [=, thread = std::move(thread)] { run_grid(blocks, threads, shared_bytes, thread, end_block); },
        &Counts::kernel_launches);
  });
}

}  // namespace attend::emulator

using namespace attend::emulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaSuccess) return "no error";
  if (error == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  if (error == cudaErrorInvalidConfiguration) return "invalid configuration argument";
  return error == cudaErrorInvalidValue ? "invalid argument" : "operation not permitted in this state";
}

cudaError_t cudaGetDevice(int* number) {
  return call([&] { return *number = 0, cudaSuccess; });
}
cudaError_t cudaSetDevice(int number) {
  return call([&] { return valid_if(number == 0); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int number) {
  *properties = {};
  std::ranges::copy("emulated GPU", properties->name);
  properties->major = settings().warpgroups ? 9 : 8;
  properties->memoryPoolsSupported = settings().memory_pools;
  properties->totalGlobalMem = settings().memory;
  return cudaSetDevice(number);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  return call([&] { return *attributes = {}, cudaSuccess; });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute name, int value) {
  return call([&] {
    if (name != cudaFuncAttributeMaxDynamicSharedMemorySize || value > most_shared_bytes)
      return cudaErrorInvalidValue;
    return device().shared_limits[kernel] = value, cudaSuccess;
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (!settings().memory_pools) return call([] { return cudaErrorNotSupported; });
  const bool valid = properties->allocType == cudaMemAllocationTypePinned &&
                     properties->location.type == cudaMemLocationTypeDevice && properties->location.id == 0;
  return valid ? create(pool) : call([] { return cudaErrorInvalidValue; });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr name, void* value) {
  return call([&] { return valid_if(pool && name == cudaMemPoolAttrReleaseThreshold && value); });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return destroy(pool); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return create(stream); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  require(catch_up(stream) == cudaSuccess, "the source of an upload changed before its stream was awaited");
  return destroy(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] {
    ++device().counts.waits;
    return is_capturing(stream) ? cudaErrorStreamCaptureUnsupported : catch_up(stream);
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return create(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] { return event->pending = device().backlog(stream), cudaSuccess; });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call([&] { return event->pending.expired() ? cudaSuccess : cudaErrorNotReady; });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return call([&] {
    if (!stream || stream->capture) return cudaErrorStreamCaptureUnsupported;
    return stream->capture = std::make_unique<CUgraph_st>(), cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    return is_capturing(stream) ? (*graph = stream->capture.release(), cudaSuccess) : cudaErrorIllegalState;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  return create(ready, {*graph});
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  const auto replay = [graph] {
    for (const auto& step : graph->steps) step();
  };
  return call([&] { return submit(stream, replay, &Counts::graph_launches); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return destroy(graph); }
