#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "attend/core/thread_pool.hpp"
#include "attend/cuda/stream.hpp"

namespace attend {

/// The precision of a model's products. Each is made at load from the ordinary checkpoint; see
/// docs/precisions.md. The CPU computes fp16 as fp32, and only the CPU has the integers.
enum class Precision : std::uint8_t { fp32, bf16, fp16, int16, int8 };

inline constexpr std::array<std::pair<std::string_view, Precision>, 5> precision_names{
    {{"fp32", Precision::fp32},
     {"bf16", Precision::bf16},
     {"fp16", Precision::fp16},
     {"int16", Precision::int16},
     {"int8", Precision::int8}}};

/// `automatic` is a GPU if the build and the machine have one and it has the precision, and otherwise the
/// CPU.
enum class Device : std::uint8_t { automatic, cpu, cuda };

inline constexpr std::array<std::pair<std::string_view, Device>, 3> device_names{
    {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"cuda", Device::cuda}}};

struct LoadOptions {
  Precision precision = Precision::fp32;
  Device device = Device::automatic;
  /// Where a model on a GPU queues its work. By default it has a stream of its own.
  std::optional<cuda::Stream> stream{};
  /// Gives the model a pool of its own. With zero it uses the process-wide pool, of every usable CPU.
  int threads = 0;
  /// Runs the model on the host's threads instead.
  std::shared_ptr<Executor> executor{};

  ATTEND_PER_ISA std::shared_ptr<Executor> make_executor() const {
    if (executor) return executor;
    return threads == 0 ? shared_executor() : std::make_shared<ThreadPool>(threads);
  }
};

}  // namespace attend
