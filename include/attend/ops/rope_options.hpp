// The settings of rotary position embeddings, and the frequencies that follow from them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// Stretches RoPE over a longer context. The members are those of `rope_parameters` in a config.json.
struct RopeScaling {
  enum class Type : std::uint8_t { none, linear, llama3, yarn };

  Type type = Type::none;
  double factor = 1;
  /// llama3 and yarn: the length that the model was first trained on.
  Index original_max_position_embeddings = 0;

  /// llama3: a pair that turns fewer than `low_freq_factor` times over that length is slowed by `factor`, one
  /// that turns more than `high_freq_factor` times is kept, and those between are blended.
  double low_freq_factor = 1;
  double high_freq_factor = 4;

  /// yarn: the same two limits, and whether they are rounded outwards to whole pairs.
  double beta_slow = 1;
  double beta_fast = 32;
  bool truncate = true;
  /// yarn: multiplies both cos and sin. The default follows from `factor`, and from the next two if both are
  /// set.
  std::optional<double> attention_factor{};
  double mscale = 0;
  double mscale_all_dim = 0;
};

struct RopeOptions {
  double theta = 10000;
  /// How many leading values of a head are rotated. Zero means all.
  Index rotary_size = 0;
  /// Pair i is the values (2i, 2i + 1), and otherwise (i, i + rotary_size / 2).
  bool interleaved = false;
  RopeScaling scaling{};
};

namespace detail {

inline Index checked_rotary_size(const char* op, Index head_size, Index rotary_size) {
  const Index size = rotary_size == 0 ? head_size : rotary_size;
  if (size < 2 || size % 2 != 0 || size > head_size) {
    throw ArgumentError(op, ": got a rotary size of ", size, " for a head size of ", head_size,
                        ", expected an even number from 2 to the head size");
  }
  return size;
}

inline void check_rope_options(const char* op, const RopeOptions& options) {
  const auto require_above = [&](const char* name, double value, double least) {
    if (!(value > least) || !std::isfinite(static_cast<float>(value))) {
      throw ArgumentError(op, ": got ", name, " = ", value, ", expected a finite number above ", least);
    }
  };
  const RopeScaling& scaling = options.scaling;
  require_above("theta", options.theta, scaling.type == RopeScaling::Type::yarn ? 1 : 0);
  if (scaling.type == RopeScaling::Type::none) return;
  require_above("factor", scaling.factor, 0);
  if (scaling.type == RopeScaling::Type::linear) return;
  require_above("original_max_position_embeddings",
                static_cast<double>(scaling.original_max_position_embeddings), 0);
  if (scaling.type == RopeScaling::Type::llama3) {
    require_above("low_freq_factor", scaling.low_freq_factor, 0);
    require_above("high_freq_factor", scaling.high_freq_factor, scaling.low_freq_factor);
  } else {
    require_above("beta_slow", scaling.beta_slow, 0);
    require_above("beta_fast", scaling.beta_fast, 0);
    require_above("attention_factor", scaling.attention_factor.value_or(1), 0);
  }
}

/// How far the frequency of one pair moves towards `frequency / factor`, from 0 to 1.
inline double rope_slowdown(const RopeOptions& options, Index size, Index pair, double frequency) {
  const RopeScaling& scaling = options.scaling;
  const double turns_per_frequency =
      static_cast<double>(scaling.original_max_position_embeddings) / (2 * std::numbers::pi);
  const auto ramp = [](double x, double zero, double one) {
    return std::clamp((x - zero) / (zero == one ? 0.001 : one - zero), 0.0, 1.0);
  };
  if (scaling.type == RopeScaling::Type::llama3) {
    return ramp(frequency, scaling.high_freq_factor / turns_per_frequency,
                scaling.low_freq_factor / turns_per_frequency);
  }
  if (scaling.type == RopeScaling::Type::yarn) {
    const auto pair_that_turns = [&](double turns) {
      return static_cast<double>(size) / 2 * std::log(turns_per_frequency / turns) / std::log(options.theta);
    };
    double fast = pair_that_turns(scaling.beta_fast);
    double slow = pair_that_turns(scaling.beta_slow);
    if (scaling.truncate) fast = std::floor(fast), slow = std::ceil(slow);
    return ramp(static_cast<double>(pair), std::max(fast, 0.0),
                std::min(slow, static_cast<double>(size - 1)));
  }
  return scaling.type == RopeScaling::Type::linear ? 1 : 0;
}

}  // namespace detail

/// The angle by which each pair turns from one position to the next. The exponent, the power and its inverse
/// are each rounded to float, as in PyTorch: at long lengths, more exact values would not match the models'.
inline std::vector<float> rope_frequencies(Index head_size, const RopeOptions& options = {},
                                           const char* op = "rope_frequencies") {
  const Index size = detail::checked_rotary_size(op, head_size, options.rotary_size);
  detail::check_rope_options(op, options);
  std::vector<float> frequencies;
  for (Index pair = 0; pair < size / 2; ++pair) {
    const double exponent = static_cast<float>(2 * pair) / static_cast<float>(size);
    const double plain = 1 / static_cast<float>(std::pow(options.theta, exponent));
    const double slowdown = detail::rope_slowdown(options, size, pair, plain);
    frequencies.push_back(static_cast<float>(
        slowdown == 0 ? plain : std::fma(slowdown, plain / options.scaling.factor - plain, plain)));
  }
  return frequencies;
}

/// What multiplies cos and sin. Only YaRN's is not 1.
inline double rope_attention_factor(const RopeScaling& scaling) {
  if (scaling.type != RopeScaling::Type::yarn) return 1;
  const auto gain = [&](double weight) {
    return std::fma(0.1 * weight, std::log(std::max(scaling.factor, 1.0)), 1);
  };
  const bool weighted = scaling.mscale != 0 && scaling.mscale_all_dim != 0;
  return scaling.attention_factor.value_or(weighted ? gain(scaling.mscale) / gain(scaling.mscale_all_dim)
                                                    : gain(1));
}

}  // namespace attend::inline ATTEND_ISA
