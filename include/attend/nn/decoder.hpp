#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "attend/io/checkpoint.hpp"
#include "attend/nn/decoder_config.hpp"
#include "attend/nn/rope_attention.hpp"

namespace attend::inline ATTEND_ISA {

/// Llama. Immutable once built, so safe to call from many threads, each with its own cache.
template <InferenceBackend B = Cpu<>>
class Decoder {
 public:
  using Matrix = typename B::Matrix;
  using Cache = std::vector<typename RopeAttention<float, B>::Cache>;  // one for each layer

  Decoder(const DecoderConfig& config, const ModelFiles& files, B backend = B())
      : config_(config), backend_(std::move(backend)) {
    const Checkpoint checkpoint(files);
    const Index width = config.attention.hidden_size;
    const auto linear = [&](const std::string& name, Index outputs, Index inputs) {
      return backend_.pack_linear(checkpoint.parameter(name + ".weight", {outputs, inputs}), {});
    };
    const auto rms_norm = [&](const std::string& name) {
      return backend_.pack_norm(checkpoint.parameter(name + ".weight", {width}), {}, config.epsilon, false);
    };
    // Of two tied tables, either stands in for the other. If both are stored, each is used, as in
    // Transformers.
    const auto tied = [&](const std::string& name, const std::string& other) {
      const bool stands_in = config.tied && !checkpoint.has(name) && checkpoint.has(other);
      return checkpoint.parameter(stands_in ? other : name, {config.vocabulary, width});
    };
    const Parameter<> words = tied("model.embed_tokens.weight", "lm_head.weight");
    probe_table(words);
    words_ = backend_.pack_table(words);
    head_ = backend_.pack_linear(tied("lm_head.weight", "model.embed_tokens.weight"), {});
    for (Index i = 0; i < config.layers; ++i) {
      const std::string layer = concat("model.layers.", i, '.');
      layers_.push_back({Attention::load(config.attention, checkpoint, layer + "self_attn.",
                                         {"q_proj", "k_proj", "v_proj", "o_proj"}, backend_),
                         linear(layer + "mlp.gate_proj", config.ffn_width, width),
                         linear(layer + "mlp.up_proj", config.ffn_width, width),
                         linear(layer + "mlp.down_proj", width, config.ffn_width),
                         rms_norm(layer + "input_layernorm"), rms_norm(layer + "post_attention_layernorm")});
      layers_.back().attention.rotations_ = layers_.front().attention.rotations_;
    }
    checkpoint.refuse_further_layer(concat("model.layers.", config.layers, ".input_layernorm.weight"),
                                    config.layers);
    final_norm_ = rms_norm("model.norm");
  }

  const DecoderConfig& config() const { return config_; }
  Cache make_cache(Index capacity = 0) const {
    return Cache(layers_.size(), typename Cache::value_type(capacity));
  }

  /// Reads `ids` after the tokens in `cache`, and writes the logits [vocabulary] of the token that follows.
  void forward_into(TensorView<float, 1> logits, std::span<const TokenId> ids, Cache& cache) const {
    check(logits, ids, cache);
    constexpr std::size_t chunk = B::limits.prompt;
    for (; ids.size() > chunk; ids = ids.subspan(chunk)) hidden_states(ids.first(chunk), cache);
    const Matrix last = backend_.select_rows(hidden_states(ids, cache), std::array{std::ssize(ids) - 1});
    backend_.linear_into(logits.unsqueeze(0), backend_.norm(last, final_norm_), head_);
  }

 private:
  using Attention = RopeAttention<float, B>;

  struct Layer {
    Attention attention;
    typename B::Linear gate, up, down;
    typename B::Norm attention_norm, ffn_norm;
  };

  Matrix hidden_states(std::span<const TokenId> ids, Cache& cache) const {
    const B& b = backend_;
    Matrix x = b.embed(ids, words_, nullptr);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Layer& w = layers_[i];
      x = w.attention.forward_rows(b.norm(x, w.attention_norm), {.causal = true}, &cache[i], &x);
      const Matrix normed = b.norm(x, w.ffn_norm);
      const Matrix up = b.linear(normed, w.up, {});
      const Matrix hidden = b.linear(normed, w.gate, {.activation = config_.activation, .gate = &up});
      x = b.linear(hidden, w.down, {.residual = &x});
    }
    return x;
  }

  void check(TensorView<float, 1> logits, std::span<const TokenId> ids, const Cache& cache) const {
    if (cache.size() != layers_.size())
      throw ArgumentError("Decoder: got a cache of ", cache.size(), " layers, expected ", layers_.size());
    if (logits.size() != config_.vocabulary || !logits.contiguous())
      throw ArgumentError("Decoder: got ", logits.size(), " logits, expected ", config_.vocabulary,
                          " in a row");
    if (const Index room = config_.positions - cache.front().length(); ids.empty() || std::ssize(ids) > room)
      throw ArgumentError("Decoder: got ", ids.size(), " tokens, expected at least 1 and at most ", room);
    for (const TokenId id : ids) {
      if (id < 0 || id >= config_.vocabulary)
        throw ArgumentError("Decoder: the token id ", id, " is outside [0, ", config_.vocabulary, ")");
    }
  }

  DecoderConfig config_;
  B backend_;
  typename B::Table words_;
  std::vector<Layer> layers_;
  typename B::Norm final_norm_;
  typename B::Linear head_;
};

}  // namespace attend::inline ATTEND_ISA
