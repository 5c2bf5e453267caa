// GPT-2's view of text: its rule for words, and its alphabet of one printable symbol for each byte.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text::byte_level {

/// Visible Latin-1 characters stand for themselves; the other bytes take the code points from 256 on.
inline constexpr auto symbols = [] {
  std::array<char32_t, 256> table{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    table[byte] = visible ? byte : spare++;
  }
  return table;
}();

/// The byte that a symbol stands for, or -1.
inline int byte_of(char32_t symbol) {
  static constexpr auto bytes = [] {
    std::array<std::int16_t, 512> table{};
    table.fill(-1);
    for (std::int16_t byte = 0; byte < 256; ++byte) table[symbols[byte]] = byte;
    return table;
  }();
  return symbol < bytes.size() ? bytes[symbol] : -1;
}

/// Text that ends within this many bytes of a word's end may not show all that decides the word.
inline constexpr std::size_t lookahead = 2 * max_character_bytes;

/// The bytes of the first word: a contraction; a run of letters, of numbers or of other signs, with one
/// optional space before it; or whitespace, less the last character if a word follows. With
/// `split_digits` each digit is a word, and looks to its neighbours like the end of the text.
inline std::size_t word_size(std::string_view text, bool split_digits) {
  if (text[0] == '\'') {
    for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(contraction)) return contraction.size();
    }
  }
  constexpr std::uint32_t boundary = unicode::digit;
  struct Next {
    std::uint32_t kind;
    std::size_t size;
  };
  const auto read = [&](std::size_t at) -> Next {
    if (at == text.size()) return {boundary, 0};
    const Character character = character_at(text, at);
    const std::uint32_t flags = unicode::flags(character.code);
    if (split_digits && (flags & unicode::digit)) return {boundary, character.size};
    return {flags & (unicode::letter | unicode::number | unicode::space), character.size};
  };

  Next next = read(0);
  if (next.kind == boundary) return next.size;
  std::size_t size = 0, last_start = 0;
  if (text[0] == ' ') {
    const Next second = read(1);
    if (second.kind != boundary) next = second, size = 1;
  }
  const std::uint32_t kind = next.kind;
  for (; next.kind == kind; next = read(size)) {
    last_start = size;
    size += next.size;
  }
  return kind == unicode::space && next.kind != boundary && last_start > 0 ? last_start : size;
}

}  // namespace attend::inline ATTEND_ISA::text::byte_level
