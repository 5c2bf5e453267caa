#pragma once

#include <cstdint>

#include "attend/ops/rope_options.hpp"

namespace attend::inline ATTEND_ISA {

struct RopeAttentionConfig {
  Index hidden_size = 0;
  Index num_heads = 0;
  Index kv_heads = 0;   ///< zero means `num_heads`
  Index head_size = 0;  ///< zero means `hidden_size / num_heads`
  RopeOptions rope{};
  std::uint64_t seed = 0;  ///< for random weights

  /// Checks the sizes, and fills in those that are zero.
  RopeAttentionConfig completed() const {
    const auto checked = [](const char* name, Index size) {
      constexpr Index most = Index{1} << 24;
      if (size >= 1 && size <= most) return size;
      throw ArgumentError("RopeAttention: ", name, " is ", size, ", expected 1 to ", most);
    };
    const auto quotient = [&](const char* name, Index size, const char* divisor_name, Index divisor) {
      if (checked(name, size) % checked(divisor_name, divisor) == 0) return size / divisor;
      throw ArgumentError("RopeAttention: ", divisor_name, ' ', divisor, " does not divide ", name, ' ',
                          size);
    };
    RopeAttentionConfig full = *this;
    if (kv_heads == 0) full.kv_heads = num_heads;
    if (head_size == 0) full.head_size = quotient("hidden_size", hidden_size, "num_heads", num_heads);
    quotient("num_heads", num_heads, "kv_heads", full.kv_heads);
    checked("hidden_size", hidden_size);
    detail::checked_rotary_size("RopeAttention", checked("head_size", full.head_size), rope.rotary_size);
    detail::check_rope_options("RopeAttention", rope);
    return full;
  }
};

}  // namespace attend::inline ATTEND_ISA
