#pragma once

#include <csv.h>

#include <algorithm>

#include "data/text_stream.hpp"

namespace attend::cli {

inline constexpr std::string_view usual_delimiters = "\t,;|";

/// The number of cells up to the last one that holds anything.
inline std::size_t used_width(const Cells& cells) {
  return cells.rend() - std::find_if(cells.rbegin(), cells.rend(), [](auto& cell) { return !cell.empty(); });
}

/// Splits the lines of a table into cells, with libcsv.
class RowSplitter {
 public:
  /// No line holds this character, so as a delimiter or a quote it means none.
  static constexpr char none = '\r';

  enum class Row : std::uint8_t { complete, open, malformed };

  /// With `backslashes`, \" inside quotes is a quote, as "" is.
  RowSplitter(char delimiter, bool quotes, bool backslashes = false) : backslashes_(backslashes) {
    start(delimiter, quotes ? '"' : none);
  }
  RowSplitter(const RowSplitter&) = delete;
  RowSplitter& operator=(const RowSplitter&) = delete;
  ~RowSplitter() { csv_free(&parser_); }

  char delimiter() const { return static_cast<char>(parser_.delim_char); }

  /// Whether a quoted cell goes on into the next line.
  bool open() const { return parser_.quoted != 0; }

  Row feed(std::string_view line) {
    if (!open()) cells.clear();
    quoted = open();
    // Strictness is chosen at each quote. One inside an unquoted cell (5" disk) is plain text. A stray one
    // inside a quoted cell is an error, because libcsv would otherwise run on into the following rows.
    bool ok = true;
    while (ok && !line.empty()) {
      const std::size_t size = std::min(line.find('"', 1), line.size());
      const bool escapes = backslashes_ && size < line.size() && line[size - 1] == '\\';
      csv_set_opts(&parser_, open() ? CSV_STRICT : 0);
      ok = parse(line.substr(0, escapes ? size - 1 : size)) && (!escapes || parse(open() ? "\"" : "\\"));
      quoted = quoted || open();
      line.remove_prefix(size);
    }
    if (cells.size() > max_columns) throw FileError("a row has more than ", max_columns, " cells");
    ok = ok && parse("\n");
    if (ok && open()) return Row::open;
    if (!ok || parser_.entry_size > long_text_bytes) {  // libcsv would keep a copy of the longest cell
      csv_free(&parser_);
      start(delimiter(), static_cast<char>(parser_.quote_char));
    }
    return ok ? Row::complete : Row::malformed;
  }

  Cells cells;          ///< Of the row that the last line completed.
  bool quoted = false;  ///< Whether any of them was in quotes.

 private:
  void start(char delimiter, char quote) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, delimiter);
    csv_set_quote(&parser_, quote);
    csv_set_blk_size(&parser_, 65536);
  }

  bool parse(std::string_view text) {
    const auto add_cell = [](void* bytes, std::size_t size, void* row) {
      auto& all = *static_cast<Cells*>(row);
      if (all.size() <= max_columns) all.emplace_back(static_cast<const char*>(bytes), size);
    };
    csv_parse(&parser_, text.data(), text.size(), add_cell, nullptr, &cells);
    return csv_error(&parser_) == CSV_SUCCESS;
  }

  csv_parser parser_{};
  bool backslashes_;
};

}  // namespace attend::cli
