// The parts behind Reader.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "attend/core/error.hpp"
#include "data/reader.hpp"

namespace attend::cli {

inline void check_text_size(std::size_t bytes) {
  if (bytes > max_text_bytes) throw FileError("one text is over the limit of ", max_text_bytes >> 20, " MiB");
}

/// The most cells of a row, or keys of a JSON line.
inline constexpr std::size_t max_columns = 65536;

/// The longest stretch with no text. A spreadsheet has half as many rows, and a gzip bomb far more.
inline constexpr std::size_t max_empty_rows = 2'100'000;
inline constexpr std::size_t max_empty_bytes = std::size_t{64} << 20;

inline constexpr std::string_view usual_delimiters = "\t,;|";

/// Above this size, a text is worth the care that keeps it from being held twice.
inline constexpr std::size_t long_text_bytes = std::size_t{1} << 20;

/// A long text gets all the room that it may need at once: unused room costs nothing, while growing copies.
inline void append_text(std::string& text, std::string_view more) {
  const std::size_t size = text.size() + more.size();
  check_text_size(size);
  if (size > long_text_bytes) text.reserve(max_text_bytes);
  text += more;
}

inline std::string checked_label(std::string label) {
  constexpr std::size_t most = 4096;
  if (label.size() > most) throw FileError("the label is over ", most, " bytes; check --label-column");
  return label;
}

/// Turns a file's lines into records. Errors do not name the file or the line: the caller adds them.
class LineParser {
 public:
  virtual ~LineParser() = default;
  virtual void parse(std::string line, std::size_t number, std::deque<Record>& records) = 0;
  virtual void finish(std::deque<Record>& /*records*/) {}
  virtual Cells columns() const { return {}; }
};

std::unique_ptr<LineParser> table_parser(const InputOptions& options);
std::unique_ptr<LineParser> json_lines_parser(const InputOptions& options);
std::unique_ptr<Source> open_file(const InputOptions& options);
std::unique_ptr<Source> open_folder(const InputOptions& options);

}  // namespace attend::cli
