#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/text/added_tokens.hpp"
#include "attend/text/detokenizer.hpp"
#include "attend/text/encoding.hpp"
#include "attend/text/model.hpp"
#include "attend/text/normalizer.hpp"

namespace attend::inline ATTEND_ISA::text {

inline constexpr std::size_t max_text_bytes = 100'000'000;

/// The special tokens that go around one text.
struct Template {
  std::vector<TokenId> before, after;
};

/// A piece of an encoded pair: a special token, or the place of one of the texts.
struct PairPiece {
  static constexpr TokenId first = -1, second = -2;
  TokenId id = first;
  TokenId type = 0;
};

/// RoBERTa's and GPT-2's post-processors leave a token's spaces out of its offsets.
struct Trimming {
  bool enabled = false;
  bool prefix_space = false;  ///< one space at the start of a text was put there, and has no width

  /// `first` says whether the token is the first of its text in the encoding.
  Span apply(const TokenPlace& place, std::string_view source, bool first) const {
    if (!enabled) return {place.start, place.end};
    std::size_t start = place.start, end = place.end;
    std::uint32_t leading = place.leading_spaces, trailing = place.trailing_spaces;
    if (prefix_space && leading == 1 && (first || start == 0)) leading = 0;
    for (; leading > 0 && start < end; --leading) start += character_at(source, start).size;
    for (; trailing > 0 && end > 0; --trailing) end -= character_before(source, end).size;
    return {static_cast<Index>(start), static_cast<Index>(trailing > 0 ? place.end : std::max(start, end))};
  }
};

/// The stages of a tokenizer, in their order.
struct Pipeline {
  TokenFinder raw_tokens;
  Normalizers normalizers;  ///< at least one
  TokenFinder normalized_tokens;
  std::unique_ptr<const WordEncoder> words;
  Trimming trimming;
  Template single;
  std::vector<PairPiece> pair{{PairPiece::first, 0}, {PairPiece::second, 1}};
  bool keeps_end = false;  ///< a text that is too long loses its start
  Detokenizer detokenizer;

  std::map<TokenId, AddedToken> added;
  std::map<std::string, TokenId, std::less<>> added_ids;
  Index size = 0;  ///< the highest id + 1

  TokenId find(std::string_view token) const {
    const auto found = added_ids.find(token);
    return found != added_ids.end() ? found->second : words->vocabulary().find(token);
  }
};

/// Takes texts through a pipeline a chunk at a time, so that work and memory follow the number of tokens
/// wanted, not the size of the text. Where chunks end never changes a token. It holds one thread's buffers.
class TokenStream {
 public:
  /// If it `traces`, the tokens have places.
  explicit TokenStream(const Pipeline& pipeline, bool traces = false)
      : pipeline_(pipeline), traces_(traces), normalizers_(pipeline.normalizers, traces) {}

  /// The tokens of `text`: all of them, or more than `limit`. They last until the next call.
  const Tokens& run(std::string_view text, std::size_t limit) {
    constexpr std::size_t bytes_per_token = 4, least_tokens = 16, most_tokens = 2048;
    if (text.size() > max_text_bytes) {
      throw ArgumentError("encode: a text has ", text.size(), " bytes; the limit is ", max_text_bytes,
                          ", so split it");
    }
    tokens_.source = text;
    tokens_.ids.clear();
    tokens_.places.clear();
    tokens_.words = 0;
    normalizers_.restart();
    restart();
    const std::vector<TokenId>& ids = tokens_.ids;
    for (std::size_t at = 0, end = 0, searched = 0; at < text.size() && ids.size() <= limit;) {
      // An unfinished word is read again with the next chunk, so chunks grow with it to keep the time linear.
      const std::size_t wanted = bytes_per_token * std::clamp(limit - ids.size(), least_tokens, most_tokens);
      if (at >= end) end = chunk_end(text, at + std::max(wanted, pending_.text.size() + normalizers_.held()));
      const auto match = pipeline_.raw_tokens.find(text, searched, end);
      const std::size_t stop = match ? std::max(match->begin, at) : end;
      const bool last = match || end == text.size();
      normalizers_.append(text.substr(0, stop), at, last, pending_);
      encode_pending(last);
      if (match) add_token(*match, text, at, nullptr);
      at = match ? match->end : end;
    }
    return tokens_;
  }

 private:
  /// A place near `wanted` that follows a whole character other than whitespace, which a token may strip.
  static std::size_t chunk_end(std::string_view text, std::size_t wanted) {
    if (wanted >= text.size()) return text.size();
    const std::size_t at = unicode::skip_spaces(text, character_start(text, wanted));
    return at < text.size() ? at + character_at(text, at).size : at;
  }

  void restart() {
    pending_.text.clear();
    pending_.origins.clear();
    encoded_ = searched_ = 0;
    first_ = true;
  }

  /// An added token is a word, with the whitespace that it strips. That before `taken` is another token's.
  /// Without `origins`, `text` is the source.
  void add_token(const TokenFinder::Match& match, std::string_view text, std::size_t taken,
                 const Origin* origins) {
    tokens_.ids.push_back(match.id);
    if (!traces_) return;
    const std::size_t last = character_start(text, match.end - 1);
    const std::size_t first = match.lstrip ? std::min(std::max(match.begin, taken), last) : match.begin;
    const auto origin = [&](std::size_t at) { return origins ? origins[at] : static_cast<Origin>(at); };
    tokens_.add_place(origin(first), origin(last), text.substr(first, match.end - first));
    ++tokens_.words;
  }

  /// Encodes the normalized text as far as later text cannot change it. If it is the `last`, that is all.
  void encode_pending(bool last) {
    const std::size_t size = pending_.text.size();
    const std::string_view text(pending_.text.append(Vocabulary::padding, '\0').data(), size);
    const std::size_t settled = last ? size : settled_size(text);
    while (const auto match = pipeline_.normalized_tokens.find(text, searched_, settled)) {
      encode_until(match->begin, true);
      add_token(*match, text, encoded_, pending_.origins.data());
      encoded_ = match->end;
      first_ = true;
    }
    encode_until(settled, last);
    if (last) return restart();
    // One character stays in front, for a single_word token to look at.
    const std::size_t done =
        std::max(std::min(encoded_, searched_), max_character_bytes) - max_character_bytes;
    pending_.text.resize(size);
    pending_.remove_prefix(done);
    encoded_ -= done;
    searched_ -= done;
  }

  /// A token that starts before this place shows in full, with the whitespace and the character after it.
  std::size_t settled_size(std::string_view text) const {
    const std::size_t size = unicode::trim_end(text).size();
    const std::size_t margin = pipeline_.normalized_tokens.longest() + max_character_bytes;
    return size > margin ? unicode::trim_end(text.substr(0, character_start(text, size - margin))).size() : 0;
  }

  void encode_until(std::size_t end, bool last) {
    if (end <= encoded_) return;
    const Origin* origins = traces_ ? &pending_.origins[encoded_] : nullptr;
    const std::size_t used =
        pipeline_.words->encode({{&pending_.text[encoded_], end - encoded_}, first_, last, origins}, tokens_);
    encoded_ += used;
    first_ = first_ && used == 0;
  }

  const Pipeline& pipeline_;
  bool traces_;
  NormalizerChain normalizers_;
  Tokens tokens_;
  TracedText pending_;        ///< normalized text
  std::size_t encoded_ = 0;   ///< how much of it has become tokens
  std::size_t searched_ = 0;  ///< and how much was searched for added tokens
  bool first_ = true;         ///< no word since the last added token
};

}  // namespace attend::inline ATTEND_ISA::text
