// The normalizers that replace or strip parts of a text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "attend/text/normalizer.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Replaces each match of a pattern, from the left.
class Replace final : public Normalizer {
 public:
  enum class Pattern : std::uint8_t {
    literal,
    spaces,     ///< two or more
    whitespace  ///< two or more characters of it, or one tab, LF or CR
  };

  /// `literal` is not empty for that pattern.
  Replace(Pattern pattern, std::string literal, std::string content)
      : pattern_(pattern), literal_(std::move(literal)), content_(std::move(content)) {}

  void apply(std::string_view text, Rewriter& output) const override {
    for (std::size_t at = 0; at < text.size();) {
      const auto [begin, end] = find(text, at);
      output.keep(at, begin - at);
      if (begin < end && !content_.empty()) {
        output.read(character_start(text, end - 1));
        output.replace(1, content_);
      }
      at = end;
    }
  }

  bool can_cut(char32_t, char32_t after) const override {
    if (pattern_ != Pattern::literal) return !unicode::is_space(after);
    std::string spelled;
    append_utf8(after, spelled);
    return literal_.find(spelled, 1) == literal_.npos;
  }

  bool repairs() const override { return false; }

 private:
  /// The first match from `at` on, or an empty one at the end.
  std::pair<std::size_t, std::size_t> find(std::string_view text, std::size_t at) const {
    if (pattern_ != Pattern::whitespace) {
      const bool literal = pattern_ == Pattern::literal;
      at = std::min(text.find(literal ? std::string_view(literal_) : "  ", at), text.size());
      return {at, std::min(literal ? at + literal_.size() : text.find_first_not_of(' ', at), text.size())};
    }
    while (at < text.size()) {
      const auto [code, size] = character_at(text, at);
      const std::size_t end = unicode::skip_spaces(text, at);
      if (end > at + size || code == '\t' || code == '\n' || code == '\r') return {at, end};
      at += size;
    }
    return {at, at};
  }

  Pattern pattern_;
  std::string literal_, content_;
};

/// Removes the whitespace at the ends of a text.
class Strip final : public Normalizer {
 public:
  Strip(bool left, bool right) : left_(left), right_(right) {}

  void apply(std::string_view text, Rewriter& output) const override {
    if (right_) text = unicode::trim_end(text);
    const std::size_t start = left_ ? unicode::skip_spaces(text, 0) : 0;
    output.keep(start, text.size() - start);
  }

  bool can_cut(char32_t before, char32_t after) const override {
    return !unicode::is_space(before) && !unicode::is_space(after);
  }

  bool repairs() const override { return false; }

 private:
  bool left_, right_;
};

}  // namespace attend::inline ATTEND_ISA::text
