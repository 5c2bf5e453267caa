// What a tokenizer takes and gives.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "attend/core/index.hpp"
#include "attend/text/utf8.hpp"

namespace attend::inline ATTEND_ISA {

/// From `start` to before `end`.
struct Span {
  Index start = 0, end = 0;

  bool operator==(const Span&) const = default;
};

struct Encoding {
  static constexpr Index no_word = -1;

  std::vector<TokenId> ids;
  bool truncated = false;        ///< tokens past max_length were left out
  std::vector<TokenId> types{};  ///< of a pair's tokens; empty for one text, whose types are all 0
  Span second{};                 ///< the tokens of a pair's second text

  /// With `EncodeOptions::offsets`, each token's bytes and the number of its word, both in its own text. A
  /// token that is put around the texts has {0, 0} and `no_word`.
  std::vector<Span> offsets{};
  std::vector<Index> word_ids{};
};

struct TextPair {
  std::string_view first, second;
};

struct EncodeOptions {
  Index max_length = 0;        ///< counts the special tokens; 0 leaves the text uncut
  bool special_tokens = true;  ///< puts the model's tokens, such as [CLS] and [SEP], around the text
  bool offsets = false;        ///< fills `Encoding::offsets` and `word_ids`
};

/// Turns offsets in bytes into offsets in code points. It moves from one to the next, so ask in about their
/// order.
class CodePointCounter {
 public:
  explicit CodePointCounter(std::string_view text) : text_(text) {}

  Span operator()(Span bytes) { return {count(bytes.start), count(bytes.end)}; }

 private:
  Index count(Index byte) {
    if (byte <= 0) return 0;  // a special token does not send it back to the start
    const std::size_t goal = std::min(static_cast<std::size_t>(byte), text_.size());
    for (; at_ < goal; ++count_) at_ += text::character_at(text_, at_).size;
    for (; at_ > goal; --count_) at_ -= text::character_before(text_, at_).size;
    return count_;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  Index count_ = 0;
};

}  // namespace attend::inline ATTEND_ISA
