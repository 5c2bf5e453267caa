#include "support/output.hpp"

#include "attend/core/error.hpp"
#include "attend/text/utf8.hpp"
#include "support/posix.hpp"

namespace attend::cli {

void print(std::string_view text) {
  if (write_all(Stream::output, text)) return;
  if (pipe_was_closed()) throw OutputClosed();
  throw FileError("cannot write the output: ", errno_text());
}

void note(std::string_view message) {
  show_status("");
  write_all(Stream::error, "attend: " + printable(message) + '\n');
}

void show_status(std::string_view line) {
  if (!is_terminal(Stream::error)) return;
  // Wrapping is off while the line is written, so a narrow terminal cuts it instead of scrolling.
  write_all(Stream::error, "\r\x1b[K" + (line.empty() ? "" : "\x1b[?7l" + printable(line) + "\x1b[?7h"));
}

std::string printable(std::string_view text, std::string_view kept) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  for (std::size_t at = 0; at < text.size();) {
    const auto [code, size] = text::character_at(text, at);
    at += size;
    const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    if (control && !kept.contains(static_cast<char>(code))) {
      shown += {'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
    } else {
      text::append_utf8(code, shown);
    }
  }
  return shown;
}

std::string excerpt(std::string_view text, std::size_t characters) {
  std::size_t end = 0;
  for (; characters > 0 && end < text.size(); --characters) end += text::character_at(text, end).size;
  return std::string(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

std::string fixed(double value, int decimals) {
  std::array<char, 400> digits{};
  char* const first = digits.data();
  return {first, std::to_chars(first, first + digits.size(), value, std::chars_format::fixed, decimals).ptr};
}

std::string json_string(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return '"' + printable(escaped) + '"';
}

}  // namespace attend::cli
