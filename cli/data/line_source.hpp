#pragma once

#include <algorithm>
#include <utility>

#include "data/names.hpp"
#include "data/text_stream.hpp"
#include "support/output.hpp"

namespace attend::cli {

inline bool is_empty_row(std::string_view line) { return line.find_first_not_of(" \t,;|\"") == line.npos; }

/// A file or a pipe that is parsed line by line. It adds the file's name and the line to a parser's errors.
class LineSource : public Source {
 public:
  explicit LineSource(const InputOptions& options) : options_(options) {
    if (options.path == "-" && is_terminal(Stream::input)) note("reading from the terminal; Ctrl-D ends");
  }

  bool read() final {
    try {
      if (const auto text = stream_.read()) {
        split(*text);
        empty_bytes_ = records.empty() ? empty_bytes_ + text->size() : 0;
        if (empty_bytes_ >> 20 >= 64) throw FileError("64 MiB in succession hold no text");
        return true;
      }
      drop_byte_order_mark(line_);
      if (line_.empty() && number_ > 1) --number_;
      if (!line_.empty()) parse(std::move(line_));
      finish();
      return false;
    } catch (const Error& error) {
      throw FileError(input_name(options_), ", line ", number_, ": ", error.what());
    }
  }

  bool ready() const final { return stream_.ready(); }
  std::optional<double> fraction() const final { return stream_.fraction(); }

 protected:
  virtual void parse(std::string line) = 0;
  virtual void finish() {}

  void remark(std::string_view message) const { note(concat(input_name(options_), ": ", message)); }

  InputOptions options_;
  Columns columns_{options_};
  std::size_t number_ = 1;  ///< of the line that is being parsed

 private:
  // A line ends at LF, CR LF or CR, and at nothing else that Unicode calls a line end.
  void split(std::string_view text) {
    constexpr std::size_t most_empty =
        2'100'000;  // a spreadsheet has half as many rows, and a gzip bomb more
    while (!text.empty()) {
      if (std::exchange(after_return_, false) && text.front() == '\n') text.remove_prefix(1);
      const auto end = std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; });
      append_text(line_, {text.begin(), end});
      if (end == text.end()) return;
      drop_byte_order_mark(line_);  // where files were joined, any line may have one
      empty_rows_ = is_empty_row(line_) ? empty_rows_ + 1 : 0;
      if (empty_rows_ > most_empty)
        throw FileError("more than ", most_empty, " rows in succession are empty");
      parse(std::exchange(line_, {}));
      ++number_;
      after_return_ = *end == '\r';
      text = {end + 1, text.end()};
    }
  }

  TextStream stream_{options_.path, options_.encoding};
  std::string line_;
  std::size_t empty_rows_ = 0, empty_bytes_ = 0;
  bool after_return_ = false;
};

}  // namespace attend::cli
