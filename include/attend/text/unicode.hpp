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

/// The value of `code` in a table of runs, each of which has its first code point above `bits` bits of value.
constexpr std::uint32_t search_runs(std::span<const std::uint32_t> runs, int bits, char32_t code) {
  const std::uint32_t all = (1U << bits) - 1;
  return std::upper_bound(runs.data(), runs.data() + runs.size(), code << bits | all)[-1] & all;
}

constexpr std::uint32_t search_flags(char32_t code) { return search_runs(flag_runs, flag_bits, code); }

inline constexpr auto ascii_flags = [] {
  std::array<std::uint16_t, 128> table{};
  for (char32_t code = 0; code < table.size(); ++code)
    table[code] = static_cast<std::uint16_t>(search_flags(code));
  return table;
}();

/// A set of `Flag`s.
constexpr std::uint32_t flags(char32_t code) { return code < 128 ? ascii_flags[code] : search_flags(code); }

constexpr bool is_space(char32_t code) { return (flags(code) & space) != 0; }

/// A syllable is a lead, a vowel and perhaps a tail, and its code point follows from theirs.
namespace hangul {

inline constexpr char32_t first_syllable = 0xAC00, first_lead = 0x1100, first_vowel = 0x1161,
                          no_tail = 0x11A7;
inline constexpr char32_t leads = 19, vowels = 21, tails = 28, syllables = leads * vowels * tails;

constexpr bool lacks_tail(char32_t code) {
  return code - first_syllable < syllables && (code - first_syllable) % tails == 0;
}

}  // namespace hangul

/// The row for `code`, or null.
inline const Mapping* find(std::span<const Mapping> table, char32_t code) {
  const auto row =
      std::partition_point(table.begin(), table.end(), [&](const Mapping& m) { return m.from < code; });
  return row != table.end() && row->from == code ? &*row : nullptr;
}

/// Calls `take` on each code point of the full canonical decomposition.
template <class Take>
void decompose(char32_t code, const Take& take) {
  using namespace hangul;
  if (const char32_t syllable = code - first_syllable; syllable < syllables) {
    take(first_lead + syllable / (vowels * tails));
    take(first_vowel + syllable / tails % vowels);
    if (syllable % tails != 0) take(no_tail + syllable % tails);
  } else if (const Mapping* parts = find(decompositions, code)) {
    decompose(parts->first, take);
    if (parts->second != 0) take(parts->second);
  } else {
    take(code);
  }
}

/// Where the whitespace that starts at `at` ends.
inline std::size_t skip_spaces(std::string_view text, std::size_t at) {
  while (at < text.size() && is_space(character_at(text, at).code)) at += character_at(text, at).size;
  return at;
}

/// `text` without the whitespace at its end.
inline std::string_view trim_end(std::string_view text) {
  while (!text.empty()) {
    const Character last = character_before(text, text.size());
    if (!is_space(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

}  // namespace attend::inline ATTEND_ISA::text::unicode
