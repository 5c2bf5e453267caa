// The special tokens that go around one text, and around a pair.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "attend/text/tokenizer_config.hpp"

namespace attend::inline ATTEND_ISA::text {

inline void use_bert_templates(TokenId cls, TokenId sep, Pipeline& pipeline) {
  pipeline.single = {{cls}, {sep}};
  pipeline.pair = {{cls, 0}, {PairPiece::first, 0}, {sep, 0}, {PairPiece::second, 1}, {sep, 1}};
}

inline void use_roberta_templates(TokenId cls, TokenId sep, Pipeline& pipeline) {
  pipeline.single = {{cls}, {sep}};
  pipeline.pair = {{cls}, {PairPiece::first}, {sep}, {sep}, {PairPiece::second}, {sep}};
}

inline TokenId read_special_id(const Config& step, const Json& id, Index size) {
  const TokenId value = detail::holds<TokenId>(id) ? id.get<TokenId>() : no_token;
  if (value >= 0 && value < size) return value;
  throw FileError(step.name(), ": the post-processor adds the id ", shown(id), ", but there are ", size,
                  " tokens");
}

/// The "single" or the "pair" of a TemplateProcessing step.
inline std::vector<PairPiece> read_pieces(const Config& step, const std::string& key, Index size) {
  constexpr std::size_t max_pieces = 64;
  const Config specials = step.section("special_tokens");
  std::vector<PairPiece> pieces;
  for (const Json& json : step.at(key)) {
    const Config item(json, step.name());
    const Config piece = item.section(item.has("Sequence") ? "Sequence" : "SpecialToken");
    const auto name = piece.get<std::string>("id");
    const TokenId type = piece.get("type_id", 0);
    if (item.has("Sequence")) {
      pieces.push_back({name == "B" && key == "pair" ? PairPiece::second : PairPiece::first, type});
    } else {
      const Config special = specials.section(name);
      for (const Json& id : special.at("ids")) pieces.push_back({read_special_id(step, id, size), type});
    }
    if (pieces.size() > max_pieces || step.at(key).size() > max_pieces)
      throw FileError(step.name(), ": the post-processor has more than ", max_pieces, " pieces");
  }
  for (const TokenId text : {PairPiece::first, key == "pair" ? PairPiece::second : PairPiece::first}) {
    const auto count =
        std::count_if(pieces.begin(), pieces.end(), [&](PairPiece piece) { return piece.id == text; });
    if (count != 1)
      throw FileError(step.name(), ": the post-processor holds the text ", count, " times, expected once");
  }
  return pieces;
}

inline void read_post_processor(const std::vector<Config>& steps, Pipeline& pipeline) {
  for (const Config& step : steps) {
    const auto kind = step.get<std::string>("type");
    require_kind(step, "post-processor", kind,
                 {"TemplateProcessing", "BertProcessing", "RobertaProcessing", "ByteLevel"});
    if (kind == "ByteLevel" || kind == "RobertaProcessing")
      pipeline.trimming = {step.get("trim_offsets", true), step.get("add_prefix_space", true)};
    if (kind == "ByteLevel") continue;
    if (!pipeline.single.before.empty() || !pipeline.single.after.empty())
      throw FileError(step.name(), ": only one post-processor may add tokens");
    if (kind != "TemplateProcessing") {
      const auto id = [&](const char* key) {
        const Json& token = step.at(key);
        if (!token.is_array() || token.size() != 2) step.refuse(key, "a token and its id");
        return read_special_id(step, token.back(), pipeline.size);
      };
      (kind == "BertProcessing" ? use_bert_templates : use_roberta_templates)(id("cls"), id("sep"), pipeline);
      continue;
    }
    std::vector<TokenId>* side = &pipeline.single.before;
    for (const PairPiece piece : read_pieces(step, "single", pipeline.size)) {
      if (piece.id == PairPiece::first) {
        side = &pipeline.single.after;
      } else {
        side->push_back(piece.id);
      }
    }
    if (step.has("pair")) pipeline.pair = read_pieces(step, "pair", pipeline.size);
  }
}

}  // namespace attend::inline ATTEND_ISA::text
