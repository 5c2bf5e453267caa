// What tokenizer_config.json and its older companions say, read as Transformers reads them.
#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/fixed_settings.hpp"
#include "attend/text/bert_normalizer.hpp"
#include "attend/text/pipeline.hpp"
#include "attend/text/tokenizer_class.hpp"
#include "attend/text/vocabulary_files.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Refuses a `kind` of `step` that is not one of the `supported`.
inline void require_kind(const Config& where, std::string_view step, std::string_view kind,
                         std::initializer_list<std::string_view> supported) {
  if (std::find(supported.begin(), supported.end(), kind) != supported.end()) return;
  throw FileError(where.name(), ": the ", step, " \"", excerpt(kind),
                  "\" is not supported; these are: ", comma_separated(supported));
}

/// An added token, given as its text or as an object.
inline AddedToken read_added_token(const Json& json, const std::string& file, bool special) {
  const Config token(json.is_string() ? Json{{"content", json}} : json, file);
  special = special || token.get("special", false);
  return {.content = std::string(checked_token(token.get<std::string>("content"), file)),
          .special = special,
          .normalized = token.get("normalized", !special),
          .single_word = token.get("single_word", false),
          .lstrip = token.get("lstrip", false),
          .rstrip = token.get("rstrip", false)};
}

/// Added tokens by the id that the files give them.
using DeclaredTokens = std::map<Index, AddedToken>;

class TokenizerConfig {
 public:
  TokenizerConfig(const ModelFiles& files, bool lowercase)
      : settings_(read(files, "tokenizer_config.json")), lowercase_(lowercase) {
    const Config model = read(files, "config.json");
    model_type_ = model.get<std::string>("model_type", "");
    stated_class_ = stated_class(settings_.has("tokenizer_class") ? settings_ : model);
    class_ = stated_class_ != nullptr ? stated_class_ : class_of_model_type(model_type_);
    require_fixed(settings_, fixed_settings::tokenizer);
    if (settings_.has("added_tokens_decoder")) {
      for (const auto& item : settings_.at("added_tokens_decoder").items()) {
        const char *begin = item.key().data(), *end = begin + item.key().size();
        Index id = -1;
        if (std::from_chars(begin, end, id).ptr != end || id < 0)
          throw FileError(settings_.name(), ": an added token has the id \"", excerpt(item.key()),
                          "\", expected a number");
        declared_[id] = read_added_token(item.value(), settings_.name(), false);
      }
      return;
    }
    Json merged = settings_.json();
    merged.update(read(files, "special_tokens_map.json").json());
    settings_ = Config(std::move(merged), settings_.name());
    std::set<std::string> specials;
    for (const AddedToken& token : special_tokens()) specials.insert(token.content);
    const Config added = read(files, "added_tokens.json");
    for (const auto& item : added.json().items()) {
      const bool special = specials.contains(item.key());
      declared_[added.get<Index>(item.key())] = read_added_token(item.key(), added.name(), special);
    }
  }

  const Config& settings() const { return settings_; }

  /// Whether text is lowercased whatever the files say.
  bool forces_lowercase() const { return lowercase_; }

  bool is(TokenizerClass::Kind kind) const { return class_ != nullptr && class_->kind == kind; }

  /// `file` holds tokens and does not say how words are split, so the class must be of the `kind` that
  /// attend reads it as. Where the files name none, a model of one family may have the tokens of another.
  void require_class_for(const File& file, TokenizerClass::Kind kind) const {
    const bool either =
        model_type_.empty() || is(TokenizerClass::Kind::bert) || is(TokenizerClass::Kind::roberta);
    if (stated_class_ != nullptr ? is(kind) : either) return;
    throw FileError(file.name(), " does not say how ",
                    class_ != nullptr ? concat(class_->name) : concat("the model_type ", shown(model_type_)),
                    " splits words; save the tokenizer with Transformers, which writes tokenizer.json");
  }

  /// Transformers cuts at the tokenizer's limit, which is often absent, or written as 1e30 or Infinity.
  Index length_limit(Index most) const {
    const char* key = settings_.json().contains("model_max_length") ? "model_max_length" : "max_len";
    const double limit = is_tagged_float(settings_.get(key, Json())) ? 0 : settings_.get(key, 0.0);
    return limit >= 1 && limit < static_cast<double>(most) ? static_cast<Index>(limit) : most;
  }

