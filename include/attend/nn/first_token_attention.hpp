#pragma once

#include <numeric>
#include <vector>

#include "attend/core/token_batch.hpp"
#include "attend/nn/backend.hpp"
#include "attend/nn/encoder_parameters.hpp"

namespace attend::inline ATTEND_ISA {

/// Self-attention for only the first token of each sequence, without computing any token's key or value.
/// In each head, q . (Wk x) = (Wk' q) . x, and the average of Wv x is Wv times the average of x.
template <Backend B>
class FirstTokenAttention {
  using Matrix = typename B::Matrix;

 public:
  /// `layer` is folded.
  FirstTokenAttention(const B& backend, const EncoderLayerParameters& layer, Index heads)
      : query_(backend.pack_linear(layer.query.weight, layer.query.bias)) {
    const Index size = layer.key.weight.rows / heads;
    for (Index head = 0; head < heads; ++head) {
      const Tensor<float, 2> key = layer.key.weight.slice_rows(head * size, size).tensor();
      keys_.push_back(backend.pack_linear(Parameter<>::of(key.view().transpose()), {}));
      values_.push_back(backend.pack_linear(layer.value.weight.slice_rows(head * size, size), {}));
    }
  }

  /// `first` [sequences, width] holds the first tokens of x [tokens, width].
  Matrix forward(const B& backend, const Matrix& first, const Matrix& x, const TokenBatch& batch) const {
    std::vector<Index> one_each(batch.offsets.size());
    std::iota(one_each.begin(), one_each.end(), 0);
    const Matrix queries = backend.linear_per_head(backend.linear(first, query_, {}), keys_);
    const Matrix averages = backend.shared_key_attention(
        queries, x, {.query_starts = one_each, .key_starts = batch.offsets, .scale = 1});
    return backend.linear_per_head(averages, values_);
  }

 private:
  typename B::Linear query_;
  std::vector<typename B::Linear> keys_, values_;
};

}  // namespace attend::inline ATTEND_ISA
