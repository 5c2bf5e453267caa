// An encoder's weights by name, as a checkpoint stores them, and their folding for inference.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "attend/backend/parameter.hpp"
#include "attend/core/target.hpp"
#include "attend/cpu/sum.hpp"
#include "attend/io/checkpoint.hpp"
#include "attend/nn/encoder_config.hpp"
#include "attend/runtime/executor.hpp"

namespace attend::inline ATTEND_ISA {

/// The weight [outputs, inputs] and bias of a linear layer, or the gain and bias of a norm.
struct Affine {
  Parameter<> weight, bias;

  static Affine linear(const auto& checkpoint, const std::string& name, Index outputs, Index inputs) {
    return {checkpoint.parameter(name + ".weight", {outputs, inputs}),
            checkpoint.parameter(name + ".bias", {outputs})};
  }
  static Affine norm(const auto& checkpoint, const std::string& name, Index width) {
    return {checkpoint.parameter(name + ".weight", {width}), checkpoint.parameter(name + ".bias", {width})};
  }
};

struct EncoderLayerParameters {
  Affine query, key, value, out, attention_norm, up, down, ffn_norm;

  /// One layer for all three. Once folded, only its leading outputs have a bias.
  Affine qkv() const {
    return {Parameter<>::stack({query.weight, key.weight, value.weight}),
            key.bias ? Parameter<>::stack({query.bias, key.bias, value.bias}) : query.bias};
  }

  /// The same layer, with a softmax scale of 1 and no key or value bias. The scale moves into Q. The key bias
  /// adds the same to all of a query's scores. The weights sum to 1, so the value bias passes through `out`.
  void fold(Index heads, Executor& executor) {
    const float scale = std::sqrt(static_cast<float>(heads) / static_cast<float>(query.weight.rows));
    query = {query.weight.scaled(scale), query.bias.scaled(scale)};
    key.bias = {};

    const Tensor<float, 2> value_bias = std::exchange(value.bias, {}).tensor();
    Tensor<float, 2> out_bias = out.bias.tensor();
    parallel_ranges(executor, out_bias.size(), value_bias.size(), [&](Index i, Index end) {
      constexpr Index group = 16;  // each read of a file costs a call to the system
      const Index width = value_bias.size();
      for (auto rows = Tensor<float, 2>::uninitialized({group, width}); i < end;) {
        const Index count = std::min(group, end - i);
        out.weight.read(i, count, rows.data());
        for (Index row = 0; row < count; ++row, ++i)
          out_bias(0, i) += cpu::dot<float>(rows[row].data(), value_bias.data(), width);
      }
    });
    out.bias = Parameter<>::of(std::move(out_bias));
  }
};

/// From a Checkpoint, or from anything that answers like one. Nothing is read until a back end packs it.
struct EncoderParameters {
  std::string prefix;
  Parameter<> words, positions, token_types;
  Affine embedding_norm;
  std::vector<EncoderLayerParameters> layers;

  EncoderParameters(const auto& checkpoint, const EncoderConfig& config)
      : prefix(find_prefix(checkpoint, config)) {
    const auto table = [&](const char* name, Index rows) {
      return checkpoint.parameter(concat(prefix, "embeddings.", name, "_embeddings.weight"),
                                  {rows, config.width});
    };
    words = table("word", config.vocabulary);
    positions = table("position", config.positions);
    if (config.token_types > 0) token_types = table("token_type", config.token_types);
    embedding_norm = Affine::norm(checkpoint, prefix + "embeddings.LayerNorm", config.width);

    const auto& names = config.family->names;
    for (Index i = 0; i < config.layers; ++i) {
      const std::string layer = concat(prefix, names.layer, i, '.');
      const auto square = [&](const char* name) {
        return Affine::linear(checkpoint, layer + name, config.width, config.width);
      };
      layers.push_back({square(names.query), square(names.key), square(names.value), square(names.out),
                        Affine::norm(checkpoint, layer + names.attention_norm, config.width),
                        Affine::linear(checkpoint, layer + names.up, config.ffn_width, config.width),
                        Affine::linear(checkpoint, layer + names.down, config.width, config.ffn_width),
                        Affine::norm(checkpoint, layer + names.ffn_norm, config.width)});
    }
    if constexpr (std::same_as<decltype(checkpoint), const Checkpoint&>)
      checkpoint.refuse_further_layer(concat(prefix, names.layer, config.layers, '.', names.query, ".weight"),
                                      config.layers);
  }

 private:
  /// A bare encoder has none, and one that a user's own module holds as `self.model` has "model.".
  static std::string find_prefix(const auto& checkpoint, const EncoderConfig& config) {
    for (std::string prefix : {"", "model."}) {
      if (checkpoint.has(prefix + "embeddings.word_embeddings.weight")) return prefix;
    }
    return concat(config.family->model_type, '.');
  }
};

}  // namespace attend::inline ATTEND_ISA
