// CSV and TSV as people save them.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "data/header_search.hpp"
#include "data/names.hpp"
#include "data/row_splitter.hpp"
#include "data/sources.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

class TableParser final : public LineParser {
 public:
  explicit TableParser(const InputOptions& options)
      : options_(options), text_(Column::text(options)), search_(options) {}

  void parse(std::string line, std::size_t number, std::deque<Record>& records) override {
    if (number == 1 && line.size() == 5 && line.starts_with("sep=")) {  // Excel's way to give the delimiter
      options_.delimiter = options_.delimiter.value_or(line.back());
      search_.emplace(options_);
      return;
    }
    if (search_ && search_->feed(line, number)) {
      take_header(number);
      if (options_.header.empty()) return;
    }
    if (splitter_) parse_row(std::move(line), number, records);
  }

  void finish(std::deque<Record>& records) override {
    if (search_) search_->finish();
    while (!held_.empty()) release_held(records);
    if (splitter_ && splitter_->open()) fail_on_quote("is never closed");
    if (!search_ && skipped_ > 0) {
      note(concat(input_name(options_), ": skipped ", skipped_, " empty, title or repeated header ",
                  skipped_ == 1 ? "row" : "rows"));
    }
  }

  Cells columns() const override {
    return {header_.begin(), header_.begin() + std::ptrdiff_t(used_width(header_))};
  }

 private:
  // Spreadsheets quote the cells of a TSV file, while GLUE's files hold bare quotes. So lines that have the
  // header's tabs are held for as long as they read both ways.
  void parse_row(std::string line, std::size_t number, std::deque<Record>& records) {
    constexpr std::size_t most_held = 100;
    const bool starts_row = !splitter_->open();
    if (starts_row) row_line_ = number;
    const RowSplitter::Row row = splitter_->feed(line);
    const bool fits = row == RowSplitter::Row::complete && splitter_->cells().size() == header_.size();
    if ((starts_row ? !fits : !held_.empty()) && fits_without_quotes(line)) {
      if (fits) {
        throw FileError(
            "the lines from line ", row_line_, " could be one row with a quoted line break, or ",
            "a row each; join them with --format csv, or take all quotes as text with --no-quotes");
      }
      held_.push_back(std::move(line));
      if (row != RowSplitter::Row::open || held_.size() == most_held) release_held(records);
      return;
    }
    held_.clear();
    if (row == RowSplitter::Row::complete) add_row(splitter_->cells(), records);
    if (row == RowSplitter::Row::malformed) fail_on_quote("is closed before the end of its cell");
  }

  bool fits_without_quotes(std::string_view line) const {
    return splitter_->delimiter() == '\t' && options_.format != "csv" &&
           std::count(line.begin(), line.end(), '\t') + 1 == std::ssize(header_);
  }

  /// Takes the first held line as it stands, and reads the others again.
  void release_held(std::deque<Record>& records) {
    std::vector<std::string> lines = std::exchange(held_, {});
    const std::size_t first = row_line_;
    splitter_->restart();
    RowSplitter plain('\t', false);
    plain.feed(lines.front());
    add_row(plain.cells(), records);
    for (std::size_t i = 1; i < lines.size(); ++i) parse_row(std::move(lines[i]), first + i, records);
  }

  void take_header(std::size_t number) {
    header_ = search_->header().names;
    splitter_.emplace(search_->header().delimiter, options_.quotes);
    header_line_ = number;
    skipped_ = number - 1;
    blank_lines_ = 0;
    // Any other header may yet prove to be a title, so the search lasts until the first row of data.
    if (!options_.header.empty() || used_width(header_) > 1 || header_.front() == text_.name())
      find_columns();
  }

  void find_columns() {
    search_.reset();
    text_index_ = text_.find(header_);
    const Column pair = Column::pair(options_);
    if (options_.paired && (!options_.pair_column.empty() || pair.among(header_)))
      pair_index_ = pair.find(header_);
    if (options_.labelled) label_index_ = Column::label(options_).find(header_);
  }

