#pragma once

#include "attend/backend/attention_options.hpp"

namespace attend::inline ATTEND_ISA {

/// Gives the back end B self-attention on a fused matrix, by way of its `grouped_attention`.
template <class B>
struct SelfAttention {
  /// `qkv` is [Q | K | V], each of `heads` heads.
  template <class Matrix>
  Matrix attention(const Matrix& qkv, Index heads, const AttentionOptions& options,
                   double dropout = 0) const {
    if (heads < 1 || qkv.columns() % (3 * heads) != 0)
      throw ArgumentError("attention: a width of ", qkv.columns(), " is not Q, K and V of ", heads, " heads");
    const auto part = [&](Index i) { return qkv.heads(i * heads, heads, qkv.columns() / (3 * heads)); };
    return static_cast<const B&>(*this).grouped_attention(part(0), part(1), part(2), options, dropout);
  }
};

}  // namespace attend::inline ATTEND_ISA
