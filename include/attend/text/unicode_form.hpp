// Unicode's normalization forms: NFC, NFD, NFKC and NFKD.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "attend/text/bytes.hpp"
#include "attend/text/normalization_data.hpp"
#include "attend/text/normalizer.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// A character of a decomposition.
struct Part {
  char32_t code;
  std::uint16_t rank;   ///< its place in the canonical order of marks, or 0 if it is none
  std::uint16_t taken;  ///< how many characters of the input it stands for
};

/// Combining marks that wait for the end of their run.
class MarkRun {
 public:
  void add(char32_t code, bool taken) {
    const auto rank = static_cast<std::uint16_t>(unicode::find(unicode::mark_ranks, code)->first);
    marks_.push_back({code, rank, taken});
  }

  /// Calls `take` on each in canonical order.
  [[gnu::always_inline]] void flush(const auto& take) {
    if (!marks_.empty()) flush_by_rank(take);
  }

 private:
  /// There are few ranks, so a pass for each is linear.
  [[gnu::noinline]] void flush_by_rank(const auto& take) {
    constexpr std::uint16_t none = 0xFFFF;
    for (std::uint16_t rank = 0, next = none; rank != none; rank = next, next = none) {
      for (const Part& mark : marks_) {
        if (mark.rank == rank) take(mark);
        if (mark.rank > rank) next = std::min(next, mark.rank);
      }
    }
    marks_.clear();
  }

  std::vector<Part> marks_;
};

/// Whether no form moves or joins anything across the start of this character. Some others would do too.
inline bool starts_afresh(char32_t code) {
  return code < 0x300 || (unicode::flags(code) & unicode::han) != 0;
}

/// Writes a decomposition, and may compose it again.
class Composer {
 public:
  Composer(bool composes, Rewriter& output) : composes_(composes), output_(output) {}

  void add(const Part& part) {
    // A mark in between blocks it, unless that has a lower rank.
    if (parts_.size() == 1 || (!parts_.empty() && parts_.back().rank < part.rank)) {
      if (const char32_t whole = compose(parts_.front().code, part.code); whole != 0) {
        parts_.front().code = whole;
        parts_.front().taken += part.taken;
        return;
      }
    }
    if (part.rank == 0) flush();
    if (!composes_ || (part.rank != 0 && parts_.empty())) return output_.write(part.code, part.taken);
    parts_.push_back(part);
  }

  void flush() {
    for (const Part& part : parts_) output_.write(part.code, part.taken);
    parts_.clear();
  }

 private:
  /// The character that the two make, or 0.
  static char32_t compose(char32_t first, char32_t second) {
    using namespace unicode::hangul;
    if (second < 0x300) return 0;
    if (first - first_lead < leads && second - first_vowel < vowels)
      return first_syllable + ((first - first_lead) * vowels + second - first_vowel) * tails;
    if (lacks_tail(first) && second - no_tail - 1 < tails - 1) return first + second - no_tail;
    const auto* const end = std::end(unicode::compositions);
    const auto* row = std::partition_point(unicode::compositions, end, [&](const unicode::Mapping& m) {
      return m.first != first ? m.first < first : m.second < second;
    });
    return row != end && row->first == first && row->second == second ? row->from : 0;
  }

  bool composes_;
  Rewriter& output_;
  std::vector<Part> parts_;  ///< a character that is no mark, and the marks that have not joined it
};

class UnicodeForm final : public Normalizer {
 public:
  UnicodeForm(bool compatible, bool composes) : compatible_(compatible), composes_(composes) {}

  void apply(std::string_view text, Rewriter& output) const override {
    Composer composer(composes_, output);
    MarkRun marks;
    const auto end_marks = [&] { marks.flush([&](const Part& mark) { composer.add(mark); }); };
    for (std::size_t at = 0; at < text.size();) {
      // The last of a run of ASCII may be joined by what follows.
      if (const std::size_t plain = bytes::count_printable(text.substr(at)); plain > 1) {
        end_marks();
        composer.flush();
        output.keep(at, plain - 1);
        at += plain - 1;
      }
      const Character next = character_at(text, at);
      output.read(at);
      at += next.size;
      bool first = true;
      decompose(next.code, [&](char32_t code) {
        if (unicode::flags(code) & unicode::combining) {
          marks.add(code, first);
        } else {
          end_marks();
          composer.add({code, 0, first});
        }
        first = false;
      });
    }
    end_marks();
    composer.flush();
  }

  bool can_cut(char32_t, char32_t after) const override { return starts_afresh(after); }

 private:
  void decompose(char32_t code, const auto& take) const {
    if (code < 0x80) return take(code);
    const unicode::Mapping* form = compatible_ ? unicode::find(unicode::compatible_forms, code) : nullptr;
    if (form == nullptr) return unicode::decompose(code, take);
    for (char32_t i = 0; i < form->second; ++i) take(unicode::compatible_parts[form->first + i]);
  }

  bool compatible_, composes_;
};

}  // namespace attend::inline ATTEND_ISA::text
