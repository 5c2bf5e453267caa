// Builds a pipeline from a model's files, and refuses by name whatever it would get wrong.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "attend/text/bpe.hpp"
#include "attend/text/load_normalizers.hpp"
#include "attend/text/piece_list.hpp"
#include "attend/text/pipeline.hpp"
#include "attend/text/post_processor.hpp"
#include "attend/text/splitters.hpp"
#include "attend/text/tokenizer_config.hpp"
#include "attend/text/unigram.hpp"
#include "attend/text/vocabulary_files.hpp"
#include "attend/text/word_piece.hpp"

namespace attend::inline ATTEND_ISA::text {

inline TokenId require_token(const Vocabulary& vocabulary, const std::string& token,
                             const std::string& file) {
  const TokenId id = vocabulary.find(token);
  if (id == no_token) throw FileError(file, " lacks the token \"", excerpt(token), "\"; ", fetch_again);
  return id;
}

/// A step of tokenizer.json as a list: none, itself, or the `members` of a Sequence.
inline std::vector<Config> read_steps(const Config& root, const std::string& key,
                                      const std::string& members) {
  if (!root.has(key)) return {};
  const Config step = root.section(key);
  if (step.get<std::string>("type") != "Sequence") return {step};
  std::vector<Config> steps;
  for (const Json& member : step.at(members)) steps.emplace_back(member, root.name());
  return steps;
}

/// "Digits + ByteLevel", or "none".
inline std::string step_names(const std::vector<Config>& steps) {
  std::string names;
  for (const Config& step : steps) names += (names.empty() ? "" : " + ") + step.get<std::string>("type");
  return steps.empty() ? "none" : names;
}

template <class Splitter, class Model>
void use_words(Splitter splitter, Model model, Pipeline& pipeline) {
  pipeline.words = std::make_unique<WordEncoderOf<Splitter, Model>>(std::move(splitter), std::move(model));
}

inline void use_word_piece(Vocabulary vocabulary, const WordPieceOptions& options, Pipeline& pipeline) {
  use_words(BertSplitter{options.max_word_characters}, WordPiece(std::move(vocabulary), options), pipeline);
  pipeline.detokenizer = {Detokenizer::Kind::word_piece, options.prefix};
}

inline void read_word_piece(const Config& model, const std::vector<Config>& splits, Vocabulary vocabulary,
                            const TokenizerConfig& config, Pipeline& pipeline) {
  require_kind(model, "WordPiece pre-tokenizer", step_names(splits), {"BertPreTokenizer"});
  WordPieceOptions options;
  const bool restated = config.is(TokenizerClass::Kind::bert) && config.settings().has("unk_token");
  const auto unknown =
      restated ? config.special_token("unk_token").content : model.get<std::string>("unk_token");
  options.unknown = require_token(vocabulary, unknown, model.name());
  options.prefix = model.get("continuing_subword_prefix", options.prefix);
  checked_token(options.prefix, model.name());
  options.max_word_characters = model.size("max_input_chars_per_word", options.max_word_characters);
  use_word_piece(std::move(vocabulary), options, pipeline);
}

inline std::vector<Bpe::Merge> find_merges(MergeList spelled, const Vocabulary& vocabulary) {
  const auto id = [&](std::string_view token) {
    const TokenId found = vocabulary.find_padded(token);
    if (found != no_token) return found;
    throw FileError(spelled.file(), ": a merge needs the missing token \"", excerpt(token), "\"; ",
                    fetch_again);
  };
  std::vector<Bpe::Merge> merges;
  spelled.for_each([&](std::string_view joined, std::size_t split) {
    merges.push_back({id(joined.substr(0, split)), id(joined.substr(split)), id(joined)});
  });
  return merges;
}

inline void read_bpe(const Config& model, const std::vector<Config>& splits, TokenizerJson& json,
                     const TokenizerConfig& config, Pipeline& pipeline) {
  require_kind(model, "BPE pre-tokenizer", step_names(splits), {"ByteLevel", "Digits + ByteLevel"});
  splits.back().require("use_regex", true);
  model.require("dropout", 0);
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) model.require(key, "");
  for (const char* key : {"fuse_unk", "byte_fallback", "ignore_merges"}) model.require(key, false);
  const ByteLevelSplitter splitter{
      .prefix_space = config.setting("add_prefix_space", splits.back().get("add_prefix_space", true)),
      .split_digits = splits.size() == 2};
  if (splitter.split_digits) {
    splits.front().require("individual_digits", true);
    if (splitter.prefix_space)
      throw FileError(model.name(), ": \"add_prefix_space\" is not supported after Digits");
  }

