#pragma once

#include <functional>
#include <initializer_list>
#include <locale>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>

#include "attend/core/index.hpp"

namespace attend {

/// A reference to anything that a stream takes. It spares each message its own copy of the stream's code.
class TextPart {
  using Manipulator = std::ios_base&(std::ios_base&);  // such as std::hex

 public:
  TextPart(const char* text)
      : value_(text), write_([](std::ostream& out, const void* v) { out << static_cast<const char*>(v); }) {}
  TextPart(Manipulator* manipulator)
      : value_(reinterpret_cast<const void*>(manipulator)), write_([](std::ostream& out, const void* v) {
          out << reinterpret_cast<Manipulator*>(const_cast<void*>(v));
        }) {}
  template <class T>
  TextPart(const T& value)
      : value_(&value), write_([](std::ostream& out, const void* v) { out << *static_cast<const T*>(v); }) {}

  [[gnu::noinline]] static std::string join(std::initializer_list<TextPart> parts) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    for (const TextPart& part : parts) part.write_(text, part.value_);
    return text.str();
  }

 private:
  const void* value_;
  void (*write_)(std::ostream&, const void*);
};

/// Streams the parts into one string, whatever the program's locale is.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return TextPart::join({TextPart(parts)...});
}

/// "a, b, c", of the items or of one `part` of each.
template <class Items, class Part = std::identity>
std::string comma_separated(const Items& items, Part part = {}) {
  std::string text;
  const char* gap = "";
  for (const auto& item : items) {
    text += attend::concat(gap, std::invoke(part, item));
    gap = ", ";
  }
  return text;
}

/// "[2, 3, 4]"
[[gnu::noinline]] inline std::string shape_text(std::span<const Index> shape) {
  return concat('[', comma_separated(shape), ']');
}

/// The base of everything that attend throws. The constructor's arguments are joined into the message.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(attend::concat(parts...)) {}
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