  /// Whether Transformers hands token types to the model. `otherwise` holds if the files name no class.
  bool gives_token_types(bool otherwise) const {
    if (settings_.has("model_input_names")) {
      const auto names = settings_.list<std::string>("model_input_names");
      return std::find(names.begin(), names.end(), "token_type_ids") != names.end();
    }
    return class_ != nullptr ? class_->gives_token_types : otherwise;
  }

  /// Names those special tokens that the files do not.
  void set_defaults(std::initializer_list<std::pair<const char*, Json>> tokens) {
    Json json = settings_.json();
    for (const auto& [key, token] : tokens) {
      if (!settings_.has(key)) json[key] = token;
    }
    settings_ = Config(std::move(json), settings_.name());
  }

  AddedToken special_token(const std::string& key) const {
    return read_added_token(settings_.at(key), settings_.name(), true);
  }

  /// The settings that are stated here replace those of tokenizer.json, except under a generic class.
  bool setting(const std::string& key, bool otherwise) const {
    return is_generic() ? otherwise : settings_.get(key, otherwise);
  }

  /// `normalizer` is tokenizer.json's BertNormalizer; empty, it gives BERT's defaults.
  BertNormalizerOptions bert_normalizer(const Config& normalizer) const {
    const bool lowercase = setting("do_lower_case", normalizer.get("lowercase", true));
    const bool restated = !is_generic() && settings_.json().contains("strip_accents");
    return {.clean = normalizer.get("clean_text", true),
            .space_han = setting("tokenize_chinese_chars", normalizer.get("handle_chinese_chars", true)),
            .strip_accents = (restated ? settings_ : normalizer).get("strip_accents", lowercase),
            .lowercase = lowercase || lowercase_};
  }

  /// Whether a text that is too long loses its start. `truncation` is tokenizer.json's.
  bool truncates_left(const Config& truncation) const {
    const bool left = truncation.get<std::string>("direction", "") == "Left";
    const auto side = settings_.get<std::string>("truncation_side", left ? "left" : "right");
    require_kind(settings_, "truncation_side", side, {"left", "right"});
    return side == "left";
  }

  /// Gives the pipeline tokenizer.json's added `tokens` and those named here. One that the vocabulary lacks
  /// takes the next free id.
  void add_tokens(DeclaredTokens tokens, Pipeline& pipeline) const {
    pipeline.size = pipeline.words->vocabulary().size();
    const auto add = [&](AddedToken token) {
      if (token.content.empty()) return;
      const TokenId known = pipeline.find(token.content);
      token.id = known != no_token ? known : static_cast<TokenId>(pipeline.size++);
      pipeline.added_ids[token.content] = token.id;
      pipeline.added[token.id] = token;
    };
    const bool stated_here = settings_.has("added_tokens_decoder");
    for (const auto& [id, token] : declared_) {
      if (stated_here || !tokens.contains(id)) tokens[id] = token;
    }
    for (const auto& [id, token] : tokens) add(token);
    for (const AddedToken& token : special_tokens()) {
      if (!pipeline.added_ids.contains(token.content)) add(token);
    }

    std::vector<AddedToken> raw, normalized;
    const bool splits_special = settings_.get("split_special_tokens", false);
    for (auto [id, token] : pipeline.added) {
      token.as_text = splits_special && token.special;
      if (token.normalized) token.content = normalize(token.content, pipeline.normalizers);
      if (!token.content.empty()) (token.normalized ? normalized : raw).push_back(std::move(token));
    }
    pipeline.raw_tokens = TokenFinder(raw);
    pipeline.normalized_tokens = TokenFinder(normalized);
  }

 private:
  static Config read(const ModelFiles& files, const std::string& name) {
    return files.has(name) ? Config(files.open(name)) : Config(Json::object(), name);
  }

  bool is_generic() const { return is(TokenizerClass::Kind::generic); }

  std::vector<AddedToken> special_tokens() const {
    std::vector<AddedToken> tokens;
    for (const char* key :
         {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
      if (settings_.has(key)) tokens.push_back(special_token(key));
    }
    for (const auto& item : settings_.json().items()) {  // a model may name tokens of its own
      const bool is_token = item.value().is_string() || item.value().contains("content");
      if (is_token && item.key().ends_with("_token")) tokens.push_back(special_token(item.key()));
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Json& token : settings_.get<Json>(key, nullptr))
        tokens.push_back(read_added_token(token, settings_.name(), true));
    }
    return tokens;
  }

  Config settings_;
  bool lowercase_;
  std::string model_type_;
  const TokenizerClass *stated_class_ = nullptr,
                       *class_ = nullptr;  ///< the second may follow from the model_type
  DeclaredTokens declared_;
};

}  // namespace attend::inline ATTEND_ISA::text
