#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

#include "attend/text/byte_level.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Turns tokens back into text.
struct Detokenizer {
  enum class Kind : std::uint8_t { word_piece, byte_level, metaspace };

  Kind kind = Kind::byte_level;
  std::string mark{};     ///< continues a word in WordPiece, and is a space in Metaspace
  bool prepends = false;  ///< whether Metaspace has put a mark before the text

  void append(std::string_view token, bool added, bool first, std::string& text) const {
    if (kind == Kind::word_piece) return append_piece(token, text);
    for (std::size_t at = 0; at < token.size();) {
      const auto [code, size] = character_at(token, at);
      const std::string_view symbol = token.substr(at, size);
      if (kind == Kind::metaspace && symbol == mark) {
        if (!(first && prepends)) text += ' ';
      } else if (const int byte = byte_level::byte_of(code);
                 kind == Kind::byte_level && byte >= 0 && !added) {
        text += static_cast<char>(byte);
      } else {
        text += symbol;
      }
      at += size;
    }
  }

  void append_piece(std::string_view token, std::string& text) const {
    constexpr std::string_view attached[] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
    if (text.empty()) {
      text = token;
    } else if (token.starts_with(mark)) {
      text += token.substr(mark.size());
    } else {
      const auto opens = [&](std::string_view start) { return token.starts_with(start); };
      if (std::none_of(std::begin(attached), std::end(attached), opens)) text += ' ';
      text += token;
    }
  }
};

}  // namespace attend::inline ATTEND_ISA::text
