#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "attend/cuda/stream.hpp"
#include "attend/models/precision.hpp"
#include "attend/runtime/thread_pool.hpp"

namespace attend::inline ATTEND_ISA {

/// `automatic` is a GPU if the build and the machine have one with the precision, and otherwise the CPU.
enum class Device : std::uint8_t { automatic, cpu, cuda };

inline constexpr std::array<std::pair<std::string_view, Device>, 3> device_names{
    {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"cuda", Device::cuda}}};

struct LoadOptions {
  Precision precision = Precision::fp32;
  Device device = Device::automatic;
  /// Where a model on a GPU queues its work. By default it has a stream of its own.
  std::optional<cuda::Stream> stream{};
  /// Gives the model a pool of its own, of at most this many threads and no more than there are usable
  /// CPUs. With zero it uses the process-wide pool.
  int threads = 0;
  /// Runs the model on the host's threads instead.
  std::shared_ptr<Executor> executor{};
  /// An int8 classifier runs a text again in int16 if rounding may have changed its label.
  bool recheck = true;

  std::shared_ptr<Executor> make_executor() const {
    if (executor) return executor;
    return threads == 0 ? shared_executor() : ThreadPool::at_most(threads);
  }
};

}  // namespace attend::inline ATTEND_ISA
