#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>

#include "data/names.hpp"
#include "data/row_splitter.hpp"

namespace attend::cli {

struct Header {
  Cells names = {};  ///< Empty until one is found.
  char delimiter = RowSplitter::none;
};

/// Finds a table's header and delimiter. The header is the first row that names the text column, under
/// whichever delimiter makes it so. Only narrower rows may come before it, as titles.
class HeaderSearch {
 public:
  explicit HeaderSearch(const InputOptions& options);

  /// Returns whether `line` gave the header: it is that row, or with --header the first row of data. A header
  /// of one name may yet prove to be a title, so a later line can give another.
  bool feed(std::string_view line, std::size_t number);

  /// Throws if there were lines, and none gave a header.
  void finish() const;

  const Header& header() const { return header_; }

 private:
  /// The start of the table as it reads with one delimiter.
  struct Reading {
    Reading(char delimiter, bool quotes) : splitter(delimiter, quotes) {}

    /// Returns whether `line` completes a row.
    bool feed(std::string_view line);

    RowSplitter splitter;
    std::size_t width = 0;  ///< of the latest row
    std::size_t widest_above = 0;
  };

  bool take_given(std::string_view line);
  bool take_row(std::string_view line);
  bool only_titles_above(Reading& found) const;
  [[noreturn]] void fail_without_header() const;

  InputOptions options_;
  Column text_;
  std::list<Reading> readings_;
  std::string first_row_;
  Header header_;
};

}  // namespace attend::cli
