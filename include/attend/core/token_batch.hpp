#pragma once

#include <span>
#include <vector>

#include "attend/core/index.hpp"

namespace attend {

/// Sequences packed end to end, with no padding. Sequence s is the tokens [offsets[s], offsets[s + 1]).
struct TokenBatch {
  std::vector<TokenId> ids;
  std::vector<Index> offsets{0};

  Index sequences() const { return std::ssize(offsets) - 1; }
  Index tokens() const { return std::ssize(ids); }
  std::span<const Index> first_tokens() const { return std::span(offsets).first(offsets.size() - 1); }

  void add(std::span<const TokenId> sequence) {
    ids.insert(ids.end(), sequence.begin(), sequence.end());
    offsets.push_back(tokens());
  }
};

}  // namespace attend
