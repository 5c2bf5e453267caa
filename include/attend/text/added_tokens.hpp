#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/index.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// A token that is cut out of the text whole, before words are split.
struct AddedToken {
  std::string content = {};
  TokenId id = 0;
  bool special = false;      ///< `decode` can leave it out
  bool normalized = false;   ///< is looked for in the normalized text, not the raw one
  bool single_word = false;  ///< does not count next to a letter, a digit or an underscore
  bool lstrip = false;       ///< takes the whitespace before it along
  bool rstrip = false;       ///< and that after it
  bool as_text = false;      ///< where a text spells it, it is split like other words
};

/// Finds added tokens: the leftmost, and of those the longest.
class TokenFinder {
 public:
  struct Match {
    std::size_t begin, end;
    TokenId id;
    bool lstrip;
  };

  TokenFinder() = default;

  /// No token may be empty.
  explicit TokenFinder(const std::vector<AddedToken>& tokens) {
    std::vector<const AddedToken*> order;
    for (const AddedToken& token : tokens) order.push_back(&token);
    std::sort(order.begin(), order.end(),
              [](auto* a, auto* b) { return a->content != b->content ? a->content < b->content : a < b; });
    for (const AddedToken* token : order) {
      tokens_.push_back(*token);
      starts_[static_cast<unsigned char>(token->content[0])] = true;
      longest_ = std::max(longest_, token->content.size());
    }
  }

  std::size_t longest() const { return longest_; }

  /// The first token that starts in [at, until), which may reach past `until`. `at` moves to where the
  /// search should go on: before any stripped whitespace, with which the next token may start.
  std::optional<Match> find(std::string_view text, std::size_t& at, std::size_t until) const {
    const std::size_t from = at;
    while (at < until && (at = next_candidate(text.substr(0, until), at)) < until) {
      const AddedToken* token = longest_prefix(text.substr(at));
      const std::size_t begin = std::exchange(at, at + (token ? token->content.size() : 1));
      if (!token || token->as_text || (token->single_word && touches_word(text, begin, at))) continue;
      Match match{begin, at, token->id, token->lstrip};
      if (token->lstrip) match.begin = from + unicode::trim_end(text.substr(from, begin - from)).size();
      if (token->rstrip) match.end = unicode::skip_spaces(text, at);
      return match;
    }
    return std::nullopt;
  }

 private:
  static bool touches_word(std::string_view text, std::size_t begin, std::size_t end) {
    return (begin > 0 && (unicode::flags(character_before(text, begin).code) & unicode::word)) ||
           (end < text.size() && (unicode::flags(character_at(text, end).code) & unicode::word));
  }

  std::size_t next_candidate(std::string_view text, std::size_t at) const {
    if (tokens_.empty()) return text.size();
    // Most models open all their tokens with one bracket, which the C library finds many bytes at a time.
    const char first = tokens_.front().content[0];
    if (first == tokens_.back().content[0]) return std::min(text.find(first, at), text.size());
    while (at < text.size() && !starts_[static_cast<unsigned char>(text[at])]) ++at;
    return at;
  }

  /// Narrows the sorted tokens byte by byte. A token that ends sorts first among those that are left.
  const AddedToken* longest_prefix(std::string_view text) const {
    const AddedToken* best = nullptr;
    auto first = tokens_.begin(), last = tokens_.end();
    for (std::size_t i = 0; i < text.size() && first != last; ++i) {
      const auto byte = static_cast<unsigned char>(text[i]);
      const auto key = [i](const AddedToken& t) {
        return i < t.content.size() ? static_cast<unsigned char>(t.content[i]) : -1;
      };
      first = std::partition_point(first, last, [&](const AddedToken& t) { return key(t) < byte; });
      last = std::partition_point(first, last, [&](const AddedToken& t) { return key(t) == byte; });
      if (first != last && first->content.size() == i + 1) best = &*first;
    }
    return best;
  }

  std::vector<AddedToken> tokens_;  ///< sorted by content
  std::array<bool, 256> starts_{};
  std::size_t longest_ = 0;
};

}  // namespace attend::inline ATTEND_ISA::text
