// Builds a pipeline from a model's files, and refuses by name whatever it would get wrong.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "attend/text/bpe.hpp"
#include "attend/text/pipeline.hpp"
#include "attend/text/post_processor.hpp"
#include "attend/text/tokenizer_config.hpp"
#include "attend/text/vocabulary_files.hpp"
#include "attend/text/word_piece.hpp"

namespace attend::text {

inline TokenId require_token(const Vocabulary& vocabulary, const std::string& token,
                             const std::string& file) {
  const TokenId id = vocabulary.find(token);
  if (id == no_token) throw FileError(file, " lacks the token \"", token, "\"");
  return id;
}

/// A step of tokenizer.json as a list: none, itself, or the `members` of a Sequence.
inline std::vector<Config> read_steps(const Config& root, const std::string& key,
                                      const std::string& members) {
  if (!root.has(key)) return {};
  const Config step = section(root, key);
  if (step.get<std::string>("type") != "Sequence") return {step};
  std::vector<Config> steps;
  for (Json& member : step.get<Json>(members)) steps.emplace_back(std::move(member), root.name());
  return steps;
}

/// "Digits + ByteLevel", or "none".
inline std::string step_names(const std::vector<Config>& steps) {
  std::string names;
  for (const Config& step : steps) names += (names.empty() ? "" : " + ") + step.get<std::string>("type");
  return steps.empty() ? "none" : names;
}

inline std::unique_ptr<Model> read_word_piece(const Config& model, const std::vector<Config>& splits,
                                              Vocabulary vocabulary) {
  require_kind(model, "WordPiece pre-tokenizer", step_names(splits), {"BertPreTokenizer"});
  WordPieceOptions options;
  options.unknown = require_token(vocabulary, model.get<std::string>("unk_token"), model.name());
  options.prefix = model.get("continuing_subword_prefix", options.prefix);
  if (model.has("max_input_chars_per_word"))
    options.max_word_characters = model.size("max_input_chars_per_word");
  return std::make_unique<WordPiece>(std::move(vocabulary), std::move(options));
}

inline std::unique_ptr<Model> read_bpe(const Config& model, const std::vector<Config>& splits,
                                       TokenizerJson& json, const TokenizerConfig& config) {
  require_kind(model, "BPE pre-tokenizer", step_names(splits), {"ByteLevel", "Digits + ByteLevel"});
  splits.back().require("use_regex", true);
  model.require("dropout", 0);
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) model.require(key, "");
  for (const char* key : {"fuse_unk", "byte_fallback", "ignore_merges"}) model.require(key, false);
  BpeOptions options{
      .prefix_space = config.setting("add_prefix_space", splits.back().get("add_prefix_space", true)),
      .split_digits = splits.size() == 2};
  if (options.split_digits) {
    splits.front().require("individual_digits", true);
    if (options.prefix_space)
      throw FileError(model.name(), ": \"add_prefix_space\" is not supported after Digits");
  }

  Vocabulary vocabulary = json.take_vocabulary();
  if (model.has("unk_token"))
    options.unknown = require_token(vocabulary, model.get<std::string>("unk_token"), model.name());
  const auto id = [&](std::string_view token) {
    const TokenId found = vocabulary.find_padded(token);
    if (found == no_token) throw FileError(model.name(), ": a merge needs the missing token \"", token, "\"");
    return found;
  };
  std::vector<Bpe::Merge> merges;
  json.for_each_merge([&](std::string_view joined, std::size_t split) {
    merges.push_back({id(joined.substr(0, split)), id(joined.substr(split)), id(joined)});
  });
  return std::make_unique<Bpe>(std::move(vocabulary), std::move(merges), options);
}

inline Pipeline load_tokenizer_json(const File& file, const TokenizerConfig& config) {
  TokenizerJson json(file);
  const Config root = json.take_settings(), model(root.get<Json>("model"), root.name());
  // Older files do not name their model.
  const char* implied = model.has("merges")                     ? "BPE"
                        : model.has("max_input_chars_per_word") ? "WordPiece"
                        : model.has("unk_id")                   ? "Unigram"
                                                                : "WordLevel";
  const auto kind = model.get<std::string>("type", implied);
  require_kind(root, "model", kind, {"WordPiece", "BPE"});

  Pipeline pipeline;
  const std::vector<Config> normalizers = read_steps(root, "normalizer", "normalizers");
  require_kind(root, "normalizer", step_names(normalizers), {"BertNormalizer", "none"});
  if (!normalizers.empty()) pipeline.normalizer = config.bert_normalizer(normalizers.front());
  pipeline.normalizer.lowercase |= config.forces_lowercase();
  const std::vector<Config> splits = read_steps(root, "pre_tokenizer", "pretokenizers");
  pipeline.model = kind == "BPE" ? read_bpe(model, splits, json, config)
                                 : read_word_piece(model, splits, json.take_vocabulary());
  if (pipeline.model->vocabulary().size() == 0) throw FileError(root.name(), " has no vocabulary");

  DeclaredTokens added;
  for (const Json& token : root.get<Json>("added_tokens", nullptr)) {
    added[Config(token, root.name()).get<Index>("id")] = read_added_token(token, root.name(), false);
  }
  config.add_tokens(std::move(added), pipeline);
  read_post_processor(read_steps(root, "post_processor", "processors"), pipeline);
  pipeline.keeps_end = config.truncates_left(section(root, "truncation"));
  return pipeline;
}

inline Pipeline load_vocab_txt(const File& file, TokenizerConfig config) {
  // Other classes keep a vocab.txt too, and split words in their own ways.
  require_kind(config.settings(), "tokenizer class for vocab.txt", config.tokenizer_class("BertTokenizer"),
               {"BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer", "MobileBertTokenizer"});
  config.set_default("unk_token", "[UNK]");
  config.set_default("sep_token", "[SEP]");
  config.set_default("pad_token", "[PAD]");
  config.set_default("cls_token", "[CLS]");
  config.set_default("mask_token", "[MASK]");

  Vocabulary vocabulary = read_vocab_txt(file);
  const WordPieceOptions options{
      .unknown = require_token(vocabulary, config.special_token("unk_token").content, file.name())};
  Pipeline pipeline;
  const Config unstated(Json::object(), file.name());
  pipeline.normalizer = config.bert_normalizer(unstated);
  pipeline.normalizer.lowercase |= config.forces_lowercase();
  pipeline.keeps_end = config.truncates_left(unstated);
  pipeline.model = std::make_unique<WordPiece>(std::move(vocabulary), options);
  config.add_tokens({}, pipeline);
  const auto id = [&](const char* key) {
    const TokenId found = pipeline.find(config.special_token(key).content);
    if (found == no_token) throw FileError(config.settings().name(), ": \"", key, "\" is empty");
    return found;
  };
  use_bert_templates(id("cls_token"), id("sep_token"), pipeline);
  return pipeline;
}

inline Pipeline load_pipeline(const ModelFiles& files, bool lowercase = false) {
  if (files.has("tokenizer.json"))
    return load_tokenizer_json(files.open("tokenizer.json"), TokenizerConfig(files, lowercase));
  if (files.has("vocab.txt"))
    return load_vocab_txt(files.open("vocab.txt"), TokenizerConfig(files, lowercase));
  throw FileError(files.name(),
                  " has neither tokenizer.json nor vocab.txt; the tokenizers that work are WordPiece in "
                  "either, and byte-level BPE in tokenizer.json");
}

}  // namespace attend::text
