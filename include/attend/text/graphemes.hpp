#pragma once

#include <algorithm>
#include <iterator>
#include <string_view>
#include <vector>

#include "attend/text/normalization_data.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Finds where extended grapheme clusters end, by the rules of Unicode's annex 29.
class Graphemes {
 public:
  using Class = unicode::GraphemeClass;

  Graphemes() {
    for (const std::uint32_t* run = unicode::grapheme_runs; common_.size() < common_size; ++run)
      common_.resize(std::min(run[1] >> unicode::grapheme_bits, common_size),
                     static_cast<Class>(*run & mask));
  }

  Class class_of(char32_t code) const {
    if (code < common_size) return common_[code];
    return static_cast<Class>(unicode::search_runs(unicode::grapheme_runs, unicode::grapheme_bits, code));
  }

  /// The end of the cluster that starts at `at`.
  std::size_t end(std::string_view text, std::size_t at) const {
    Character last = character_at(text, at);
    Class before = class_of(last.code);
    if (before == Class::control) return at + (text.substr(at).starts_with("\r\n") ? 2 : last.size);
    // The last character that is no mark, or a linker that follows a consonant.
    Class base = before == Class::linker ? Class::other : before;
    bool paired = false;  // whether there are two regional indicators
    for (at += last.size; at < text.size(); at += last.size) {
      const Character next = character_at(text, at);
      const Class after = class_of(next.code);
      if (after == Class::control) break;
      if (after == Class::linker) {
        if (base == Class::consonant) base = Class::linker;
      } else if (after == Class::non_joiner) {
        if (base != Class::pictograph) base = Class::other;
      } else if (after == Class::spacing_mark) {
        base = Class::other;
      } else if (after != Class::extend && after != Class::joiner) {
        const bool flag = before == Class::regional && after == Class::regional && !paired;
        const bool emoji = base == Class::pictograph && before == Class::joiner && after == Class::pictograph;
        const bool conjunct = base == Class::linker && after == Class::consonant;
        if (!(before == Class::prepend || flag || emoji || conjunct ||
              spell_syllable(last.code, before, after)))
          break;
        paired = flag;
        base = after;
      }
      last = next;
      before = after;
    }
    return at;
  }

 private:
  static constexpr std::uint32_t common_size = 0x10000, mask = (1 << unicode::grapheme_bits) - 1;

  /// Whether two characters belong to one syllable of Hangul. `code` is the first.
  static bool spell_syllable(char32_t code, Class before, Class after) {
    if (before == Class::lead)
      return after == Class::lead || after == Class::vowel || after == Class::syllable;
    if (after == Class::vowel) return before == Class::vowel || unicode::hangul::lacks_tail(code);
    return after == Class::tail &&
           (before == Class::vowel || before == Class::tail || before == Class::syllable);
  }

  std::vector<Class> common_;  ///< of the first plane, by code point
};

}  // namespace attend::inline ATTEND_ISA::text
