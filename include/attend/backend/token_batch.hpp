#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// The types and the positions are either empty or one for each id.
struct TokenSequence {
  std::span<const TokenId> ids, types{}, positions{};
};

/// Sequences packed end to end, with no padding. Sequence s is the tokens [offsets[s], offsets[s + 1]).
struct TokenBatch {
  std::vector<TokenId> ids;
  std::vector<Index> offsets{0};
  std::vector<TokenId> types{};      ///< tokens past its end have the type 0
  std::vector<TokenId> positions{};  ///< of every token; if empty, the model numbers them

  Index sequences() const { return std::ssize(offsets) - 1; }
  Index tokens() const { return std::ssize(ids); }
  std::span<const Index> first_tokens() const { return std::span(offsets).first(offsets.size() - 1); }

  /// The offsets of a result that has one row for each sequence.
  std::vector<Index> one_row_each() const {
    std::vector<Index> rows(offsets.size());
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }

  void add(std::span<const TokenId> sequence) {
    ids.insert(ids.end(), sequence.begin(), sequence.end());
    offsets.push_back(tokens());
  }

  void add_sequence(const TokenSequence& sequence) {
    if (!sequence.types.empty()) types.resize(ids.size());
    types.insert(types.end(), sequence.types.begin(), sequence.types.end());
    positions.insert(positions.end(), sequence.positions.begin(), sequence.positions.end());
    add(sequence.ids);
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

}  // namespace attend::inline ATTEND_ISA
