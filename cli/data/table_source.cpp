// CSV and TSV as people save them.
#include <algorithm>
#include <optional>
#include <utility>

#include "data/header_search.hpp"

namespace attend::cli {
namespace {

class Table final : public LineSource {
 public:
  using LineSource::LineSource;

  Cells columns() const override { return {header_.names.begin(), header_.names.begin() + width_}; }

 private:
  using Row = RowSplitter::Row;

  /// Spreadsheets and pandas double a quote inside quotes, R puts a backslash before it, and in GLUE's files
  /// quotes are plain text. A row that fails moves the file on to a later of these, never back.
  enum class Quoting : std::uint8_t { doubled, backslashes, plain };

  void parse(std::string line) override {
    if (number_ == 1 && line.size() == 5 && line.starts_with("sep=")) {  // Excel's way to give the delimiter
      options_.delimiter = options_.delimiter.value_or(line.back());
      search_.emplace(options_, columns_);
      return;
    }
    const bool found = search_ && search_->feed(line, number_);
    if (found) take_header();
    if (splitter_ && !(found && options_.header.empty())) parse_row(std::move(line));
  }

  void finish() override {
    if (search_) search_->finish();
    while (splitter_ && splitter_->open()) {
      if (!read_again(true)) fail_on_quote("is never closed");
    }
    if (!search_ && skipped_ > 0)
      remark(concat("skipped ", skipped_, " empty, title or repeated header row", skipped_ == 1 ? "" : "s"));
  }

  void take_header() {
    header_ = search_->header;
    width_ = used_width(header_.names);
    header_line_ = number_;
    skipped_ = number_ - 1;
    blank_lines_ = 0;
    set_quoting(options_.quotes ? Quoting::doubled : Quoting::plain);
    // Any other header may yet prove to be a title, so the search lasts until the first row of data.
    if (!options_.header.empty() || columns_.label.among(header_.names) ||
        std::ranges::count(header_.names, columns_.text.name()) > 0)
      end_search();
  }

  void end_search() {
    search_.reset();
    columns_.find(header_.names);
    for (const std::string& name : header_.names) {
      longest_name_ = std::max(longest_name_, name.size());
      header_keys_.push_back(folded(name));
    }
  }

  void set_quoting(Quoting quoting) {
    quoting_ = quoting;
    splitter_.emplace(header_.delimiter, quoting != Quoting::plain, quoting == Quoting::backslashes);
  }

  void parse_row(std::string line) {
    constexpr std::size_t most_plain_lines = 100;
    const bool starts_row = !splitter_->open();
    const bool fits_plain = header_.delimiter == '\t' && options_.format != "csv" &&
                            std::ranges::count(line, '\t') + 1 == std::ssize(header_.names);
    const Row row = splitter_->feed(line);
    if (starts_row) {
      row_line_ = number_;
      row_ = std::move(line);
      starts_plain_ = all_plain_ = fits_plain;
    } else {
      append_text(row_ += '\n', line);
      all_plain_ = all_plain_ && fits_plain;
    }
    if (row == Row::open && !(all_plain_ && number_ - row_line_ == most_plain_lines)) return;
    const std::size_t cells = splitter_->cells.size();
    if (row == Row::complete && cells == header_.names.size() && all_plain_ && !starts_row) {
      throw FileError("the lines from line ", row_line_, " could be one row with a quoted line break, or ",
                      "a row each; join them with --format csv, or take all quotes as text with --no-quotes");
    }
    const bool broken = row != Row::complete || used_width(splitter_->cells) > header_.names.size();
    if ((broken || cells != header_.names.size()) && read_again(broken)) return;
    if (row == Row::open) fail_on_quote("is not closed within 100 rows");
    if (row == Row::malformed) fail_on_quote("is closed before the end of its cell");
    if (splitter_->quoted && quoted_line_ == 0) quoted_line_ = row_line_;
    std::string().swap(row_);  // it may be long
    add_row(splitter_->cells);
  }

  /// Reads the lines of a failed row again in a later way of quoting. Returns false if none is left.
  bool read_again(bool broken) {
    if (broken && quoting_ == Quoting::doubled && row_.contains("\\\"")) {
      set_quoting(Quoting::backslashes);
    } else if (quoting_ != Quoting::plain && starts_plain_ && quoted_line_ == 0) {
      set_quoting(Quoting::plain);
    } else {
      return false;
    }
    const std::string lines = std::move(row_);
    number_ = row_line_ - 1;
    for (std::size_t at = 0, end = 0; end != std::string::npos; at = end + 1) {
      end = lines.find('\n', at);
      ++number_;
      parse_row(lines.substr(at, end - at));
    }
    return true;
  }

  [[noreturn]] void fail_on_quote(std::string_view fault) const {
    throw FileError("a quote in the row that starts on line ", row_line_, ' ', fault,
                    quoted_line_ > 0 ? concat(", while line ", quoted_line_, " has a cell in quotes") : "",
                    "; double the quotes inside a quoted cell, or take all quotes as text with --no-quotes");
  }

