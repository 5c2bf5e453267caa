// Character properties as the `tokenizers` package sees them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "attend/text/unicode_data.hpp"
#include "attend/text/utf8.hpp"

namespace attend::inline ATTEND_ISA::text::unicode {

constexpr std::uint32_t search_flags(char32_t code) {
  constexpr std::uint32_t all = (1 << flag_bits) - 1;
  return std::upper_bound(std::begin(flag_runs), std::end(flag_runs), code << flag_bits | all)[-1] & all;
}

inline constexpr auto ascii_flags = [] {
  std::array<std::uint16_t, 128> table{};
  for (char32_t code = 0; code < table.size(); ++code)
    table[code] = static_cast<std::uint16_t>(search_flags(code));
  return table;
}();

/// A set of `Flag`s.
constexpr std::uint32_t flags(char32_t code) { return code < 128 ? ascii_flags[code] : search_flags(code); }

/// The row for `code`, or null.
inline const Mapping* find(std::span<const Mapping> table, char32_t code) {
  const auto row =
      std::partition_point(table.begin(), table.end(), [&](const Mapping& m) { return m.from < code; });
  return row != table.end() && row->from == code ? &*row : nullptr;
}

/// Calls `take` on each code point of the full canonical decomposition.
template <class Take>
void decompose(char32_t code, const Take& take) {
  constexpr char32_t hangul = 0xAC00, leads = 19, vowels = 21, tails = 28;
  if (const char32_t syllable = code - hangul; syllable < leads * vowels * tails) {
    take(0x1100 + syllable / (vowels * tails));
    take(0x1161 + syllable / tails % vowels);
    if (syllable % tails != 0) take(0x11A7 + syllable % tails);
  } else if (const Mapping* parts = find(decompositions, code)) {
    decompose(parts->first, take);
    if (parts->second != 0) take(parts->second);
  } else {
    take(code);
  }
}

/// Where the whitespace that starts at `at` ends.
inline std::size_t skip_spaces(std::string_view text, std::size_t at) {
  while (at < text.size() && (flags(character_at(text, at).code) & space)) at += character_at(text, at).size;
  return at;
}

/// `text` without the whitespace at its end.
inline std::string_view trim_end(std::string_view text) {
  while (!text.empty()) {
    const Character last = character_before(text, text.size());
    if (!(flags(last.code) & space)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

}  // namespace attend::inline ATTEND_ISA::text::unicode