  Vocabulary vocabulary = json.take_vocabulary();
  const TokenId unknown = model.has("unk_token")
                              ? require_token(vocabulary, model.get<std::string>("unk_token"), model.name())
                              : no_token;
  std::vector<Bpe::Merge> merges = find_merges(json.take_merges(), vocabulary);
  use_words(splitter, Bpe(std::move(vocabulary), std::move(merges), unknown), pipeline);
}

inline MetaspaceOptions read_metaspace(const Config& model, const std::vector<Config>& splits) {
  const std::string names = step_names(splits);
  require_kind(model, "Unigram pre-tokenizer", names,
               {"Metaspace", "WhitespaceSplit + Metaspace", "Punctuation + Metaspace"});
  const Config& step = splits.back();
  step.require("split", true);
  const auto scheme =
      step.get<std::string>("prepend_scheme", step.get("add_prefix_space", true) ? "always" : "never");
  require_kind(step, "prepend_scheme", scheme, {"always", "never"});
  MetaspaceOptions options{.mark = step.get<std::string>("replacement"),
                           .prepends = scheme == "always",
                           .drops_whitespace = names.starts_with("WhitespaceSplit"),
                           .isolates_punctuation = names.starts_with("Punctuation")};
  if (options.mark.empty() || character_at(options.mark, 0).size != options.mark.size())
    step.refuse("replacement", "one character");
  if (options.isolates_punctuation) splits.front().require("behavior", "Isolated");
  return options;
}

inline void read_unigram(const Config& model, const std::vector<Config>& splits, PieceList& pieces,
                         Pipeline& pipeline) {
  const MetaspaceOptions options = read_metaspace(model, splits);
  model.require("byte_fallback", false);
  Vocabulary vocabulary = pieces.take_vocabulary();
  if (vocabulary.size() == 0) throw FileError(model.name(), " has no list of pieces and their scores");
  const auto unknown = model.get<TokenId>("unk_id");
  if (unknown < 0 || unknown >= vocabulary.size()) model.refuse("unk_id", "the id of a piece");
  use_words(MetaspaceSplitter(options), Unigram(std::move(vocabulary), pieces.take_scores(), unknown),
            pipeline);
  pipeline.detokenizer = {Detokenizer::Kind::metaspace, options.mark, options.prepends};
}

/// RoBERTa's classes take these settings from tokenizer_config.json.
inline void restate_trimming(const TokenizerConfig& config, Trimming& trimming) {
  trimming = {config.setting("trim_offsets", trimming.enabled),
              config.setting("add_prefix_space", trimming.prefix_space)};
}

/// BERT's and RoBERTa's classes put two tokens around a text in their own way, also where tokenizer.json has
/// none, and tokenizer_config.json may name them. A longer template stays as it is.
inline void apply_class_templates(const TokenizerConfig& config, Pipeline& pipeline) {
  const bool bert = config.is(TokenizerClass::Kind::bert);
  const Template& stored = pipeline.single;
  if (stored.before.size() > 1 || stored.after.size() != stored.before.size()) return;
  const auto id = [&](const char* key, const std::vector<TokenId>& side, const char* usual) {
    if (config.settings().has(key)) return pipeline.find(config.special_token(key).content);
    return side.empty() ? pipeline.find(usual) : side.front();
  };
  const TokenId cls = id("cls_token", stored.before, bert ? "[CLS]" : "<s>");
  const TokenId sep = id("sep_token", stored.after, bert ? "[SEP]" : "</s>");
  if (cls != no_token && sep != no_token)
    (bert ? use_bert_templates : use_roberta_templates)(cls, sep, pipeline);
}

