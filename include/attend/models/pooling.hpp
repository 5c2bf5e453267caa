// From the states of a text's tokens to one vector, in each way that sentence-transformers has.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "attend/core/view.hpp"

namespace attend::inline ATTEND_ISA {

enum class Pooling : std::uint8_t { first_token, max, mean, sum_over_root, weighted_mean, last_token };

struct PoolingName {
  Pooling mode;
  std::string_view name;
  const char* older_flag;
};

/// In the order that older configs join them in.
inline constexpr std::array<PoolingName, 6> pooling_names{{
    {Pooling::first_token, "cls", "pooling_mode_cls_token"},
    {Pooling::max, "max", "pooling_mode_max_tokens"},
    {Pooling::mean, "mean", "pooling_mode_mean_tokens"},
    {Pooling::sum_over_root, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {Pooling::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {Pooling::last_token, "lasttoken", "pooling_mode_lasttoken"},
}};

/// Appends the pooling of the rows of `states` [tokens, width] from `first`, of which there is at least one.
inline void pool(Pooling mode, TensorView<const float, 2> states, Index first, std::vector<float>& out) {
  if (mode == Pooling::last_token) first = states.shape(0) - 1;
  const Index end = mode == Pooling::first_token ? first + 1 : states.shape(0);
  std::vector<double> pooled(states.shape(1), mode == Pooling::max ? -HUGE_VAL : 0);
  double total = 0;
  for (Index token = first; token < end; ++token) {
    const double weight = mode == Pooling::weighted_mean ? static_cast<double>(token + 1) : 1;
    total += weight;
    for (Index i = 0; i < states.shape(1); ++i) {
      const double value = states(token, i);
      // The product is exact in double, so it does not matter whether the compiler fuses it with the sum.
      pooled[i] = mode == Pooling::max ? std::max(pooled[i], value) : pooled[i] + weight * value;
    }
  }
  const double divisor = mode == Pooling::max ? 1 : mode == Pooling::sum_over_root ? std::sqrt(total) : total;
  for (const double value : pooled) out.push_back(static_cast<float>(value / divisor));
}

}  // namespace attend::inline ATTEND_ISA
