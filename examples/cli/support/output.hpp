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

/// `text` with control characters spelled as \uXXXX, except those in `kept`, and bad bytes replaced.
std::string printable(std::string_view text, std::string_view kept = {});

/// The first characters of `text`, with "..." if there are more.
std::string excerpt(std::string_view text, std::size_t characters = 60);

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// Writes one JSON object. A float takes the fewest digits that read back as the same float.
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
  void write_string(std::string_view text);

  template <class T>
  void write(const T& value) {
    if constexpr (std::same_as<T, bool>) {
      members_ += value ? "true" : "false";
    } else if constexpr (std::same_as<T, JsonObject>) {
      members_ += '{' + value.members_ + '}';
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      write_string(value);
    } else if constexpr (std::ranges::range<T>) {
      members_ += '[';
      for (const auto& item : value) {
        if (members_.back() != '[') members_ += ',';
        write(item);
      }
      members_ += ']';
    } else {
      std::array<char, 32> digits{};
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      const bool finite = end[-1] >= '0' && end[-1] <= '9';  // JSON has no NaN or infinity
      members_ += finite ? std::string_view(digits.data(), end) : "null";
    }
  }

  std::string members_;
};

}  // namespace attend::cli
