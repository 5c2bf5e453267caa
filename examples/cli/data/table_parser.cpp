// CSV and TSV as people save them.
#include <algorithm>
#include <list>
#include <utility>

#include "data/names.hpp"
#include "data/row_splitter.hpp"
#include "data/sources.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

constexpr std::size_t max_header_line = 50;

/// The number of cells up to the last one that holds anything.
std::size_t used_width(const Cells& cells) {
  const auto last =
      std::find_if(cells.rbegin(), cells.rend(), [](const auto& cell) { return !cell.empty(); });
  return static_cast<std::size_t>(cells.rend() - last);
}

/// The header is the first row that names the text column, under whichever delimiter makes it so.
class TableParser final : public LineParser {
 public:
  explicit TableParser(const InputOptions& options) : options_(options), text_(Column::text(options)) {
    for (const char delimiter : {RowSplitter::none, '\t', ',', ';', '|'}) {
      candidates_.emplace_back(delimiter, options.quotes);
    }
  }

  void parse(std::string line, std::size_t number, std::deque<Record>& records) override {
    // A header of one name may yet prove to be a title, so the search lasts until the first row of data.
    if (searching_ && take_header(line, number)) return;
    if (!splitter_) {
      if (first_row_.empty()) first_row_ = excerpt(line, 100);
      if (number >= max_header_line) fail_without_header();
      return;
    }
    if (held_ && fits_without_quotes(line)) release_held(records);
    held_.reset();

    const bool starts_row = !splitter_->open();
    if (starts_row) row_line_ = number;
    const RowSplitter::Row row = splitter_->feed(line);
    const bool fits = row == RowSplitter::Row::complete && splitter_->cells().size() == header_.size();
    if (!fits && starts_row && fits_without_quotes(line)) {
      held_ = std::move(line);
      if (row != RowSplitter::Row::open) release_held(records);
    } else if (row == RowSplitter::Row::complete) {
      add_row(splitter_->cells(), records);
    } else if (row == RowSplitter::Row::malformed) {
      fail_on_quote("is closed before the end of its cell");
    }
  }

  void finish(std::deque<Record>& records) override {
    if (!splitter_ && !first_row_.empty()) fail_without_header();
    if (held_) release_held(records);
    if (splitter_ && splitter_->open()) fail_on_quote("is never closed");
    if (!searching_ && skipped_ > 0) {
      note(concat(input_name(options_), ": skipped ", skipped_, " empty or title ",
                  skipped_ == 1 ? "row" : "rows"));
    }
  }

 private:
  /// Returns whether `line` was the header, and so is no data.
  bool take_header(std::string_view line, std::size_t number) {
    const bool given = !options_.header.empty();
    for (RowSplitter& candidate : candidates_) {
      if (candidate.feed(line) == RowSplitter::Row::malformed) continue;
      const Cells& cells = candidate.cells();
      if (given) {
        if (cells.size() + static_cast<std::size_t>(candidate.open()) != options_.header.size()) continue;
      } else if (candidate.open() || !text_.among(cells) || used_width(cells) <= used_width(header_)) {
        continue;
      }
      header_ = given ? options_.header : cells;
      splitter_.emplace(candidate.delimiter(), options_.quotes);
      searching_ = !given && used_width(header_) == 1;
      skipped_ = number - 1;
      blank_lines_.clear();
      if (!searching_) find_columns();
      return !given;
    }
    if (given && !line.empty()) {
      throw FileError("the row does not have the ", options_.header.size(), " cells that --header names");
    }
    return false;
  }

  void find_columns() {
    searching_ = false;
    text_index_ = text_.find(header_);
    if (options_.labelled) label_index_ = Column::label(options_).find(header_);
  }

  // Spreadsheets quote the cells of a TSV file, while GLUE's files hold bare quotes. A line is taken as it
  // stands if it has the header's tabs and no quoted reading does. If it leaves a quote open, it is held
  // until the next line shows which kind it is.
  bool fits_without_quotes(std::string_view line) const {
    return splitter_->delimiter() == '\t' &&
           std::count(line.begin(), line.end(), '\t') + 1 == std::ssize(header_);
  }

  void release_held(std::deque<Record>& records) {
    RowSplitter plain('\t', false);
    plain.feed(*std::exchange(held_, std::nullopt));
    splitter_->restart();
    add_row(plain.cells(), records);
  }

  void add_row(Cells& cells, std::deque<Record>& records) {
    const std::size_t width = used_width(header_);
    // In a table of one column a blank line is an empty text, unless only blank lines follow.
    if (width == 1 && cells.empty()) return blank_lines_.push_back(row_line_);
    if (width > 1 && used_width(cells) == 0) return void(++skipped_);
    if (searching_) find_columns();
    if (cells.size() < width || used_width(cells) > width) {
      throw FileError("the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells",
                      " but the header has ", width,
                      "; put quotes around a text that holds the delimiter or a line break, ",
                      "or read whole lines with --format lines");
    }
    for (const std::size_t line : std::exchange(blank_lines_, {})) records.push_back({.line = line});
    std::string label = options_.labelled ? cells[label_index_] : "";
    records.push_back({.text = std::move(cells[text_index_]), .label = std::move(label), .line = row_line_});
  }

  [[noreturn]] void fail_without_header() const {
    throw FileError("no row so far is a header with the column \"",
                    options_.text_column.empty() ? "text" : options_.text_column,
                    "\"; the first is: ", first_row_,
                    ". Name the column with --text-column, or supply a missing header with --header");
  }

  [[noreturn]] void fail_on_quote(std::string_view fault) const {
    throw FileError("a quote in the row that starts on line ", row_line_, ' ', fault,
                    "; double the quotes inside a quoted cell, or take all quotes as text with --no-quotes");
  }

  InputOptions options_;
  Column text_;
  std::list<RowSplitter> candidates_;
  std::optional<RowSplitter> splitter_;
  bool searching_ = true;
  std::string first_row_;
  Cells header_;
  std::size_t text_index_ = 0;
  std::size_t label_index_ = 0;
  std::size_t row_line_ = 0;
  std::size_t skipped_ = 0;
  std::vector<std::size_t> blank_lines_;
  std::optional<std::string> held_;
};

}  // namespace

std::unique_ptr<LineParser> table_parser(const InputOptions& options) {
  return std::make_unique<TableParser>(options);
}

}  // namespace attend::cli
