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

/// The start of a table as it reads with one delimiter.
struct Candidate {
  Candidate(char delimiter, bool quotes) : splitter(delimiter, quotes) {}

  /// Returns whether `line` completes a row.
  bool feed(std::string_view line) {
    widest_above = std::max(widest_above, width);
    const RowSplitter::Row row = splitter.feed(line);
    width = row == RowSplitter::Row::complete ? used_width(splitter.cells()) : 0;
    if (row == RowSplitter::Row::malformed)
      width = 1 + std::count(line.begin(), line.end(), splitter.delimiter());
    return row == RowSplitter::Row::complete;
  }

  RowSplitter splitter;
  std::size_t width = 0;  ///< of the latest row
  std::size_t widest_above = 0;
};

/// The header is the first row that names the text column, under whichever delimiter makes it so. Only
/// narrower rows may come before it, as titles.
class TableParser final : public LineParser {
 public:
  explicit TableParser(const InputOptions& options) : options_(options), text_(Column::text(options)) {
    for (const char delimiter : {RowSplitter::none, '\t', ',', ';', '|'}) {
      candidates_.emplace_back(delimiter, options.quotes);
    }
  }

  void parse(std::string line, std::size_t number, std::deque<Record>& records) override {
    // A header of one name may yet prove to be a title, so the search lasts until the first row of data.
    if (first_row_.empty()) first_row_ = excerpt(line, 100);
    if (searching_ && !options_.header.empty()) take_given_header(line, number);
    if (searching_ && line.size() <= long_text_bytes && take_header(line, number)) return;
    if (!splitter_) {
      if (number >= max_header_line || line.size() > long_text_bytes) fail_without_header();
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
  /// The first row of data shows the delimiter.
  void take_given_header(std::string_view line, std::size_t number) {
    if (line.empty()) return;
    for (const Candidate& candidate : candidates_) {
      RowSplitter row(candidate.splitter.delimiter(), options_.quotes);
      if (row.feed(line) == RowSplitter::Row::malformed) continue;
      if (row.cells().size() + static_cast<std::size_t>(row.open()) != options_.header.size()) continue;
      set_header(options_.header, row.delimiter(), number);
      return find_columns();
    }
    throw FileError("the row does not have the ", options_.header.size(), " cells that --header names");
  }

  /// Returns whether `line` was the header, and so is no data.
  bool take_header(std::string_view line, std::size_t number) {
    Candidate* found = nullptr;
    for (Candidate& candidate : candidates_) {
      const bool names_text = candidate.feed(line) && text_.among(candidate.splitter.cells());
      if (found == nullptr && names_text && candidate.width > used_width(header_)) found = &candidate;
    }
    if (found == nullptr) return false;
    if (!only_titles_above(*found)) {
      throw FileError("this row names a text column, but the rows above it may be no titles; the first is: ",
                      first_row_, ". Name the column with --text-column, supply a missing header with ",
                      "--header, or remove the titles");
    }
    set_header(found->splitter.cells(), found->splitter.delimiter(), number);
    if (used_width(header_) > 1 || header_.front() == text_.name()) find_columns();
    return true;
  }

  bool only_titles_above(Candidate& found) const {
    // "Review" is the title of "review,sentiment", but the header of "good film, review".
    if (header_.size() == 1 && !Column::label(options_).among(found.splitter.cells())) return false;
    return std::none_of(candidates_.begin(), candidates_.end(), [&](const Candidate& reading) {
      return (&reading == &found || reading.width > 1) && reading.widest_above >= reading.width;
    });
  }

  void set_header(const Cells& names, char delimiter, std::size_t number) {
    header_ = names;
    splitter_.emplace(delimiter, options_.quotes);
    skipped_ = number - 1;
    blank_lines_ = 0;
  }

  void find_columns() {
    searching_ = false;
    candidates_.clear();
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
    splitter_->restart();
    splitter_->cells().clear();
    RowSplitter plain('\t', false);
    plain.feed(*std::exchange(held_, std::nullopt));
    add_row(plain.cells(), records);
  }

  void add_row(Cells& cells, std::deque<Record>& records) {
    const std::size_t width = used_width(header_);
    // In a table of one column a blank line is an empty text, unless only blank lines follow.
    if (width == 1 && cells.empty()) return void(++blank_lines_);
    if (width > 1 && used_width(cells) == 0) return void(++skipped_);
    if (searching_) find_columns();
    if (cells.size() < width || used_width(cells) > width) {
      throw FileError("the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells",
                      " but the header has ", width,
                      "; put quotes around a text that holds the delimiter or a line break, ",
                      "or read whole lines with --format lines");
    }
    std::string label = options_.labelled ? checked_label(cells[label_index_]) : "";
    records.push_back({.text = std::move(cells[text_index_]),
                       .label = std::move(label),
                       .line = row_line_,
                       .blanks_before = std::exchange(blank_lines_, 0)});
    cells.clear();
  }

  [[noreturn]] void fail_without_header() const {
    throw FileError("no row so far is a header with the column \"", text_.name(),
                    "\"; the first is: ", first_row_,
                    ". Name the column with --text-column, or supply a missing header with --header");
  }

  [[noreturn]] void fail_on_quote(std::string_view fault) const {
    throw FileError("a quote in the row that starts on line ", row_line_, ' ', fault,
                    "; double the quotes inside a quoted cell, or take all quotes as text with --no-quotes");
  }

  InputOptions options_;
  Column text_;
  std::list<Candidate> candidates_;
  std::optional<RowSplitter> splitter_;
  bool searching_ = true;
  std::string first_row_;
  Cells header_;
  std::size_t text_index_ = 0;
  std::size_t label_index_ = 0;
  std::size_t row_line_ = 0;
  std::size_t skipped_ = 0;
  std::size_t blank_lines_ = 0;
  std::optional<std::string> held_;
};

}  // namespace

std::unique_ptr<LineParser> table_parser(const InputOptions& options) {
  return std::make_unique<TableParser>(options);
}

}  // namespace attend::cli
