#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "attend/core/thread_pool.hpp"

namespace attend {

/// The precision of a model's products. Sums, norms and the residual stream are always fp32.
/// Each is made at load from the ordinary checkpoint; see docs/precisions.md.
enum class Precision : std::uint8_t { fp32, bf16, int16, int8 };

inline constexpr std::array<std::pair<std::string_view, Precision>, 4> precision_names{
    {{"fp32", Precision::fp32},
     {"bf16", Precision::bf16},
     {"int16", Precision::int16},
     {"int8", Precision::int8}}};

struct LoadOptions {
  Precision precision = Precision::fp32;
  /// Gives the model a pool of its own. With zero it uses the process-wide pool, of every usable CPU.
  int threads = 0;
  /// Runs the model on the host's threads instead.
  std::shared_ptr<Executor> executor{};

  std::shared_ptr<Executor> make_executor() const {
    if (executor) return executor;
    return threads == 0 ? shared_executor() : std::make_shared<ThreadPool>(threads);
  }
};

}  // namespace attend
