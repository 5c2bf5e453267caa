// What tells the encoder families apart: the keys of their configs and the names of their tensors.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attend/io/fixed_settings.hpp"
#include "attend/nn/activation_config.hpp"

namespace attend::inline ATTEND_ISA {

struct EncoderFamily {
  struct Keys {
    const char *width, *layers, *heads, *ffn_width, *activation, *dropout, *attention_dropout, *head_dropout;
  };
  struct Names {
    const char *layer, *query, *key, *value, *out, *attention_norm, *up, *down, *ffn_norm;
  };
  /// The standard head is classifier(activation(pooler(first token))).
  struct Head {
    const char* pooler = nullptr;
    const char* classifier = "classifier";
    Activation activation = Activation::tanh;
    bool prefixed = false;     ///< the pooler belongs to the encoder
    bool drops_input = false;  ///< dropout comes before the pooler too
  };

  std::string_view model_type{};  ///< also the prefix of its tensors
  const char* classifier_class = nullptr;
  Keys keys{"hidden_size", "num_hidden_layers",   "num_attention_heads",          "intermediate_size",
            "hidden_act",  "hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout"};
  Names names{"encoder.layer.",       "attention.self.query",   "attention.self.key",
              "attention.self.value", "attention.output.dense", "attention.output.LayerNorm",
              "intermediate.dense",   "output.dense",           "output.LayerNorm"};
  bool distilled = false;            ///< no token types, a fixed epsilon, and dropouts of its own
  bool counts_from_padding = false;  ///< positions start after the padding id, and skip padding tokens
  Head head{};
};

inline constexpr std::array<EncoderFamily, 3> encoder_families{{
    {.model_type = "distilbert",
     .classifier_class = "DistilBertForSequenceClassification",
     .keys = {"dim", "n_layers", "n_heads", "hidden_dim", "activation", "dropout", "attention_dropout",
              "seq_classif_dropout"},
     .names = {"transformer.layer.", "attention.q_lin", "attention.k_lin", "attention.v_lin",
               "attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"},
     .distilled = true,
     .head = {.pooler = "pre_classifier", .activation = Activation::relu}},
    {.model_type = "bert",
     .classifier_class = "BertForSequenceClassification",
     .head = {.pooler = "pooler.dense", .prefixed = true}},
    {.model_type = "roberta",
     .classifier_class = "RobertaForSequenceClassification",
     .counts_from_padding = true,
     .head = {.pooler = "classifier.dense", .classifier = "classifier.out_proj", .drops_input = true}},
}};

/// The rates that training uses.
struct EncoderDropout {
  double hidden = 0;            ///< after the embeddings and after each FFN
  double attention = 0;         ///< on the attention weights
  double attention_output = 0;  ///< after the attention's output layer
  double head = 0;              ///< after the standard head's pooler
};

struct EncoderConfig {
  const EncoderFamily* family = nullptr;
  Index vocabulary = 0;
  Index positions = 0;  ///< the rows of their table
  Index token_types = 0;
  Index width = 0;
  Index layers = 0;
  Index heads = 0;
  Index ffn_width = 0;
  Activation activation = Activation::gelu;
  double epsilon = 1e-12;
  TokenId padding = 0;
  EncoderDropout dropout;

  explicit EncoderConfig(const Config& config) : family(&family_of(config)) {
    require_fixed(config, fixed_settings::model);
    require_fixed(config, fixed_settings::encoder);
    // Transformers takes BERT's names for these three in every family, and ahead of the family's own.
    const auto size = [&](const char* EncoderFamily::Keys::* key) {
      const char* usual = EncoderFamily().keys.*key;
      return config.size(config.has(usual) ? usual : family->keys.*key);
    };
    vocabulary = config.size("vocab_size");
    positions = config.size("max_position_embeddings");
    width = size(&EncoderFamily::Keys::width);
    layers = size(&EncoderFamily::Keys::layers);
    heads = size(&EncoderFamily::Keys::heads);
    ffn_width = config.size(family->keys.ffn_width);
    activation = read_activation(config, family->keys.activation, "gelu");
    padding = config.get("pad_token_id", family->counts_from_padding ? 1 : 0);
    dropout.hidden = config.fraction(family->keys.dropout, 0.1);
    dropout.attention = config.fraction(family->keys.attention_dropout, 0.1);
    dropout.head = config.fraction(family->keys.head_dropout, family->distilled ? 0.2 : dropout.hidden);
    if (!family->distilled) {
      dropout.attention_output = dropout.hidden;
      token_types = config.size("type_vocab_size", 2);
      epsilon = config.fraction("layer_norm_eps", epsilon);
    }
    if (width % heads != 0)
      throw FileError(config.name(), ": ", heads, " heads do not divide the width ", width);
    if (family->counts_from_padding && (padding < 0 || max_length() < 1))
      throw FileError(config.name(), ": \"pad_token_id\" is ", padding, ", expected 0 to ", positions - 2);
  }

  /// The most tokens in a sequence.
  Index max_length() const { return family->counts_from_padding ? positions - padding - 1 : positions; }

  /// Writes the position of each token of one sequence.
  void number_tokens(std::span<const TokenId> ids, TokenId* out) const {
    TokenId next = family->counts_from_padding ? padding + 1 : 0;
    for (const TokenId id : ids) *out++ = family->counts_from_padding && id == padding ? padding : next++;
  }

 private:
  static const EncoderFamily& family_of(const Config& config) {
    auto type = config.get<std::string>("model_type", "");
    // The oldest configs have no type, and RoBERTa's keys are BERT's.
    for (const std::string& name :
         type.empty() ? config.list<std::string>("architectures") : std::vector<std::string>()) {
      if (name.starts_with("Roberta")) type = "roberta";
    }
    for (const EncoderFamily& family : encoder_families) {
      if (type.empty() ? config.has(family.keys.width) : type == family.model_type) return family;
    }
    throw FileError(config.name(), ": the model_type \"", excerpt(type),
                    "\" is not a supported encoder; these are: ",
                    comma_separated(encoder_families, &EncoderFamily::model_type));
  }
};

}  // namespace attend::inline ATTEND_ISA
