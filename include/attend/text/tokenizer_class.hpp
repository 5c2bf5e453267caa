// The tokenizer classes of Transformers whose steps attend has. Any other may split text by code of its own,
// which no file shows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "attend/io/json.hpp"

namespace attend::inline ATTEND_ISA::text {

struct TokenizerClass {
  enum class Kind : std::uint8_t {
    bert,       ///< also loads from vocab.txt
    roberta,    ///< also loads from vocab.json and merges.txt
    json_only,  ///< needs tokenizer.json
    generic     ///< and takes no step's settings from tokenizer_config.json
  };

  std::string_view name;  ///< without "Fast" at its end
  Kind kind;
  bool gives_token_types;
  std::string_view model_type{};  ///< that has this class when the files name none
};

inline constexpr TokenizerClass tokenizer_classes[] = {
    {"BertTokenizer", TokenizerClass::Kind::bert, true, "bert"},
    {"DistilBertTokenizer", TokenizerClass::Kind::bert, false, "distilbert"},
    {"ElectraTokenizer", TokenizerClass::Kind::bert, true, "electra"},
    {"MobileBertTokenizer", TokenizerClass::Kind::bert, true, "mobilebert"},
    {"SqueezeBertTokenizer", TokenizerClass::Kind::bert, true, "squeezebert"},
    {"ConvBertTokenizer", TokenizerClass::Kind::bert, true, "convbert"},
    {"LayoutLMTokenizer", TokenizerClass::Kind::bert, true, "layoutlm"},
    {"DPRContextEncoderTokenizer", TokenizerClass::Kind::bert, true},
    {"DPRQuestionEncoderTokenizer", TokenizerClass::Kind::bert, true, "dpr"},
    {"RobertaTokenizer", TokenizerClass::Kind::roberta, false, "roberta"},
    {"BartTokenizer", TokenizerClass::Kind::roberta, false, "bart"},
    {"LongformerTokenizer", TokenizerClass::Kind::roberta, false, "longformer"},
    {"MPNetTokenizer", TokenizerClass::Kind::json_only, false, "mpnet"},
    {"DebertaTokenizer", TokenizerClass::Kind::json_only, true, "deberta"},
    {"DebertaV2Tokenizer", TokenizerClass::Kind::json_only, true, "deberta-v2"},
    {"XLMRobertaTokenizer", TokenizerClass::Kind::json_only, false, "xlm-roberta"},
    {"CamembertTokenizer", TokenizerClass::Kind::json_only, false, "camembert"},
    {"GPT2Tokenizer", TokenizerClass::Kind::json_only, false, "gpt2"},
    {"LlamaTokenizer", TokenizerClass::Kind::generic, false},
    {"PreTrainedTokenizer", TokenizerClass::Kind::generic, false},
    {"TokenizersBackend", TokenizerClass::Kind::generic, false}};

/// The class that `config` names, or null if it names none.
inline const TokenizerClass* stated_class(const Config& config) {
  if (!config.has("tokenizer_class")) return nullptr;
  const auto name = config.get<std::string>("tokenizer_class");
  for (const TokenizerClass& known : tokenizer_classes) {
    if (name == known.name || name == concat(known.name, "Fast")) return &known;
  }
  throw FileError(
      config.name(), ": the tokenizer_class \"", excerpt(name),
      "\" is not supported; these are: ", comma_separated(tokenizer_classes, &TokenizerClass::name));
}

inline const TokenizerClass* class_of_model_type(std::string_view type) {
  for (const TokenizerClass& known : tokenizer_classes) {
    if (!type.empty() && type == known.model_type) return &known;
  }
  return nullptr;
}

}  // namespace attend::inline ATTEND_ISA::text
