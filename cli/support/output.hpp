// What a command prints: results on stdout, messages on stderr.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <exception>
#include <ranges>
#include <string>
#include <string_view>

namespace attend::cli {

/// The reader of stdout has gone, as in `attend ... | head`. It ends the work, and is no fault.
struct OutputClosed : std::exception {};

/// Writes to stdout at once, with no buffer between. Throws if it cannot, as on a full disk.
void print(std::string_view text);

/// Writes one line for people to stderr, over the progress bar if there is one.
void note(std::string_view message);

/// Redraws the last line of stderr, if that is a terminal. An empty `line` erases it.
void show_status(std::string_view line);

/// `text` with control characters spelled as \uXXXX, except those in `kept`, and bad bytes replaced.
std::string printable(std::string_view text, std::string_view kept = {});

/// The first characters of `text`, with "..." if there are more.
std::string excerpt(std::string_view text, std::size_t characters = 60);

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// The fewest digits that read back as the same number; empty for NaN and infinity.
template <class Number>
std::string shortest(Number value) {
  std::array<char, 32> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  return end[-1] >= '0' && end[-1] <= '9' ? std::string(digits.data(), end) : "";
}

/// `text` in quotes, with JSON's escapes.
std::string json_string(std::string_view text);

/// Writes one JSON object.
class JsonObject {
 public:
  template <class T>
  JsonObject& add(std::string_view key, const T& value) {
    if (!members_.empty()) members_ += ',';
    write(key);
    members_ += ':';
    write(value);
    return *this;
  }

  std::string line() const { return '{' + members_ + "}\n"; }

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (std::same_as<T, bool>) {
      members_ += value ? "true" : "false";
    } else if constexpr (std::same_as<T, JsonObject>) {
      members_ += '{' + value.members_ + '}';
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      members_ += json_string(value);
    } else if constexpr (std::ranges::range<T>) {
      members_ += '[';
      for (const auto& item : value) {
        if (members_.back() != '[') members_ += ',';
        write(item);
      }
      members_ += ']';
    } else {
      const std::string digits = shortest(value);
      members_ += digits.empty() ? "null" : digits;
    }
  }

  std::string members_;
};

}  // namespace attend::cli
