#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/text/added_tokens.hpp"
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

/// The steps of a tokenizer, in their order.
struct Pipeline {
  TokenFinder raw_tokens;
  NormalizerOptions normalizer;
  TokenFinder normalized_tokens;
  std::unique_ptr<const Model> model;
  Template single;
  std::vector<PairPiece> pair{{PairPiece::first, 0}, {PairPiece::second, 1}};
  bool keeps_end = false;  ///< a text that is too long loses its start

  std::map<TokenId, AddedToken> added;
  std::map<std::string, TokenId, std::less<>> added_ids;
  Index size = 0;  ///< the highest id + 1

  TokenId find(std::string_view token) const {
    const auto found = added_ids.find(token);
    return found != added_ids.end() ? found->second : model->vocabulary().find(token);
  }
};

/// Takes texts through a pipeline a chunk at a time, so that work and memory follow the number of tokens
/// wanted, not the size of the text. Where chunks end never changes a token. It holds one thread's buffers.
class TokenStream {
 public:
  explicit TokenStream(const Pipeline& pipeline) : pipeline_(pipeline) {}

  /// The tokens of `text`: all of them, or more than `limit`. They last until the next call.
  std::span<const TokenId> run(std::string_view text, std::size_t limit) {
    constexpr std::size_t bytes_per_token = 4, least_tokens = 16, most_tokens = 2048;
    if (text.size() > max_text_bytes) {
      throw ArgumentError("encode: a text has ", text.size(), " bytes; the limit is ", max_text_bytes,
                          ", so split it");
    }
    ids_.clear();
    restart();
    Normalizer normalizer(pipeline_.normalizer, pending_);
    for (std::size_t at = 0, end = 0, searched = 0; at < text.size() && ids_.size() <= limit;) {
      // An unfinished word is read again with the next chunk, so chunks grow with it to keep the time linear.
      const std::size_t wanted = bytes_per_token * std::clamp(limit - ids_.size(), least_tokens, most_tokens);
      if (at >= end) end = chunk_end(text, at + std::max(wanted, pending_.size()));
      const auto match = pipeline_.raw_tokens.find(text, searched, end);
      normalizer.append(text.substr(at, (match ? std::max(match->begin, at) : end) - at));
      at = match ? match->end : end;
      const bool last = match || at == text.size();
      if (last) normalizer.finish();
      encode_pending(last);
      if (match) ids_.push_back(match->id);
    }
    return ids_;
  }

 private:
  /// A place near `wanted` that follows a whole character other than whitespace, which a token may strip.
  static std::size_t chunk_end(std::string_view text, std::size_t wanted) {
    if (wanted >= text.size()) return text.size();
    const std::size_t at = unicode::skip_spaces(text, character_start(text, wanted));
    return at < text.size() ? at + character_at(text, at).size : at;
  }

  void restart() {
    pending_.clear();
    encoded_ = searched_ = 0;
    first_ = true;
  }

  /// Encodes the normalized text as far as later text cannot change it. If it is the `last`, that is all.
  void encode_pending(bool last) {
    const std::size_t size = pending_.size();
    const std::string_view text(pending_.append(Vocabulary::padding, '\0').data(), size);
    const std::size_t settled = last ? size : settled_size(text);
    while (const auto match = pipeline_.normalized_tokens.find(text, searched_, settled)) {
      encode_until(match->begin, true);
      ids_.push_back(match->id);
      encoded_ = match->end;
      first_ = true;
    }
    encode_until(settled, last);
    if (last) return restart();
    // One character stays in front, for a single_word token to look at.
    const std::size_t done =
        std::max(std::min(encoded_, searched_), max_character_bytes) - max_character_bytes;
    pending_.resize(size);
    pending_.erase(0, done);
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
    const std::size_t used =
        pipeline_.model->encode({{&pending_[encoded_], end - encoded_}, first_, last}, ids_);
    encoded_ += used;
    first_ = first_ && used == 0;
  }

  const Pipeline& pipeline_;
  std::vector<TokenId> ids_;
  std::string pending_;       ///< normalized text
  std::size_t encoded_ = 0;   ///< how much of it has become tokens
  std::size_t searched_ = 0;  ///< and how much was searched for added tokens
  bool first_ = true;         ///< no word since the last added token
};

}  // namespace attend::inline ATTEND_ISA::text