  void add_row(Cells& cells) {
    // In a table of one column a blank line is an empty text, unless only blank lines follow.
    if (width_ == 1 && cells.empty()) return void(++blank_lines_);
    if (width_ > 1 && used_width(cells) == 0) return void(++skipped_);
    if (search_) end_search();
    if (width_ > 1 && repeats_header(cells)) return void(++skipped_);
    const bool first = first_size_ == 0;
    if (first) first_size_ = cells.size();
    check_width(cells);
    if (first && options_.header.empty() && options_.text_column.empty()) check_header(cells);
    if (used_width(cells) > width_ && !std::exchange(has_unnamed_cells_, true))
      remark(concat("line ", row_line_, " is the first with cells past the named ones, which are left out"));
    cells.resize(width_);
    Cells kept = options_.keep_cells && width_ > 1 ? cells : Cells();
    records.push_back(columns_.take(cells, row_line_, std::move(kept)));
    records.back().blanks_before = std::exchange(blank_lines_, 0);
  }

  /// Joined files have further headers. Throws if this row is one with other columns.
  bool repeats_header(const Cells& cells) const {
    Cells keys;  // folded; "-" is no name
    for (const std::string& cell : cells)
      keys.push_back(cell.size() > longest_name_ + 8 ? "-" : folded(cell));
    keys.resize(header_keys_.size());
    if (keys == header_keys_ && used_width(cells) == width_) return true;
    const std::size_t text = columns_.text_place;
    const auto held = [&](const std::string& key) {
      return !key.empty() && std::ranges::count(keys, key) > 0;
    };
    // It has most of the header's names, or else a name where the text should be.
    const bool same_names = held(header_keys_[text]) &&
                            2 * std::ranges::count_if(header_keys_, held) > static_cast<Index>(width_);
    const bool moved = keys[text] != header_keys_[text] && held(keys[text]) &&
                       std::ranges::count(header_keys_, keys[text]) > 0;
    const bool renamed = (columns_.text.accepts(keys[text]) || columns_.label.accepts(keys[text])) &&
                         columns_.label.among(keys);
    const bool names_a_text = held(header_keys_[text]) || columns_.text.among(keys);
    if (!names_a_text || !(same_names || moved || renamed)) return false;
    throw FileError("the row is another header than that of line ", header_line_,
                    ", as where files were joined; read each file by itself, or give all the same columns");
  }

  /// Empty cells may follow the header's if every row has as many. In only some, they show a text that was
  /// split at a delimiter, and pushed an empty cell out.
  void check_width(const Cells& cells) const {
    const std::size_t size = header_.names.size();
    const bool uneven = cells.size() != first_size_ && std::max(cells.size(), first_size_) > size;
    if (cells.size() >= width_ && used_width(cells) <= size && !uneven) return;
    const bool first_was_wider = cells.size() >= width_ && cells.size() < first_size_;
    throw FileError(
        "the row has ", cells.size(), cells.size() == 1 ? " cell" : " cells", " but the ",
        first_was_wider ? "first row" : "header", " has ", first_was_wider ? first_size_ : size,
        "; give every column a name, put quotes around a text that holds the delimiter or a line ",
        "break, or read whole lines with --format lines");
  }

  /// A row of data such as "7,comment,great film" names a text column by chance. A label column dispels the
  /// doubt. Otherwise the header must be unlike the row below it.
  void check_header(const Cells& below) const {
    const auto has_number = [](const Cells& row) {
      return std::ranges::any_of(row, [](const std::string& cell) { return number_of(cell).has_value(); });
    };
    const std::string& name = header_.names[columns_.text_place];
    const bool by_other_name = folded(name) != columns_.text.name();
    if (columns_.label.among(header_.names) || (width_ == 1 && !(by_other_name && header_.under_wide_rows)))
      return;
    const bool doubtful = by_other_name || header_.under_wide_rows;
    const std::string way_out = concat("confirm it with --text-column \"", name,
                                       "\", or name the columns of a table that has no header with --header");
    if (has_number(header_.names) || columns_.text.accepts(below[columns_.text_place]) ||
        (doubtful && !has_number(below)))
      throw FileError("the row above, on line ", header_line_, ", could be data or the header; ", way_out);
    if (doubtful) remark(concat("taking line ", header_line_, " as the header; ", way_out));
  }

  std::optional<HeaderSearch> search_{std::in_place, options_, columns_};  // until the columns are known
  Header header_;
  Cells header_keys_;
  std::size_t header_line_ = 0;
  std::size_t width_ = 0;  // up to the last name
  std::size_t longest_name_ = 8;

  Quoting quoting_ = Quoting::doubled;
  std::optional<RowSplitter> splitter_;
  std::size_t quoted_line_ = 0;  // the first with a cell in quotes
  std::string row_;              // the lines of the row so far
  std::size_t row_line_ = 0;
  bool starts_plain_ = false;  // its first line has the header's tabs
  bool all_plain_ = false;     // every one has

  std::size_t first_size_ = 0;  // the cells of the first row of data
  std::size_t skipped_ = 0;
  std::size_t blank_lines_ = 0;
  bool has_unnamed_cells_ = false;
};

}  // namespace

std::unique_ptr<Source> open_table(const InputOptions& options) { return std::make_unique<Table>(options); }

}  // namespace attend::cli
