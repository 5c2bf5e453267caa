#include "data/header_search.hpp"

#include <algorithm>

#include "support/output.hpp"

namespace attend::cli {

bool HeaderSearch::Reading::feed(std::string_view line) {
  widest_above = std::max(widest_above, width);
  const RowSplitter::Row row = splitter.feed(line);
  width = row == RowSplitter::Row::complete ? used_width(splitter.cells()) : 0;
  if (row == RowSplitter::Row::malformed) width = 1 + std::ranges::count(line, splitter.delimiter());
  return row == RowSplitter::Row::complete;
}

HeaderSearch::HeaderSearch(const InputOptions& options) : options_(options), text_(Column::text(options)) {
  if (!options.delimiter) readings_.emplace_back(RowSplitter::none, options.quotes);
  for (const char delimiter : options.delimiter ? std::string_view(&*options.delimiter, 1) : usual_delimiters)
    readings_.emplace_back(delimiter, options.quotes);
}

bool HeaderSearch::feed(std::string_view line, std::size_t number) {
  constexpr std::size_t last_line = 50;
  if (first_row_.empty()) first_row_ = excerpt(line, 100);
  if (!options_.header.empty()) return !line.empty() && take_given(line);
  if (line.size() <= long_text_bytes && take_row(line)) return true;
  if (header_.names.empty() && (number >= last_line || line.size() > long_text_bytes)) fail_without_header();
  return false;
}

void HeaderSearch::finish() const {
  if (header_.names.empty() && !first_row_.empty()) fail_without_header();
}

bool HeaderSearch::take_given(std::string_view line) {
  for (Reading& reading : readings_) {
    RowSplitter& row = reading.splitter;
    if (row.feed(line) == RowSplitter::Row::malformed) continue;
    if (row.cells().size() + static_cast<std::size_t>(row.open()) != options_.header.size()) continue;
    if (!header_.names.empty()) {
      throw FileError("both '", header_.delimiter, "' and '", row.delimiter(),
                      "' give the row the cells that --header names; choose one with --delimiter");
    }
    header_ = {options_.header, row.delimiter()};
    if (row.delimiter() == RowSplitter::none || row.delimiter() == '\t') break;  // texts hold only the others
  }
  if (header_.names.empty()) {
    throw FileError("the row does not have the ", options_.header.size(),
                    " cells that --header names; check that, or give --delimiter");
  }
  return true;
}

bool HeaderSearch::take_row(std::string_view line) {
  Reading* found = nullptr;
  for (Reading& reading : readings_) {
    const bool names_text = reading.feed(line) && text_.among(reading.splitter.cells());
    if (found == nullptr && names_text && reading.width > used_width(header_.names)) found = &reading;
  }
  if (found == nullptr) return false;
  if (!only_titles_above(*found)) {
    throw FileError("this row names a text column, but the rows above it may be no titles; the first is: ",
                    first_row_, ". Name the column with --text-column, which also confirms the titles, ",
                    "or supply a missing header with --header");
  }
  header_ = {found->splitter.cells(), found->splitter.delimiter()};
  return true;
}

bool HeaderSearch::only_titles_above(Reading& found) const {
  // "Review" is the title of "review,sentiment", but the header of "good film, review".
  if (header_.names.size() == 1 && !Column::label(options_).among(found.splitter.cells())) return false;
  if (!options_.text_column.empty()) return true;
  return std::ranges::none_of(readings_, [&](const Reading& reading) {
    return (&reading == &found || reading.width > 1) && reading.widest_above >= reading.width;
  });
}

void HeaderSearch::fail_without_header() const {
  throw FileError("no row so far is a header with the column \"", text_.name(),
                  "\"; the first is: ", first_row_,
                  ". Name the column with --text-column, supply a missing header with --header, ",
                  "or give an unusual --delimiter");
}

}  // namespace attend::cli
