#pragma once

#include <map>

#include "attend/cuda/device/queue.cuh"

namespace attend::cuda {

struct Graphs::State {
  static constexpr std::size_t most_graphs = 1024;

  struct Graph {
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> kernels{};
    Memory inputs{};
    const void* result = nullptr;
  };

  /// Runs the work's host code alone, and gives its result and inputs.
  std::pair<Result, std::vector<std::byte>> rehearse(const std::function<Result()>& work) {
    Rehearsal rehearsal(blocks);
    Result result = work();
    result.device = nullptr;  // a graph has its own
    return {result, std::move(rehearsal.inputs)};
  }

  Graph capture(const Stream& stream, const std::function<Result()>& work) {
    const Index input_bytes = std::ssize(rehearse(work).second);  // which also makes the blocks
    Graph graph{.inputs = stream.allocate(input_bytes)};
    const OwnedStream recorder = new_stream();
    check(cudaStreamBeginCapture(recorder.get(), cudaStreamCaptureModeRelaxed), "capturing a graph");
    Owned<cudaGraph_t, cudaGraphDestroy> captured;
    const auto end_capture = [&] {
      cudaGraph_t handle = nullptr;
      const cudaError_t status = cudaStreamEndCapture(recorder.get(), &handle);
      captured.reset(handle);
      return status;
    };
    try {
      const Rehearsal rehearsal(blocks, recorder.get(), graph.inputs.get());
      graph.result = work().device.get();
    } catch (...) {
      end_capture();
      cudaGetLastError();
      throw;
    }
    check(end_capture(), "capturing a graph");
    cudaGraphExec_t kernels = nullptr;
    check(cudaGraphInstantiateWithFlags(&kernels, captured.get(), 0), "preparing a graph");
    graph.kernels.reset(kernels);
    return graph;
  }

  /// Whether the key has a graph now. The first call with it gets none: it may be the last, and it loads the
  /// kernels. A capture fails if memory is short, or if another thread waits for the whole GPU meanwhile.
  bool prepare(const Stream& stream, const Key& key, const std::function<Result()>& work) try {
    const auto found = graphs.find(key);
    if (found == graphs.end()) return false;
    if (!found->second.kernels) found->second = capture(stream, work);
    return true;
  } catch (const DeviceError&) {
    graphs.clear();
    blocks.clear();
    return false;
  }

  void remember(const Key& key) {
    if (graphs.size() == most_graphs) graphs.clear();
    graphs[key];
  }

  std::mutex mutex;  // the graphs share the blocks, so one runs at a time
  Rehearsal::Blocks blocks;
  std::map<Key, Graph> graphs;  // with no kernels for a key that was seen once
};

Graphs::Graphs(Stream stream) : stream_(std::move(stream)), state_(std::make_shared<State>()) {}

void Graphs::run(const Key& key, const std::function<Result()>& work) const {
  const std::lock_guard lock(state_->mutex);
  const OnDevice current(stream_.queue().device);
  if (!state_->prepare(stream_, key, work)) {
    const Result result = work();
    stream_.download(result.host, result.device.get(), result.bytes);
    return state_->remember(key);
  }
  const State::Graph& graph = state_->graphs[key];
  const auto [result, inputs] = state_->rehearse(work);
  stream_.upload(graph.inputs.get(), inputs.data(), std::ssize(inputs));
  {
    const std::lock_guard workspace(stream_.queue().products);
    check(cudaGraphLaunch(graph.kernels.get(), stream_.handle()), "launching a graph");
  }
  stream_.download(result.host, graph.result, result.bytes);
}

}  // namespace attend::cuda
