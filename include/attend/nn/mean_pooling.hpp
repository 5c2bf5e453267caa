#pragma once

#include <vector>

#include "attend/backend/concept.hpp"

namespace attend::inline ATTEND_ISA {

/// The mean of each sequence's rows. It is attention from a query of zeros, which weighs all tokens alike, so
/// no back end needs a kernel for it.
template <Backend B>
class MeanPooling {
 public:
  MeanPooling(const B& backend, Index width, Index heads)
      : zeros_(backend.pack_table(Parameter<>::of(Tensor<float, 2>(1, width)))),
        heads_(heads),
        size_(width / heads) {}

  /// From [tokens, width] to [sequences, width].
  typename B::Matrix forward(const B& b, const typename B::Matrix& x, const TokenBatch& batch) const {
    const auto queries = b.embed(std::vector<TokenId>(batch.sequences()), zeros_, nullptr);
    const std::vector<Index> one_each = batch.one_row_each();
    const auto tokens = x.heads(0, heads_, size_);
    return b.grouped_attention(queries.heads(0, heads_, size_), tokens, tokens,
                               {.query_starts = one_each, .key_starts = batch.offsets}, 0);
  }

 private:
  typename B::Table zeros_;
  Index heads_, size_;
};

}  // namespace attend::inline ATTEND_ISA
