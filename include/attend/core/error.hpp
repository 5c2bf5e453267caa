#pragma once

#include <functional>
#include <locale>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>

#include "attend/core/index.hpp"

namespace attend {

/// Streams the parts into one string, whatever the program's locale is.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// "a, b, c", of the items or of one `part` of each.
template <class Items, class Part = std::identity>
std::string comma_separated(const Items& items, Part part = {}) {
  std::string text;
  const char* gap = "";
  for (const auto& item : items) {
    text += concat(gap, std::invoke(part, item));
    gap = ", ";
  }
  return text;
}

/// "[2, 3, 4]"
inline std::string shape_text(std::span<const Index> shape) {
  return concat('[', comma_separated(shape), ']');
}

/// The base of everything that attend throws. The constructor's arguments are joined into the message.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

/// The arguments of a call do not fit each other: shapes, ids or options.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A file is missing, damaged, or of a kind that is not supported.
class FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace attend
