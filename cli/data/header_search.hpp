#pragma once

#include <algorithm>
#include <list>

#include "data/line_source.hpp"
#include "data/row_splitter.hpp"

namespace attend::cli {

struct Header {
  Cells names = {};  ///< Empty until one is found.
  char delimiter = RowSplitter::none;
  bool under_wide_rows = false;  ///< Whether only an empty row sets it apart from rows as wide.
};

/// Finds a table's header: the first row that names the text column, under whichever delimiter makes it so.
class HeaderSearch {
 public:
  HeaderSearch(const InputOptions& options, const Columns& columns) : options_(options), columns_(columns) {
    for (const char delimiter : options.delimiter ? std::string(1, *options.delimiter)
                                                  : RowSplitter::none + std::string(usual_delimiters))
      readings_.emplace_back(delimiter, options.quotes);
  }

  /// Returns whether `line` gave the header: it is that row, or with --header the first row of data. A header
  /// such as "Review" may yet prove to be a title, so a later line can give another.
  bool feed(std::string_view line, std::size_t number) {
    constexpr std::size_t last_line = 50;
    if (first_row_.empty()) first_row_ = excerpt(line, 100);
    if (!options_.header.empty()) return !line.empty() && take_given(line);
    if (line.size() <= long_text_bytes && take_row(line)) return true;
    if (number >= last_line || line.size() > long_text_bytes) finish();
    return false;
  }

  void finish() const {
    if (header.names.empty() && !first_row_.empty())
      fail(concat("no row so far is a header with the column \"", columns_.text.name(), '"'));
  }

  Header header;

 private:
  /// The start of the table as it reads with one delimiter.
  struct Reading : RowSplitter {
    using RowSplitter::RowSplitter;
    std::size_t width = 0, widest_above = 0, widest_since_empty_row = 0;
  };

  bool take_given(std::string_view line) {
    for (Reading& row : readings_) {
      const bool malformed = row.feed(line) == RowSplitter::Row::malformed;
      const auto cells =
          malformed ? 1 + std::ranges::count(line, row.delimiter()) : std::ssize(row.cells) + row.open();
      if (cells != std::ssize(options_.header)) continue;
      if (!header.names.empty()) {
        throw FileError("both '", header.delimiter, "' and '", row.delimiter(),
                        "' give the row the cells that --header names; choose one with --delimiter");
      }
      header = {options_.header, row.delimiter()};
      if (row.delimiter() == RowSplitter::none || row.delimiter() == '\t') break;  // texts hold the others
    }
    if (!header.names.empty()) return true;
    throw FileError("the row does not have the ", options_.header.size(),
                    " cells that --header names; check that, or give --delimiter");
  }

  bool take_row(std::string_view line) {
    const std::size_t earlier = used_width(header.names);
    const Reading* found = nullptr;
    for (Reading& row : readings_) {
      row.widest_above = std::max(row.widest_above, row.width);
      row.widest_since_empty_row = is_empty_row(line) ? 0 : std::max(row.widest_since_empty_row, row.width);
      const RowSplitter::Row state = row.feed(line);
      row.width = state == RowSplitter::Row::complete && !is_empty_row(line) ? used_width(row.cells) : 0;
      const bool better = earlier == 0 || (earlier == 1 && row.width > 1) || columns_.label.among(row.cells);
      if (found == nullptr && row.width > 0 && better && columns_.text.among(row.cells)) found = &row;
      if (state == RowSplitter::Row::malformed) row.width = 1 + std::ranges::count(line, row.delimiter());
    }
    if (found == nullptr) return false;
    const auto as_wide = [&](std::size_t Reading::* widest) {
      return options_.text_column.empty() && std::ranges::any_of(readings_, [&](const Reading& row) {
               return (&row == found || row.width > 1) && row.*widest >= row.width;
             });
    };
    // "Review" is the title of "review,sentiment", but the header of "good film, review".
    if (as_wide(&Reading::widest_since_empty_row) || (earlier > 0 && !columns_.label.among(found->cells)))
      fail("this row names a text column, but the rows above it may be no titles");
    header = {found->cells, found->delimiter(), as_wide(&Reading::widest_above)};
    return true;
  }

  [[noreturn]] void fail(const std::string& fault) const {
    throw FileError(fault, "; the first is: ", first_row_,
                    ". Name the column with --text-column, which also confirms titles, ",
                    "supply a missing header with --header, or give an unusual --delimiter");
  }

  const InputOptions& options_;
  const Columns& columns_;
  std::list<Reading> readings_;
  std::string first_row_;
};

}  // namespace attend::cli
