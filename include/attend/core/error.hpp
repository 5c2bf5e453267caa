#pragma once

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

/// "[2, 3, 4]"
inline std::string shape_text(std::span<const Index> shape) {
  std::string text;
  for (const Index size : shape) text += concat(text.empty() ? "" : ", ", size);
  return concat('[', text, ']');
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
