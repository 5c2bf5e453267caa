#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/model_files.hpp"
#include "attend/runtime/thread_pool.hpp"
#include "attend/text/encoding.hpp"
#include "attend/text/load.hpp"

namespace attend::inline ATTEND_ISA {

/// Turns UTF-8 text into the ids that Hugging Face's fast tokenizers give: WordPiece, byte-level BPE or
/// Unigram. Invalid bytes read as U+FFFD. It is immutable, cheap to copy and safe to use from many threads.
class Tokenizer {
 public:
  /// Reads tokenizer.json, else vocab.txt, else vocab.json and merges.txt, with the settings in the files
  /// beside it. With `lowercase`, text is lowercased whatever they say.
  static Tokenizer load(const ModelFiles& files, bool lowercase = false) {
    return Tokenizer(text::load_pipeline(files, lowercase));
  }

  explicit Tokenizer(text::Pipeline pipeline)
      : pipeline_(std::make_shared<const text::Pipeline>(std::move(pipeline))) {}

  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const {
    text::TokenStream stream(*pipeline_, options.offsets);
    return encode_with(stream, text, options);
  }

  std::vector<Encoding> encode(std::span<const std::string_view> texts, const EncodeOptions& options = {},
                               Executor& executor = default_executor()) const {
    return encode_all(texts, options, executor);
  }

  /// Two texts as one sequence. To fit `max_length`, the longer is cut first, and then both alike.
  Encoding encode_pair(const TextPair& pair, const EncodeOptions& options = {}) const {
    text::TokenStream stream(*pipeline_, options.offsets);
    return encode_with(stream, pair, options);
  }

  std::vector<Encoding> encode(std::span<const TextPair> pairs, const EncodeOptions& options = {},
                               Executor& executor = default_executor()) const {
    return encode_all(pairs, options, executor);
  }

  /// All of a text, in windows of at most `options.max_length` tokens that each have the special ones. A
  /// window starts with the last `overlap` tokens of the one before, which may be up to half of them.
  std::vector<Encoding> encode_windows(std::string_view text, const EncodeOptions& options,
                                       Index overlap) const {
    text::TokenStream stream(*pipeline_, options.offsets);
    const text::Tokens& tokens = stream.run(text, all);
    std::vector<Encoding> windows;
    for (const Span part : window_parts(tokens.size(), room_for_text(options), overlap))
      windows.push_back(join(tokens, part, options));
    return windows;
  }

  std::vector<Encoding> encode_windows(std::string_view text, Index max_length, Index overlap) const {
    return encode_windows(text, EncodeOptions{.max_length = max_length}, overlap);
  }

  /// All of a pair's second text in such windows, each of which has the whole first text too.
  std::vector<Encoding> encode_pair_windows(const TextPair& pair, const EncodeOptions& options,
                                            Index overlap) const {
    text::TokenStream stream(*pipeline_, options.offsets);
    const Index room = room_for_pair(options);
    const text::Tokens first = stream.run(pair.first, room);
    if (first.size() >= room) {
      throw ArgumentError("windows: the first text leaves no room for the second in ", options.max_length,
                          " tokens, so shorten it");
    }
    const text::Tokens& second = stream.run(pair.second, all);
    std::vector<Encoding> windows;
    for (const Span part : window_parts(second.size(), room - first.size(), overlap))
      windows.push_back(join(first, {0, first.size()}, second, part, options));
    return windows;
  }

  /// The highest id + 1.
  Index size() const { return pipeline_->size; }

  /// The token as the vocabulary spells it, such as "##ing".
  std::string_view token(TokenId id) const {
    if (id < 0 || id >= size()) throw ArgumentError("the token id ", id, " is outside [0, ", size(), ")");
    const text::Vocabulary& vocabulary = pipeline_->words->vocabulary();
    return id < vocabulary.size() ? vocabulary.token(id) : pipeline_->added.at(id).content;
  }

  std::optional<TokenId> id(std::string_view token) const {
    const TokenId found = pipeline_->find(token);
    return found != text::no_token ? std::optional(found) : std::nullopt;
  }

  /// Byte-level BPE gives the exact bytes, so the results for single ids join into the result for all, and
  /// may end inside a character. WordPiece and Unigram give normalized words with spaces between them.
  std::string decode(std::span<const TokenId> ids, bool skip_special = true) const {
    std::string text;
    bool first = true;
    for (const TokenId id : ids) {
      const auto found = pipeline_->added.find(id);
      const bool added = found != pipeline_->added.end();
      if (skip_special && added && found->second.special) continue;
      pipeline_->detokenizer.append(token(id), added, std::exchange(first, false), text);
    }
    return text;
  }

 private:
  static constexpr Index all = std::numeric_limits<Index>::max();

  static Index bytes_of(std::string_view text) { return std::ssize(text); }
  static Index bytes_of(const TextPair& pair) { return std::ssize(pair.first) + std::ssize(pair.second); }