inline Pipeline load_tokenizer_json(const File& file, const TokenizerConfig& config) {
  PieceList pieces(file);
  TokenizerJson json(pieces.rest(), file.name());
  const Config root = json.take_settings(), model(root.at("model"), root.name());
  // Older files do not name their model.
  const char* implied = pieces.found()                          ? "Unigram"
                        : model.has("merges")                   ? "BPE"
                        : model.has("max_input_chars_per_word") ? "WordPiece"
                                                                : "WordLevel";
  const auto kind = model.get<std::string>("type", implied);
  require_kind(root, "model", kind, {"WordPiece", "BPE", "Unigram"});

  Pipeline pipeline;
  pipeline.normalizers = read_normalizers(read_steps(root, "normalizer", "normalizers"), config);
  const std::vector<Config> splits = read_steps(root, "pre_tokenizer", "pretokenizers");
  if (kind == "WordPiece") read_word_piece(model, splits, json.take_vocabulary(), config, pipeline);
  if (kind == "BPE") read_bpe(model, splits, json, config, pipeline);
  if (kind == "Unigram") read_unigram(model, splits, pieces, pipeline);
  if (pipeline.words->vocabulary().size() == 0) throw FileError(root.name(), " has no vocabulary");

  DeclaredTokens added;
  for (const Json& token : root.get<Json>("added_tokens", nullptr)) {
    added[Config(token, root.name()).get<Index>("id")] = read_added_token(token, root.name(), false);
  }
  config.add_tokens(std::move(added), pipeline);
  read_post_processor(read_steps(root, "post_processor", "processors"), pipeline);
  const bool roberta = kind == "BPE" && config.is(TokenizerClass::Kind::roberta);
  if (roberta) restate_trimming(config, pipeline.trimming);
  if (roberta || (kind == "WordPiece" && config.is(TokenizerClass::Kind::bert)))
    apply_class_templates(config, pipeline);
  pipeline.keeps_end = config.truncates_left(root.section("truncation"));
  return pipeline;
}

/// Completes a pipeline that has no tokenizer.json to state its added tokens and templates.
inline void add_special_tokens(const TokenizerConfig& config,
                               void (*use_templates)(TokenId, TokenId, Pipeline&), Pipeline& pipeline) {
  pipeline.keeps_end = config.truncates_left(Config(Json(), ""));
  config.add_tokens({}, pipeline);
  const auto id = [&](const char* key) {
    const TokenId found = pipeline.find(config.special_token(key).content);
    if (found == no_token) throw FileError(config.settings().name(), ": \"", key, "\" is empty");
    return found;
  };
  use_templates(id("cls_token"), id("sep_token"), pipeline);
}

inline Pipeline load_vocab_txt(const File& file, TokenizerConfig config) {
  config.require_class_for(file, TokenizerClass::Kind::bert);
  config.set_defaults({{"unk_token", "[UNK]"},
                       {"sep_token", "[SEP]"},
                       {"pad_token", "[PAD]"},
                       {"cls_token", "[CLS]"},
                       {"mask_token", "[MASK]"}});
  Vocabulary vocabulary = read_vocab_txt(file);
  const WordPieceOptions options{
      .unknown = require_token(vocabulary, config.special_token("unk_token").content, file.name())};
  Pipeline pipeline;
  pipeline.normalizers.push_back(
      std::make_unique<BertNormalizer>(config.bert_normalizer(Config(Json(), ""))));
  use_word_piece(std::move(vocabulary), options, pipeline);
  add_special_tokens(config, use_bert_templates, pipeline);
  return pipeline;
}