  /// In a table with no header, a cell such as "comment" makes the first row look like one. A label column
  /// dispels the doubt. Otherwise the row must be unlike the next: no number in it, and one below it.
  void check_header(const Cells& first_row) const {
    if (!options_.header.empty() || !options_.text_column.empty() || used_width(header_) == 1) return;
    if (Column::label(options_).among(header_)) return;
    const auto has_number = [](const Cells& row) {
      return std::ranges::any_of(row, [](const std::string& cell) { return number_of(cell).has_value(); });
    };
    const std::string& name = header_[text_index_];
    const bool by_other_name = folded(name) != text_.name();
    const std::string way_out = concat("confirm it with --text-column \"", name,
                                       "\", or name the columns of a table that has no header with --header");
    if (has_number(header_) || text_.accepts(first_row[text_index_]) ||
        (by_other_name && !has_number(first_row)))
      throw FileError("the row above, on line ", header_line_, ", could be data or the header; ", way_out);
    if (by_other_name)
      note(concat(input_name(options_), ": taking line ", header_line_, " as the header; ", way_out));
  }

  /// As where files were joined, or --header is given for a table that has one.
  bool repeats_header(const Cells& cells, std::size_t width) const {
    const auto same = [](const std::string& cell, const std::string& name) {
      return cell.size() <= name.size() + 8 && folded(cell) == folded(name);
    };
    return width > 1 && used_width(cells) == width &&
           std::equal(cells.begin(), cells.begin() + std::ptrdiff_t(width), header_.begin(), same);
  }

  /// Empty cells may follow the header's if every row has as many. In only some, they show a text that was
  /// split at a delimiter, and pushed an empty cell out.
  void check_width(const Cells& cells) const {
    const std::size_t width = used_width(header_);
    const bool uneven = cells.size() != *first_size_ && std::max(cells.size(), *first_size_) > header_.size();
    if (cells.size() >= width && used_width(cells) <= width && !uneven) return;
    const bool first_was_wider = cells.size() >= width && cells.size() < *first_size_ && uneven;
    const bool unnamed = cells.size() > width && cells.size() <= header_.size() && !uneven;
    throw FileError("the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells", " but the ",
                    first_was_wider ? "first row" : "header", " has ", first_was_wider ? *first_size_ : width,
                    "; ", unnamed || (!has_data_ && cells.size() > width) ? "give every column a name, " : "",
                    "put quotes around a text that holds the delimiter or a line break, ",
                    "or read whole lines with --format lines");
  }

  void add_row(Cells& cells, std::deque<Record>& records) {
    const std::size_t width = used_width(header_);
    // In a table of one column a blank line is an empty text, unless only blank lines follow.
    if (width == 1 && cells.empty()) return void(++blank_lines_);
    if (width > 1 && (used_width(cells) == 0 || repeats_header(cells, width))) return void(++skipped_);
    if (search_) find_columns();
    if (!first_size_) first_size_ = cells.size();
    check_width(cells);
    if (!std::exchange(has_data_, true)) check_header(cells);
    cells.resize(width);
    Record record{.label = options_.labelled ? checked_label(cells[label_index_]) : "",
                  .line = row_line_,
                  .blanks_before = std::exchange(blank_lines_, 0),
                  .cells = options_.keep_cells && width > 1 ? cells : Cells()};
    if (pair_index_) record.pair = cells[*pair_index_];
    record.text = std::move(cells[text_index_]);
    records.push_back(std::move(record));
    cells.clear();
  }

  [[noreturn]] void fail_on_quote(std::string_view fault) const {
    throw FileError("a quote in the row that starts on line ", row_line_, ' ', fault,
                    "; double the quotes inside a quoted cell, or take all quotes as text with --no-quotes");
  }

  InputOptions options_;
  Column text_;
  std::optional<HeaderSearch> search_;  // until the columns are known
  std::optional<RowSplitter> splitter_;
  Cells header_;
  std::size_t text_index_ = 0;
  std::optional<std::size_t> pair_index_;
  std::size_t label_index_ = 0;
  bool has_data_ = false;
  std::size_t header_line_ = 0;
  std::size_t row_line_ = 0;
  std::size_t skipped_ = 0;
  std::size_t blank_lines_ = 0;
  std::optional<std::size_t> first_size_;  // the cells of the first row of data
  std::vector<std::string> held_;
};

}  // namespace

std::unique_ptr<LineParser> table_parser(const InputOptions& options) {
  return std::make_unique<TableParser>(options);
}

}  // namespace attend::cli
