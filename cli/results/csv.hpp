// Tables for spreadsheets.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "data/reader.hpp"

namespace attend::cli {

/// At the start of a file, it tells Excel that the text is UTF-8.
inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

struct CsvStyle {
  char delimiter = ',';
  /// A file keeps control characters. Anything else may end on a terminal, and has them spelled out.
  bool for_file = false;
};

/// One line: the cells that were `kept` of the input, and those `added` to it. A cell that a spreadsheet
/// would run as a formula gets an apostrophe in front.
std::string csv_row(std::span<const std::string> kept, std::span<const std::string> added,
                    const CsvStyle& style);

/// The start of a table. If an added name is taken, all of them get the first of _2, _3 and so on that frees
/// them, and a message says so.
std::string csv_header(std::span<const std::string> kept, const Cells& added, const CsvStyle& style);

}  // namespace attend::cli
