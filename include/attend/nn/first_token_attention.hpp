// Self-attention for each sequence's first token, which is all that a classifier's last layer needs.
#pragma once

#include <type_traits>
#include <vector>

#include "attend/backend/concept.hpp"
#include "attend/backend/token_batch.hpp"
#include "attend/nn/encoder_parameters.hpp"

namespace attend::inline ATTEND_ISA {

/// One query over every token's key and value.
template <Backend B>
class FirstQueryAttention {
  using Matrix = typename B::Matrix;

 public:
  FirstQueryAttention(const B& backend, const EncoderLayerParameters& layer, Index heads)
      : query_(backend.pack_linear(layer.query.weight, layer.query.bias)),
        keys_and_values_(backend.pack_linear(Parameter<>::stack({layer.key.weight, layer.value.weight}),
                                             Parameter<>::stack({layer.key.bias, layer.value.bias}))),
        heads_(heads),
        size_(layer.query.weight.rows / heads) {}

  /// `first` [sequences, width] holds the first tokens of x [tokens, width].
  Matrix forward(const B& b, const Matrix& first, const Matrix& x, const AttentionOptions& options,
                 double dropout) const {
    const Matrix q = b.linear(first, query_, {}), kv = b.linear(x, keys_and_values_, {});
    return b.grouped_attention(q.heads(0, heads_, size_), kv.heads(0, heads_, size_),
                               kv.heads(heads_, heads_, size_), options, dropout);
  }

 private:
  typename B::Linear query_, keys_and_values_;
  Index heads_, size_;
};

/// The same of a folded layer, without computing any token's key or value. In each head,
/// q . (Wk x) = (Wk' q) . x, and the average of Wv x is Wv times the average of x.
template <Backend B>
class KeylessAttention {
  using Matrix = typename B::Matrix;

 public:
  KeylessAttention(const B& backend, const EncoderLayerParameters& layer, Index heads)
      : query_(backend.pack_linear(layer.query.weight, layer.query.bias)) {
    const Index size = layer.key.weight.rows / heads;
    for (Index head = 0; head < heads; ++head) {
      const Tensor<float, 2> key = layer.key.weight.slice_rows(head * size, size).tensor();
      keys_.push_back(backend.pack_linear(Parameter<>::of(Tensor<float, 2>(key.view().transpose())), {}));
      values_.push_back(backend.pack_linear(layer.value.weight.slice_rows(head * size, size), {}));
    }
  }

  Matrix forward(const B& b, const Matrix& first, const Matrix& x, const AttentionOptions& options,
                 double /*dropout*/) const {
    const Matrix queries = b.linear_per_head(b.linear(first, query_, {}), keys_);
    return b.linear_per_head(b.shared_key_attention(queries, x, options), values_);
  }

 private:
  typename B::Linear query_;
  std::vector<typename B::Linear> keys_, values_;
};

template <Backend B>
using FirstTokenAttention = std::conditional_t<SharesKeys<B>, KeylessAttention<B>, FirstQueryAttention<B>>;

}  // namespace attend::inline ATTEND_ISA