/// A merges.txt that is cut short leaves a token which is two others joined, and which no merge makes.
inline void check_merges_are_whole(const Pipeline& pipeline, const std::vector<Bpe::Merge>& merges,
                                   const std::string& file) {
  constexpr std::size_t longest_checked = 32;
  const Vocabulary& vocabulary = pipeline.words->vocabulary();
  std::string made(vocabulary.size(), false);
  for (const Bpe::Merge& merge : merges) made[merge.merged] = true;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view token = vocabulary.token(id);
    if (made[id] || token.size() > longest_checked || pipeline.added.contains(id)) continue;
    for (std::size_t split = 1; split < token.size(); ++split) {
      if (vocabulary.find_padded(token.substr(0, split)) == no_token ||
          vocabulary.find_padded(token.substr(split)) == no_token)
        continue;
      throw FileError(file, " has no merge that makes \"", token, "\", so it looks cut short; ", fetch_again);
    }
  }
}

inline Pipeline load_vocab_json(const File& file, const File& merges_file, TokenizerConfig config) {
  config.require_class_for(file, TokenizerClass::Kind::roberta);
  config.set_defaults({{"bos_token", "<s>"},
                       {"eos_token", "</s>"},
                       {"cls_token", "<s>"},
                       {"sep_token", "</s>"},
                       {"unk_token", "<unk>"},
                       {"pad_token", "<pad>"},
                       {"mask_token", {{"content", "<mask>"}, {"lstrip", true}}}});
  Vocabulary vocabulary =
      TokenizerJson(file.text(), file.name(), TokenizerJson::Part::vocab).take_vocabulary();
  require_token(vocabulary, config.special_token("cls_token").content, file.name());
  const std::vector<Bpe::Merge> merges = find_merges(read_merges_txt(merges_file), vocabulary);
  Pipeline pipeline;
  pipeline.normalizers = read_normalizers({}, config);
  use_words(ByteLevelSplitter{.prefix_space = config.setting("add_prefix_space", false)},
            Bpe(std::move(vocabulary), merges, no_token), pipeline);
  pipeline.trimming.enabled = true;
  restate_trimming(config, pipeline.trimming);
  add_special_tokens(config, use_roberta_templates, pipeline);
  check_merges_are_whole(pipeline, merges, merges_file.name());
  return pipeline;
}

/// The name of the file that the tokens are read from.
inline std::string vocabulary_file(const ModelFiles& files) {
  for (const char* name : {"tokenizer.json", "vocab.txt", "vocab.json"}) {
    if (files.has(name)) return name;
  }
  for (const char* name : {"sentencepiece.bpe.model", "spm.model", "spiece.model", "tokenizer.model"}) {
    if (!files.has(name)) continue;
    throw FileError(
        files.name(), " has only SentencePiece's ", name, ", which attend does not read; write ",
        "tokenizer.json with Transformers: AutoTokenizer.from_pretrained(folder).save_pretrained(folder)");
  }
  throw FileError(files.name(),
                  " has no tokenizer.json, no vocab.txt, and no vocab.json with merges.txt; copy the ",
                  "tokenizer's files from the model that this one was trained from");
}

inline Pipeline load_pipeline(const ModelFiles& files, const TokenizerConfig& config) {
  const std::string name = vocabulary_file(files);
  const File file = files.open(name);
  if (name == "tokenizer.json") return load_tokenizer_json(file, config);
  if (name == "vocab.txt") return load_vocab_txt(file, config);
  return load_vocab_json(file, files.open("merges.txt"), config);
}

inline Pipeline load_pipeline(const ModelFiles& files, bool lowercase = false) {
  return load_pipeline(files, TokenizerConfig(files, lowercase));
}

}  // namespace attend::inline ATTEND_ISA::text
