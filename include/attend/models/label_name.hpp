#pragma once

#include <cmath>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA {

/// In lower case and with accents apart from their letters, so that the spellings of one word are equal.
inline std::string caseless(std::string_view name) {
  namespace unicode = text::unicode;
  std::string lower;
  const auto add = [&](char32_t code) {
    const unicode::Mapping* mapping = unicode::find(unicode::lowercases, code);
    text::append_utf8(mapping != nullptr ? mapping->first : code, lower);
  };
  for (std::size_t at = 0; at < name.size();) {
    const auto [code, size] = text::character_at(name, at);
    at += size;
    if (code >= 128) {
      unicode::decompose(code, add);
    } else {
      lower += static_cast<char>(code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code);
    }
  }
  return lower;
}

/// A label as someone wrote it. Two spellings are one label only if their keys are equal.
struct LabelName {
  std::string spelling;  ///< without the spaces around it
  /// The spelling made `caseless`, and without the zeros of "1.0" or "1,0".
  std::string key;
  /// Whether it has the form of "1,0", which is either the number 1 or a list of two labels.
  bool decimal_comma = false;
  std::optional<double> number;

  explicit LabelName(std::string_view written)
      : spelling(text::unicode::trim_end(written.substr(text::unicode::skip_spaces(written, 0)))),
        key(caseless(spelling)) {
    drop_zeros();
    std::istringstream digits(key);
    digits.imbue(std::locale::classic());
    if (double value = 0; digits >> value && digits.eof() && std::isfinite(value)) number = value;
  }

  /// The value of a whole number, unless it is too large for a double to tell from the next.
  std::optional<double> whole() const {
    return number && *number == std::round(*number) && std::abs(*number) < 1e15 ? number : std::nullopt;
  }

 private:
  /// Spreadsheets and data frames write whole numbers with a fraction of zeros. "1,000" may be a thousand.
  void drop_zeros() {
    const std::size_t first = key.starts_with('-') || key.starts_with('+') ? 1 : 0;
    const std::size_t mark = key.find_first_not_of("0123456789", first);
    if (mark == key.npos || mark == first) return;
    const std::string fraction = key.substr(mark);
    decimal_comma = fraction == ",0" || fraction == ",00";
    if (decimal_comma || (fraction.starts_with(".0") && fraction.find_first_not_of('0', 1) == key.npos))
      key.resize(mark);
    if (key == "-0") key = "0";
  }
};

}  // namespace attend::inline ATTEND_ISA
