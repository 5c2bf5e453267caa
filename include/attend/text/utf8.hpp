#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA::text {

inline constexpr std::size_t max_character_bytes = 4;

struct Character {
  char32_t code;
  std::size_t size;  ///< in bytes
};

constexpr bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// The character that starts at `at`. Each longest broken start of a sequence reads as one U+FFFD.
constexpr Character character_at(std::string_view text, std::size_t at) {
  const char32_t lead = static_cast<unsigned char>(text[at]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return {0xFFFD, 1};
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  char32_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  char32_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7F >> size);
  for (std::size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
    const char32_t byte = at + i < text.size() ? static_cast<unsigned char>(text[at + i]) : 0;
    if (byte < low || byte > high) return {0xFFFD, i};
    code = code << 6 | (byte & 0x3F);
  }
  return {code, size};
}

constexpr bool is_utf8(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && static_cast<unsigned char>(text[at]) < 0x80) ++at;
  while (at < text.size()) {
    const Character next = character_at(text, at);
    if (next.code == 0xFFFD && text.substr(at, next.size) != "\xEF\xBF\xBD") return false;
    at += next.size;
  }
  return true;
}

/// The character that holds the byte at `at` starts here.
constexpr std::size_t character_start(std::string_view text, std::size_t at) {
  for (std::size_t back = 0; back < max_character_bytes && back <= at; ++back) {
    if (!is_continuation(text[at - back])) return character_at(text, at - back).size > back ? at - back : at;
  }
  return at;
}

/// The character that ends at `end`.
constexpr Character character_before(std::string_view text, std::size_t end) {
  return character_at(text.substr(0, end), character_start(text, end - 1));
}

inline void append_utf8(char32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  int rest = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80 >> rest | code >> 6 * rest));
  while (rest-- > 0) text.push_back(static_cast<char>(0x80 | (code >> 6 * rest & 0x3F)));
}

}  // namespace attend::inline ATTEND_ISA::text
