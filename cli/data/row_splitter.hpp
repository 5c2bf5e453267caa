#pragma once

#include <csv.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "data/sources.hpp"

namespace attend::cli {

/// The number of cells up to the last one that holds anything.
inline std::size_t used_width(const Cells& cells) {
  const auto last =
      std::find_if(cells.rbegin(), cells.rend(), [](const auto& cell) { return !cell.empty(); });
  return static_cast<std::size_t>(cells.rend() - last);
}

/// Splits the lines of a table into cells, with libcsv.
class RowSplitter {
 public:
  /// No line holds this character, so as a delimiter or a quote it means none.
  static constexpr char none = '\r';

  enum class Row { complete, open, malformed };

  RowSplitter(char delimiter, bool quotes) : delimiter_(delimiter), quote_(quotes ? '"' : none) { start(); }
  RowSplitter(const RowSplitter&) = delete;
  RowSplitter& operator=(const RowSplitter&) = delete;
  ~RowSplitter() { csv_free(&parser_); }

  char delimiter() const { return delimiter_; }

  /// Whether a quoted cell goes on into the next line.
  bool open() const { return parser_.quoted != 0; }

  /// The cells of the row that the last line completed.
  Cells& cells() { return cells_; }

  Row feed(std::string_view line) {
    if (!open()) {
      cells_.clear();
      bytes_ = 0;
    }
    check_text_size(bytes_ += line.size() + static_cast<std::size_t>(open()));
    // Strictness is chosen at each quote. One inside an unquoted cell (5" disk) is plain text. A stray one
    // inside a quoted cell is an error, because libcsv would otherwise run on into the following rows.
    bool ok = true;
    while (ok && !line.empty()) {
      const std::size_t size = std::min(line.find('"', 1), line.size());
      csv_set_opts(&parser_, open() ? CSV_STRICT : 0);
      ok = parse(line.substr(0, size));
      line.remove_prefix(size);
    }
    if (cells_.size() > max_columns) throw FileError("a row has more than ", max_columns, " cells");
    ok = ok && parse("\n");
    if (ok && open()) return Row::open;
    if (!ok || bytes_ > long_text_bytes) restart();  // libcsv would keep a copy of the longest cell
    return ok ? Row::complete : Row::malformed;
  }

  /// Forgets the row that is open.
  void restart() {
    csv_free(&parser_);
    start();
  }

 private:
  void start() {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, delimiter_);
    csv_set_quote(&parser_, quote_);
    csv_set_blk_size(&parser_, 65536);
  }

  bool parse(std::string_view text) {
    const auto add_cell = [](void* bytes, std::size_t size, void* row) {
      auto& cells = *static_cast<Cells*>(row);
      if (cells.size() <= max_columns) cells.emplace_back(static_cast<const char*>(bytes), size);
    };
    csv_parse(&parser_, text.data(), text.size(), add_cell, nullptr, &cells_);
    return csv_error(&parser_) == CSV_SUCCESS;
  }

  csv_parser parser_{};
  char delimiter_;
  char quote_;
  Cells cells_;
  std::size_t bytes_ = 0;
};

}  // namespace attend::cli
