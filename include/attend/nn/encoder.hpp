#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "attend/cpu/backend.hpp"
#include "attend/nn/first_token_attention.hpp"

namespace attend::inline ATTEND_ISA {

/// The rows that an encoder returns. With `first_token`, its last layer skips the work for the others.
enum class EncoderOutput : std::uint8_t { all_tokens, first_token };

/// DistilBERT, BERT and RoBERTa. For inference it is immutable, and so safe to call from many threads.
template <Backend B = Cpu<>>
class Encoder {
 public:
  using Matrix = typename B::Matrix;

  Encoder(const EncoderConfig& config, EncoderParameters parameters, EncoderOutput output, B backend = B())
      : config_(config),
        backend_(std::move(backend)),
        words_(backend_.pack_table(parameters.words, config.padding)),
        positions_(backend_.pack_table(parameters.positions,
                                       config.family->counts_from_padding ? config.padding : -1)),
        token_types_(backend_.pack_table(parameters.token_types)),
        embedding_norm_(pack_norm(parameters.embedding_norm)) {
    // Most of the rounding error in an embedding comes from the last third of the layers.
    const Index fine = output == EncoderOutput::all_tokens ? ceil_div(config.layers, 3) : 0;
    for (Index i = 0; i < config.layers; ++i) {
      EncoderLayerParameters layer = std::move(parameters.layers[i]);
      if constexpr (folds) layer.fold(config.heads, backend_.executor());
      add_layer(layer, i >= config.layers - fine,
                output == EncoderOutput::first_token && i + 1 == config.layers);
    }
  }

  const EncoderConfig& config() const { return config_; }
  const B& backend() const { return backend_; }

  /// Hidden states: [tokens, width], or [sequences, width] for `first_token`. For one sequence and
  /// `all_tokens`, `weights` may receive the attention weights, [layers, heads, tokens, tokens].
  Matrix forward(const TokenBatch& batch, Tensor<float, 4>* weights = nullptr) const {
    const B& b = backend_;
    const EncoderDropout& dropout = config_.dropout;
    Matrix x = b.dropout(embed(batch), dropout.hidden);
    Index layer = 0;
    for (const Layer& w : layers_) {
      AttentionOptions options{.query_starts = batch.offsets,
                               .scale = folds ? std::optional(1.0) : std::nullopt};
      if (weights) options.weights = (*weights)[layer++];
      const Matrix context = attend_to_itself(x, w, batch, options);
      x = linear_norm(b, context, w.out, {.dropout = dropout.attention_output, .residual = &x},
                      w.attention_norm);
      const Matrix hidden = b.linear(x, w.up, {.activation = config_.activation});
      x = linear_norm(b, hidden, w.down, {.dropout = dropout.hidden, .residual = &x}, w.ffn_norm);
    }
    return x;
  }

 private:
  static constexpr bool folds = InferenceBackend<B>;

  struct Layer {
    typename B::Linear qkv{}, out, up, down;
    typename B::Norm attention_norm, ffn_norm;
    std::optional<FirstTokenAttention<B>> first_token{};  // in place of `qkv`
  };

  void add_layer(const EncoderLayerParameters& layer, bool fine, bool only_first_token) {
    const auto pack = [&](const Affine& linear) {
      return fine ? pack_fine_linear(backend_, linear.weight, linear.bias)
                  : backend_.pack_linear(linear.weight, linear.bias);
    };
    auto& packed = layers_.emplace_back(Layer{.out = pack(layer.out),
                                              .up = pack(layer.up),
                                              .down = pack(layer.down),
                                              .attention_norm = pack_norm(layer.attention_norm),
                                              .ffn_norm = pack_norm(layer.ffn_norm)});
    if (only_first_token) {
      packed.first_token.emplace(backend_, layer, config_.heads);
    } else {
      packed.qkv = pack(layer.qkv());
    }
  }

  auto pack_norm(const Affine& norm) const {
    return backend_.pack_norm(norm.weight, norm.bias, config_.epsilon, true);
  }

  Matrix embed(const TokenBatch& batch) const {
    std::vector<TokenId> positions(batch.ids.size());
    for (Index s = 0; s < batch.sequences(); ++s) {
      const Index length = batch.offsets[s + 1] - batch.offsets[s];
      if (length < 1 || length > config_.max_length()) {
        throw ArgumentError("Encoder: got a sequence of ", length, " tokens, expected 1 to ",
                            config_.max_length());
      }
      config_.number_tokens(std::span(batch.ids).subspan(batch.offsets[s], length),
                            &positions[batch.offsets[s]]);
    }
    if (!batch.positions.empty()) positions = batch.positions;
    if (positions.size() != batch.ids.size())
      throw ArgumentError("Encoder: got ", positions.size(), " positions for ", batch.tokens(), " tokens");
    std::vector<TokenId> types = batch.types;
    types.resize(batch.ids.size());
    std::vector<Lookup<const typename B::Table*>> lookups{{batch.ids, &words_}};
    if (config_.token_types > 0) lookups.push_back({types, &token_types_});
    lookups.push_back({positions, &positions_});
    return embed_norm(backend_, lookups, embedding_norm_);
  }

  /// Where only the first tokens go on, the result has only their rows, and so has x afterwards.
  Matrix attend_to_itself(Matrix& x, const Layer& w, const TokenBatch& batch,
                          AttentionOptions& options) const {
    const B& b = backend_;
    if (!w.first_token)
      return b.attention(b.linear(x, w.qkv, {}), config_.heads, options, config_.dropout.attention);
    const std::vector<Index> one_each = batch.one_row_each();
    options.key_starts = std::exchange(options.query_starts, one_each);
    const Matrix all = std::exchange(x, b.select_rows(x, batch.first_tokens()));
    return w.first_token->forward(b, x, all, options, config_.dropout.attention);
  }

  EncoderConfig config_;
  B backend_;
  typename B::Table words_, positions_, token_types_;
  typename B::Norm embedding_norm_;
  std::vector<Layer> layers_;
};

}  // namespace attend::inline ATTEND_ISA