  template <class Text>
  std::vector<Encoding> encode_all(std::span<const Text> texts, const EncodeOptions& options,
                                   Executor& executor) const {
    std::vector<Encoding> encodings(texts.size());
    Index bytes = 0;
    for (const Text& text : texts) bytes += bytes_of(text);
    const Index mean_bytes = bytes / std::max<Index>(std::ssize(texts), 1) + 1;
    parallel_ranges(executor, std::ssize(texts), mean_bytes, [&](Index begin, Index end) {
      text::TokenStream stream(*pipeline_, options.offsets);
      for (Index i = begin; i < end; ++i) encodings[i] = encode_with(stream, texts[i], options);
    });
    return encodings;
  }

  static Index room_beside(Index max_length, Index specials) {
    if (max_length != 0 && max_length < specials) {
      throw ArgumentError("encode: max_length is ", max_length, ", expected 0 for no limit, or at least the ",
                          specials, " special tokens");
    }
    return max_length != 0 ? max_length - specials : all;
  }

  Index room_for_text(const EncodeOptions& options) const {
    const text::Template& around = pipeline_->single;
    return room_beside(options.max_length,
                       options.special_tokens ? std::ssize(around.before) + std::ssize(around.after) : 0);
  }

  Index room_for_pair(const EncodeOptions& options) const {
    return room_beside(options.max_length, options.special_tokens ? std::ssize(pipeline_->pair) - 2 : 0);
  }

  static std::vector<Span> window_parts(Index tokens, Index room, Index overlap) {
    if (room < 1 || overlap < 0 || overlap > room / 2) {
      throw ArgumentError("windows: got an overlap of ", overlap,
                          " tokens, expected at most half of a window's ", room);
    }
    std::vector<Span> parts;
    for (Index start = 0;; start += room - overlap) {
      parts.push_back({start, start + std::min(tokens - start, room)});
      if (parts.back().end == tokens) return parts;
    }
  }

  /// The part of a text that is kept.
  Span cut(const text::Tokens& tokens, Index most) const {
    const Index count = std::min(tokens.size(), most);
    return pipeline_->keeps_end ? Span{tokens.size() - count, tokens.size()} : Span{0, count};
  }

  static void add_special(TokenId id, const EncodeOptions& options, Encoding& encoding) {
    if (!options.special_tokens) return;
    encoding.ids.push_back(id);
    if (!options.offsets) return;
    encoding.offsets.emplace_back();
    encoding.word_ids.push_back(Encoding::no_word);
  }

  void add_text(const text::Tokens& tokens, Span part, Encoding& encoding) const {
    encoding.ids.insert(encoding.ids.end(), tokens.ids.begin() + part.start, tokens.ids.begin() + part.end);
    if (tokens.places.empty()) return;
    for (Index i = part.start; i < part.end; ++i) {
      encoding.offsets.push_back(pipeline_->trimming.apply(tokens.places[i], tokens.source, i == part.start));
      encoding.word_ids.push_back(tokens.places[i].word);
    }
  }

  Encoding join(const text::Tokens& tokens, Span part, const EncodeOptions& options) const {
    const text::Template& around = pipeline_->single;
    Encoding encoding;
    encoding.ids.reserve(around.before.size() + (part.end - part.start) + around.after.size());
    for (const TokenId id : around.before) add_special(id, options, encoding);
    add_text(tokens, part, encoding);
    for (const TokenId id : around.after) add_special(id, options, encoding);
    return encoding;
  }

  Encoding join(const text::Tokens& first, Span of_first, const text::Tokens& second, Span of_second,
                const EncodeOptions& options) const {
    Encoding encoding;
    for (const auto& [id, type] : pipeline_->pair) {
      const Index start = std::ssize(encoding.ids);
      if (id == text::PairPiece::first) {
        add_text(first, of_first, encoding);
      } else if (id == text::PairPiece::second) {
        add_text(second, of_second, encoding);
        encoding.second = {start, std::ssize(encoding.ids)};
      } else {
        add_special(id, options, encoding);
      }
      encoding.types.resize(encoding.ids.size(), type);
    }
    return encoding;
  }

  Encoding encode_with(text::TokenStream& stream, std::string_view text, const EncodeOptions& options) const {
    const Index room = room_for_text(options);
    const text::Tokens& tokens = stream.run(text, pipeline_->keeps_end ? all : room);
    Encoding encoding = join(tokens, cut(tokens, room), options);
    encoding.truncated = tokens.size() > room;
    return encoding;
  }

  Encoding encode_with(text::TokenStream& stream, const TextPair& pair, const EncodeOptions& options) const {
    const Index room = room_for_pair(options);
    // An odd token goes to the longer text, so both are read until one of them ends.
    for (Index most = pipeline_->keeps_end ? all : std::max<Index>(room, 1);; most *= 2) {
      const text::Tokens first = stream.run(pair.first, most);
      const text::Tokens& second = stream.run(pair.second, most);
      if (std::min(first.size(), second.size()) > most) continue;
      const Index shorter = std::min({first.size(), second.size(), room / 2});
      const Index of_first = first.size() > second.size() ? room - shorter : shorter;
      Encoding encoding = join(first, cut(first, of_first), second, cut(second, room - of_first), options);
      encoding.truncated = first.size() + second.size() > room;
      return encoding;
    }
  }

  std::shared_ptr<const text::Pipeline> pipeline_;
};

}  // namespace attend::inline ATTEND_ISA
