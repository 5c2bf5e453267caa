#pragma once

#include <span>
#include <vector>

#include "attend/core/error.hpp"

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

/// How much a back end is best given at once.
struct BatchLimits {
  Index tokens, sequences;  ///< of an encoder's batch
  Index prompt;             ///< the tokens that a decoder reads together
};

/// The rows of an embedding table that ids name.
template <class Table>
struct Lookup {
  std::span<const TokenId> ids;
  Table table;
};

inline void check_ids(std::span<const TokenId> ids, Index rows) {
  for (const TokenId id : ids) {
    if (id < 0 || id >= rows)
      throw ArgumentError("embed: got the id ", id, " for a table of ", rows, " rows");
  }
}

}  // namespace attend
