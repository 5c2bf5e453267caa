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
#include "attend/text/load.hpp"

namespace attend::inline ATTEND_ISA {

struct Encoding {
  std::vector<TokenId> ids;
  bool truncated = false;        ///< tokens past max_length were left out
  std::vector<TokenId> types{};  ///< of a pair's tokens; empty for one text, whose types are all 0
};

struct TextPair {
  std::string_view first, second;
};

struct EncodeOptions {
  Index max_length = 0;        ///< counts the special tokens; 0 leaves the text uncut
  bool special_tokens = true;  ///< puts the model's tokens, such as [CLS] and [SEP], around the text
};

/// Turns UTF-8 text into the ids that Hugging Face's fast tokenizers give: BERT's WordPiece, or byte-level
/// BPE. Invalid bytes read as U+FFFD. It is immutable, cheap to copy and safe to use from many threads.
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
    text::TokenStream stream(*pipeline_);
    return encode_with(stream, text, options);
  }

  std::vector<Encoding> encode(std::span<const std::string_view> texts, const EncodeOptions& options = {},
                               Executor& executor = default_executor()) const {
    return encode_all(texts, options, executor);
  }

  /// Two texts as one sequence. To fit `max_length`, the longer is cut first, and then both alike.
  Encoding encode_pair(const TextPair& pair, const EncodeOptions& options = {}) const {
    text::TokenStream stream(*pipeline_);
    return encode_with(stream, pair, options);
  }

  std::vector<Encoding> encode(std::span<const TextPair> pairs, const EncodeOptions& options = {},
                               Executor& executor = default_executor()) const {
    return encode_all(pairs, options, executor);
  }

  /// All of a text, in windows of at most `max_length` tokens that each have the special ones. A window
  /// starts with the last `overlap` tokens of the one before, which may be up to half of them.
  std::vector<Encoding> encode_windows(std::string_view text, Index max_length, Index overlap) const {
    const text::Template& around = pipeline_->single;
    const Index room = room_for_text(max_length, std::ssize(around.before) + std::ssize(around.after));
    if (room < 1 || overlap < 0 || overlap > room / 2) {
      throw ArgumentError("windows: got an overlap of ", overlap,
                          " tokens, expected at most half of a window's ", room);
    }
    text::TokenStream stream(*pipeline_);
    std::vector<Encoding> windows;
    for (Ids ids = stream.run(text, all);; ids = ids.subspan(room - overlap)) {
      windows.push_back({surrounded(ids.first(std::min(std::ssize(ids), room)), around)});
      if (std::ssize(ids) <= room) return windows;
    }
  }

  /// The highest id + 1.
  Index size() const { return pipeline_->size; }

  /// The token as the vocabulary spells it, such as "##ing".
  std::string_view token(TokenId id) const {
    if (id < 0 || id >= size()) throw ArgumentError("the token id ", id, " is outside [0, ", size(), ")");
    const text::Vocabulary& vocabulary = pipeline_->model->vocabulary();
    return id < vocabulary.size() ? vocabulary.token(id) : pipeline_->added.at(id).content;
  }

  std::optional<TokenId> id(std::string_view token) const {
    const TokenId found = pipeline_->find(token);
    return found != text::no_token ? std::optional(found) : std::nullopt;
  }

  /// Byte-level BPE gives the exact bytes, so the results for single ids join into the result for all, and
  /// may end inside a character. WordPiece gives normalized words with spaces between them.
  std::string decode(std::span<const TokenId> ids, bool skip_special = true) const {
    std::string text;
    for (const TokenId id : ids) {
      const auto found = pipeline_->added.find(id);
      const bool added = found != pipeline_->added.end();
      if (!(skip_special && added && found->second.special)) pipeline_->model->decode(token(id), added, text);
    }
    return text;
  }

 private:
  using Ids = std::span<const TokenId>;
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
      text::TokenStream stream(*pipeline_);
      for (Index i = begin; i < end; ++i) encodings[i] = encode_with(stream, texts[i], options);
    });
    return encodings;
  }

  static Index room_for_text(Index max_length, Index specials) {
    if (max_length != 0 && max_length < specials) {
      throw ArgumentError("encode: max_length is ", max_length, ", expected 0 for no limit, or at least the ",
                          specials, " special tokens");
    }
    return max_length != 0 ? max_length - specials : all;
  }

  static std::vector<TokenId> surrounded(Ids ids, const text::Template& around) {
    std::vector<TokenId> whole(around.before.size() + ids.size() + around.after.size());
    auto next = std::copy(around.before.begin(), around.before.end(), whole.begin());
    next = std::copy(ids.begin(), ids.end(), next);
    std::copy(around.after.begin(), around.after.end(), next);
    return whole;
  }

  Ids cut(Ids ids, Index most) const {
    const Index count = std::min(std::ssize(ids), most);
    return pipeline_->keeps_end ? ids.last(count) : ids.first(count);
  }

  Encoding encode_with(text::TokenStream& stream, std::string_view text, const EncodeOptions& options) const {
    const text::Template bare, &around = options.special_tokens ? pipeline_->single : bare;
    const Index room =
        room_for_text(options.max_length, std::ssize(around.before) + std::ssize(around.after));
    const Ids ids = stream.run(text, pipeline_->keeps_end ? all : room);
    return {surrounded(cut(ids, room), around), std::ssize(ids) > room};
  }

  Encoding encode_with(text::TokenStream& stream, const TextPair& pair, const EncodeOptions& options) const {
    const Index room =
        room_for_text(options.max_length, options.special_tokens ? std::ssize(pipeline_->pair) - 2 : 0);
    // An odd token goes to the longer text, so both are read until one of them ends.
    std::vector<TokenId> first;
    Ids second;
    for (Index most = pipeline_->keeps_end ? all : std::max<Index>(room, 1);; most *= 2) {
      const Ids ids = stream.run(pair.first, most);
      first.assign(ids.begin(), ids.end());
      second = stream.run(pair.second, most);
      if (std::min(std::ssize(first), std::ssize(second)) <= most) break;
    }
    const Index shorter = std::min({std::ssize(first), std::ssize(second), room / 2});
    const Index of_first = first.size() > second.size() ? room - shorter : shorter;

    Encoding encoding{{}, std::ssize(first) + std::ssize(second) > room};
    for (const auto& [id, type] : pipeline_->pair) {
      const Ids piece = id == text::PairPiece::first    ? cut(first, of_first)
                        : id == text::PairPiece::second ? cut(second, room - of_first)
                                                        : Ids(&id, options.special_tokens ? 1 : 0);
      encoding.ids.insert(encoding.ids.end(), piece.begin(), piece.end());
      encoding.types.resize(encoding.ids.size(), type);
    }
    return encoding;
  }

  std::shared_ptr<const text::Pipeline> pipeline_;
};

}  // namespace attend::inline ATTEND_ISA
