// Column names are matched as people mean them, whatever their case or spacing.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/reader.hpp"

namespace attend::cli {

/// The value of "1", "+1.0", "1,0" or "1E+00".
std::optional<double> number_of(std::string_view text);

/// `text` without white space at its ends.
std::string_view without_margins(std::string_view text);

/// In lower case, and without spaces, hyphens and underscores between or around the words.
std::string folded(std::string_view name);

/// A column or a JSON key, which a flag chooses or else is known by its usual names.
class Column {
 public:
  Column(std::string flag, const std::string& chosen, std::vector<std::string> usual);

  /// The name that was chosen, or else the first usual one.
  const std::string& name() const { return name_; }

  /// Whether `name`, or one of `names`, could be it.
  bool accepts(std::string_view name) const;
  bool among(const Cells& names) const;

  /// Its place among `names`. Throws if none of them or several could be it.
  std::size_t find(const Cells& names) const;

 private:
  std::string flag_;
  std::string name_;
  std::vector<std::string> keys_;  // its names, folded; the first wins over the others
};

/// The columns that make a record.
struct Columns {
  explicit Columns(const InputOptions& options);

  /// Sets the places of those that are wanted.
  void find(const Cells& names);

  /// Moves the text out of `cells`. `kept` becomes the record's own cells.
  Record take(Cells& cells, std::size_t line, Cells kept) const;

  Column text, pair, label;
  bool wants_pair, needs_pair, needs_label;
  std::size_t text_place = 0;
  std::optional<std::size_t> pair_place, label_place;
};

}  // namespace attend::cli
