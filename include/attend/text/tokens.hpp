#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "attend/core/index.hpp"
#include "attend/text/rewriter.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Where a token lies in the source, before the post-processor has trimmed it.
struct TokenPlace {
  std::uint32_t start, end;  ///< in bytes
  std::uint32_t word;
  std::uint32_t leading_spaces, trailing_spaces;  ///< in characters
};

/// The tokens of one text, without special ones around them.
struct Tokens {
  std::string_view source;
  std::vector<TokenId> ids;
  std::vector<TokenPlace> places;  ///< one for each id, or none if offsets are not wanted
  std::uint32_t words = 0;         ///< that are finished

  Index size() const { return std::ssize(ids); }

  /// For a token of the current word that is spelled `token`, and reaches from one character to another.
  void add_place(Origin first, Origin last, std::string_view token) {
    constexpr char32_t byte_level_space = 0x120;
    TokenPlace place{first, static_cast<std::uint32_t>(last + character_at(source, last).size), words, 0, 0};
    bool leads = true;
    for (std::size_t at = 0; at < token.size();) {
      const auto [code, size] = character_at(token, at);
      const bool space = code == byte_level_space || unicode::is_space(code);
      leads = leads && space;
      place.leading_spaces += leads;
      place.trailing_spaces = space ? place.trailing_spaces + 1 : 0;
      at += size;
    }
    places.push_back(place);
  }
};

}  // namespace attend::inline ATTEND_ISA::text
