#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

#include "attend/text/bytes.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// The steps of BERT's normalizer, in their order. With none, text is only made valid UTF-8.
struct NormalizerOptions {
  bool clean = false;
  bool space_han = false;
  bool strip_accents = false;
  bool lowercase = false;
};

/// Normalizes a text that arrives in parts, each ending on a whole character, onto the end of a string.
class Normalizer {
 public:
  Normalizer(const NormalizerOptions& options, std::string& output) : options_(options), output_(output) {}

  void append(std::string_view text) {
    while (!text.empty()) {
      if (const std::size_t printable = count_printable(text); printable > 0) {
        append_printable(text.substr(0, printable));
        text.remove_prefix(printable);
      } else {
        const Character character = character_at(text, 0);
        append_character(character.code);
        text.remove_prefix(character.size);
      }
    }
  }

  /// Writes the combining marks that wait for the end of their run. Call it at the end of the text.
  void finish() {
    if (marks_.empty()) return;
    for (const auto& [rank, mark] : marks_) write(mark);
    marks_.clear();
  }

 private:
  static std::size_t count_printable(std::string_view text) {
    std::size_t size = 0;
    while (size + 8 <= text.size() &&
           (~bytes::within(bytes::load(&text[size]), ' ', '~') & bytes::high_bits) == 0) {
      size += 8;
    }
    while (size < text.size() && text[size] >= ' ' && text[size] <= '~') ++size;
    return size;
  }

  /// Printable ASCII can change only in case.
  void append_printable(std::string_view text) {
    finish();
    output_.append(text);
    if (!options_.lowercase) return;
    char* const end = output_.data() + output_.size();
    char* at = end - text.size();
    for (; end - at >= 8; at += 8) {
      std::uint64_t block = bytes::load(at);
      block |= (bytes::within(block, 'A', 'Z') & bytes::high_bits) >> 2;
      std::memcpy(at, &block, sizeof block);
    }
    for (; at < end; ++at) *at |= *at >= 'A' && *at <= 'Z' ? 0x20 : 0;
  }

  void append_character(char32_t code) {
    const std::uint32_t flags = unicode::flags(code);
    if (options_.clean && (flags & unicode::removed)) return;
    if (options_.clean && (flags & unicode::space)) return append_printable(" ");
    const bool spaced = options_.space_han && (flags & unicode::han);
    if (spaced) append_printable(" ");
    if (options_.strip_accents) {
      unicode::decompose(code,
                         [&](char32_t part) { strip(part, part == code ? flags : unicode::flags(part)); });
    } else {
      write(code);
    }
    if (spaced) append_printable(" ");
  }

  void strip(char32_t code, std::uint32_t flags) {
    constexpr std::size_t most_marks = 65536;  // bounds the memory for a run that no language has
    if (!(flags & unicode::combining) || marks_.size() == most_marks) finish();
    if (flags & unicode::accent) return;
    if (flags & unicode::combining) {
      marks_.emplace(unicode::find(unicode::mark_ranks, code)->first, code);
      return;
    }
    write(code);
  }

  void write(char32_t code) {
    const unicode::Mapping* lower = options_.lowercase ? unicode::find(unicode::lowercases, code) : nullptr;
    append_utf8(lower ? lower->first : code, output_);
    if (lower && lower->second != 0) append_utf8(lower->second, output_);
  }

  NormalizerOptions options_;
  std::string& output_;
  std::multimap<char32_t, char32_t> marks_;  // by rank; equals keep their order
};

inline std::string normalize(std::string_view text, const NormalizerOptions& options) {
  std::string output;
  Normalizer normalizer(options, output);
  normalizer.append(text);
  normalizer.finish();
  return output;
}

}  // namespace attend::inline ATTEND_ISA::text
