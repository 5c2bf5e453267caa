#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "attend/cpu/backend.hpp"
#include "attend/nn/first_token_attention.hpp"

namespace attend::inline ATTEND_ISA {

/// The rows that an encoder returns. With `first_token`, its last layer computes no others.
enum class EncoderOutput : std::uint8_t { all_tokens, first_token };

/// DistilBERT and BERT. Immutable once built, so safe to call from many threads.
template <Backend B = Cpu<>>
class Encoder {
 public:
  using Matrix = typename B::Matrix;

  Encoder(const EncoderConfig& config, EncoderParameters parameters, EncoderOutput output, B backend = B())
      : config_(config),
        backend_(std::move(backend)),
        words_(backend_.pack_table(parameters.words)),
        positions_(backend_.pack_table(parameters.positions)),
        token_types_(backend_.pack_table(parameters.token_types)),
        embedding_norm_(pack_norm(parameters.embedding_norm)) {
    for (EncoderLayerParameters& stored : parameters.layers) {
      const bool last = &stored == &parameters.layers.back();
      EncoderLayerParameters layer = std::move(stored);  // dropped once packed, which frees the file's pages
      layer.fold(config.heads, backend_.executor());
      Layer& packed = layers_.emplace_back(Layer{.out = pack(layer.out),
                                                 .up = pack(layer.up),
                                                 .down = pack(layer.down),
                                                 .attention_norm = pack_norm(layer.attention_norm),
                                                 .ffn_norm = pack_norm(layer.ffn_norm)});
      if (output == EncoderOutput::first_token && last) {
        packed.first_token.emplace(backend_, layer, config.heads);
      } else {  // only the leading outputs, Q's, have a bias
        packed.qkv = pack({Parameter<>::stack({layer.query.weight, layer.key.weight, layer.value.weight}),
                           layer.query.bias});
      }
    }
  }

  const EncoderConfig& config() const { return config_; }
  const B& backend() const { return backend_; }

  /// Hidden states: [tokens, width], or [sequences, width] for `first_token`.
  Matrix forward(const TokenBatch& batch) const {
    const B& b = backend_;
    Matrix x = b.norm(embed(batch), embedding_norm_);
    for (const Layer& w : layers_) {
      x = b.norm(attend_with_residual(x, w, batch), w.attention_norm);
      const Matrix hidden = b.linear(x, w.up, {.activation = config_.activation});
      x = b.norm(b.linear(hidden, w.down, {.residual = &x}), w.ffn_norm);
    }
    return x;
  }

 private:
  struct Layer {
    typename B::Linear qkv{}, out, up, down;
    typename B::Norm attention_norm, ffn_norm;
    std::optional<FirstTokenAttention<B>> first_token{};  // in place of `qkv`
  };

  auto pack(const Affine& linear) const { return backend_.pack_linear(linear.weight, linear.bias); }
  auto pack_norm(const Affine& norm) const {
    return backend_.pack_norm(norm.weight, norm.bias, config_.epsilon, true);
  }

  Matrix embed(const TokenBatch& batch) const {
    std::vector<TokenId> positions(batch.ids.size());
    for (Index s = 0; s < batch.sequences(); ++s) {
      const Index length = batch.offsets[s + 1] - batch.offsets[s];
      if (length < 1 || length > config_.positions) {
        throw ArgumentError("Encoder: got a sequence of ", length, " tokens, expected 1 to ",
                            config_.positions);
      }
      std::iota(positions.begin() + batch.offsets[s], positions.begin() + batch.offsets[s + 1], 0);
    }
    Matrix x = backend_.embed(batch.ids, words_, nullptr);
    if (config_.token_types > 0) x = backend_.embed(std::vector<TokenId>(batch.ids.size()), token_types_, &x);
    return backend_.embed(positions, positions_, &x);
  }

  Matrix attend_with_residual(const Matrix& x, const Layer& w, const TokenBatch& batch) const {
    const B& b = backend_;
    if (w.first_token) {
      const Matrix first = b.select_rows(x, batch.first_tokens());
      return b.linear(w.first_token->forward(b, first, x, batch), w.out, {.residual = &first});
    }
    const Matrix context =
        b.attention(b.linear(x, w.qkv, {}), config_.heads, {.query_starts = batch.offsets, .scale = 1});
    return b.linear(context, w.out, {.residual = &x});
  }

  EncoderConfig config_;
  B backend_;
  typename B::Table words_, positions_, token_types_;
  typename B::Norm embedding_norm_;
  std::vector<Layer> layers_;
};

}  // namespace attend::inline ATTEND_ISA
