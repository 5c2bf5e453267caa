// Reads the config.json of a Llama.
#pragma once

#include <string>

#include "attend/io/fixed_settings.hpp"
#include "attend/nn/activation_config.hpp"
#include "attend/nn/rope_attention_config.hpp"

namespace attend::inline ATTEND_ISA {

struct DecoderConfig {
  Index vocabulary = 0;
  Index positions = 0;
  Index layers = 0;
  Index ffn_width = 0;
  RopeAttentionConfig attention;
  Activation activation = Activation::silu;
  double epsilon = 1e-6;
  bool tied = false;  ///< the output head and the embedding table need be stored only once

  explicit DecoderConfig(const Config& config) {
    refuse_unsupported(config);
    vocabulary = config.size("vocab_size");
    positions = config.size("max_position_embeddings");
    layers = config.size("num_hidden_layers");
    ffn_width = config.size("intermediate_size");
    activation = read_activation(config, "hidden_act", "silu");
    tied = config.get("tie_word_embeddings", tied);
    epsilon = config.fraction("rms_norm_eps", epsilon);
    try {
      attention = RopeAttentionConfig{.hidden_size = config.size("hidden_size"),
                                      .num_heads = config.size("num_attention_heads"),
                                      .kv_heads = config.size("num_key_value_heads", 0),
                                      .head_size = config.size("head_dim", 0)}
                      .completed();
      attention.rope = read_rope(config);
      attention = attention.completed();
    } catch (const ArgumentError& error) {
      throw FileError(config.name(), ": ", error.what());
    }
  }

 private:
  static void refuse_unsupported(const Config& config) {
    if (const auto type = config.get<std::string>("model_type"); type != "llama")
      throw FileError(config.name(), ": the model_type \"", type, "\" cannot generate text; llama can");
    require_fixed(config, fixed_settings::model);
    require_fixed(config, fixed_settings::llama);
    const Index positions = config.size("max_position_embeddings");
    if (config.size("sliding_window", positions) < positions)
      config.refuse("sliding_window", "none, since attention in a window is not supported");
    for (const std::string& type : config.list<std::string>("layer_types")) {
      if (type != "full_attention") config.refuse("layer_types", "only \"full_attention\"");
    }
  }

  /// Transformers 4 has `rope_scaling` beside a theta at the top level, and 5 has both in `rope_parameters`.
  RopeOptions read_rope(const Config& config) const {
    const char* key = config.get("rope_scaling", Json()).empty() ? "rope_parameters" : "rope_scaling";
    if (config.has(key) && !config.at(key).is_object()) config.refuse(key, "an object");
    const Config rope(config.get(key, Json()), concat(key, " of ", config.name()));
    for (const auto& item : rope.json().items()) {
      if (item.value().is_object() && !is_tagged_float(item.value()))
        throw FileError(rope.name(), ": settings by layer type, as for \"", item.key(),
                        "\", are not supported");
    }
    const auto number = [&](const char* name, double fallback) {
      return rope.get(name, config.get(name, fallback));
    };
    // Transformers' Llama heeds it under some types of RoPE and ignores it under others.
    if (const double fraction = number("partial_rotary_factor", 1); fraction != 1) {
      throw FileError(config.name(), ": \"partial_rotary_factor\" is ", fraction,
                      ", and only 1 is supported");
    }
    return {.theta = number("rope_theta", RopeOptions().theta), .scaling = read_scaling(rope, config)};
  }

  RopeScaling read_scaling(const Config& rope, const Config& config) const {
    const auto type = rope.get("rope_type", rope.get<std::string>("type", "default"));
    RopeScaling scaling;
    if (type == "default") return scaling;
    if (type == "linear") {
      scaling.type = RopeScaling::Type::linear;
    } else if (type == "llama3") {
      scaling.type = RopeScaling::Type::llama3;
      scaling.low_freq_factor = rope.get<double>("low_freq_factor");
      scaling.high_freq_factor = rope.get<double>("high_freq_factor");
    } else if (type == "yarn") {
      scaling.type = RopeScaling::Type::yarn;
      scaling.beta_slow = rope.get("beta_slow", scaling.beta_slow);
      scaling.beta_fast = rope.get("beta_fast", scaling.beta_fast);
      scaling.truncate = rope.get("truncate", scaling.truncate);
      scaling.mscale = rope.get("mscale", scaling.mscale);
      scaling.mscale_all_dim = rope.get("mscale_all_dim", scaling.mscale_all_dim);
      if (rope.has("attention_factor")) scaling.attention_factor = rope.get<double>("attention_factor");
    } else {
      throw FileError(rope.name(), ": the type \"", type, "\" is not supported; linear, llama3 and yarn are");
    }
    scaling.factor = rope.get<double>("factor");
    const char* original = "original_max_position_embeddings";  // here the top level wins
    scaling.original_max_position_embeddings = config.size(original, rope.size(original, positions));
    return scaling;
  }
};

}  // namespace attend::inline ATTEND_ISA
