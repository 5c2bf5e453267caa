#include "results/csv.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "attend/text/unicode.hpp"
#include "data/names.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

bool runs_as_formula(std::string_view cell) {
  constexpr std::array<std::string_view, 8> openings{"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  cell.remove_prefix(text::unicode::skip_spaces(cell, 0));
  if (std::ranges::none_of(openings, [&](std::string_view sign) { return cell.starts_with(sign); }))
    return false;
  // Data such as -5, +1.5e-3, -1.234,50 and -7%, and a dash that stands for nothing.
  const bool digits = cell.find_first_not_of("0123456789.,%", 1) == std::string_view::npos;
  return !((cell[0] == '-' || cell[0] == '+') && (digits || number_of(cell)));
}

void append_cell(std::string_view cell, const CsvStyle& style, std::string& row) {
  const std::string shown = style.for_file ? std::string(cell) : printable(cell, "\n\t");
  // A spreadsheet may split at any of the usual delimiters, and readers drop spaces around a bare cell.
  const bool quoted = shown.find_first_of(",;\t\"\n\r") != std::string::npos || shown.starts_with(' ') ||
                      shown.ends_with(' ');
  if (quoted) row += '"';
  if (runs_as_formula(cell)) row += '\'';
  for (const char c : shown) row.append(c == '"' ? 2 : 1, c);
  if (quoted) row += '"';
  row += style.delimiter;
}

}  // namespace

std::string csv_row(std::span<const std::string> kept, std::span<const std::string> added,
                    const CsvStyle& style) {
  std::string row;
  for (const auto cells : {kept, added}) {
    for (const std::string& cell : cells) append_cell(cell, style, row);
  }
  row.back() = '\n';
  return row;
}

std::string csv_header(std::span<const std::string> kept, const Cells& added, const CsvStyle& style) {
  std::set<std::string> taken;
  for (const std::string& name : kept) taken.insert(folded(name));
  const auto is_taken = [&](const std::string& name) { return taken.contains(folded(name)); };
  Cells names = added;
  for (int run = 2; std::ranges::any_of(names, is_taken); ++run) {
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = concat(added[i], '_', run);
  }
  if (names != added) {
    note(concat("the input has a column \"", *std::ranges::find_if(added, is_taken),
                "\", so the new columns are ", excerpt(comma_separated(names))));
  }
  return csv_row(kept, names, style);
}

}  // namespace attend::cli
