// SentencePiece's table of replacements, applied as `tokenizers` applies it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/text/bytes.hpp"
#include "attend/text/graphemes.hpp"
#include "attend/text/normalizer.hpp"

namespace attend::inline ATTEND_ISA::text {

class Precompiled final : public Normalizer {
 public:
  /// `table` has the size of a trie in four bytes, that trie, and the replacements, each ended by NUL.
  Precompiled(std::string_view table, const std::string& file) {
    std::uint32_t size = 0;
    if (table.size() >= sizeof size) std::memcpy(&size, table.data(), sizeof size);
    if (size == 0 || size % sizeof(Unit) != 0 || size > table.size() - sizeof size)
      throw FileError(file, ": \"precompiled_charsmap\" is cut short, or is no table of SentencePiece");
    units_.resize(size / sizeof(Unit));
    std::memcpy(units_.data(), &table[sizeof size], size);
    replacements_ = table.substr(sizeof size + size);
    if (!is_utf8(replacements_))
      throw FileError(file, ": \"precompiled_charsmap\" has a replacement that is not UTF-8");
    for (char c = ' '; c <= '~'; ++c) keeps_printable_ = keeps_printable_ && !find({&c, 1});
  }

  void apply(std::string_view text, Rewriter& output) const override {
    std::size_t kept = 0;  // the text from here to `at` stays as it is
    const auto replace = [&](std::size_t begin, std::size_t end, std::string_view replacement) {
      output.keep(kept, begin - kept);
      std::size_t count = 0;
      for (kept = begin; kept < end; kept += character_at(text, kept).size, ++count) output.read(kept);
      output.replace(count, replacement);
    };
    for (std::size_t at = 0; at < text.size();) {
      // The last of a run of ASCII may start a longer grapheme.
      if (keeps_printable_) at += std::max<std::size_t>(bytes::count_printable(text.substr(at)), 1) - 1;
      const std::size_t end = graphemes_.end(text, at);
      if (const auto whole = find_grapheme(text.substr(at, end - at))) {
        replace(at, end, *whole);
        at = end;
      }
      for (std::size_t size = 0; at < end; at += size) {
        const Character next = character_at(text, at);
        size = next.size;
        if (next.code == 0xFFFD) {
          replace(at, at + size, find(replacement_character).value_or(replacement_character));
        } else if (const auto found = find(text.substr(at, size))) {
          replace(at, at + size, *found);
        }
      }
    }
    output.keep(kept, text.size() - kept);
  }

  /// A character that is deleted goes with the one before it, so no part starts with one.
  bool can_cut(char32_t before, char32_t after) const override {
    if (after >= 0x80 || before == '\r' || graphemes_.class_of(before) == Graphemes::Class::prepend)
      return false;
    const auto c = static_cast<char>(after);
    return find({&c, 1}) != "";
  }

 private:
  /// A node of a double-array trie: its byte, whether a key ends at it, and where its children lie.
  struct Unit {
    std::uint32_t bits;

    std::uint32_t label() const { return bits & 0x800000FF; }
    bool ends_key() const { return (bits & 0x100) != 0; }
    std::uint32_t children() const { return bits >> 10 << (bits & 0x200 ? 8 : 0); }
    std::uint32_t value() const { return bits & 0x7FFFFFFF; }
  };

  static constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

  /// A grapheme of several characters is looked up whole only if it is short.
  std::optional<std::string_view> find_grapheme(std::string_view grapheme) const {
    constexpr std::size_t most_bytes = 5;
    if (grapheme.size() > most_bytes || grapheme.size() == character_at(grapheme, 0).size)
      return std::nullopt;
    std::string valid;
    for (std::size_t at = 0; at < grapheme.size(); at += character_at(grapheme, at).size)
      append_utf8(character_at(grapheme, at).code, valid);
    return valid.size() <= most_bytes ? find(valid) : std::nullopt;
  }

  /// The replacement for the shortest key that `text` starts with. A link that leads nowhere is no key.
  std::optional<std::string_view> find(std::string_view text) const {
    std::size_t node = units_.front().children();
    for (const char c : text) {
      const auto byte = static_cast<unsigned char>(c);
      node ^= byte;
      if (byte == 0 || node >= units_.size() || units_[node].label() != byte) break;
      const Unit unit = units_[node];
      node ^= unit.children();
      if (!unit.ends_key()) continue;
      const std::size_t start = node < units_.size() ? units_[node].value() : replacements_.size();
      if (start >= replacements_.size() || is_continuation(replacements_[start])) break;
      return replacements_.c_str() + start;
    }
    return std::nullopt;
  }

  std::vector<Unit> units_;
  std::string replacements_;
  Graphemes graphemes_;
  bool keeps_printable_ = true;
};

}  // namespace attend::inline ATTEND_ISA::text
