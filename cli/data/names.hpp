// Column names and labels are matched as people mean them, whatever their case or spacing.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/reader.hpp"

namespace attend::cli {

/// In lower case and with accents apart from their letters, so that spellings of one word are equal.
std::string caseless(std::string_view name);

/// The value of "1", "+1.0", "1,0" or "1E+00".
std::optional<double> number_of(std::string_view text);

/// `text` without white space at its ends.
std::string_view without_margins(std::string_view text);

/// `caseless`, and without spaces, hyphens and underscores between or around the words.
std::string folded(std::string_view name);

/// The column, or the JSON key, that holds the text or the label.
class Column {
 public:
  static Column text(const InputOptions& options);
  static Column pair(const InputOptions& options);
  static Column label(const InputOptions& options);

  /// The name that was chosen, or else the usual one.
  const std::string& name() const { return accepted_.front(); }

  /// Whether `name` could be it.
  bool accepts(std::string_view name) const;

  /// Whether it is among `names`.
  bool among(std::span<const std::string> names) const { return !matches(names).empty(); }

  /// Its place among `names`. Throws if none of them or several could be it.
  std::size_t find(std::span<const std::string> names) const;

 private:
  Column(std::string flag, const std::string& chosen, std::vector<std::string> usual);
  std::vector<std::size_t> matches(std::span<const std::string> names) const;

  std::string flag_;
  std::vector<std::string> accepted_;  // the first wins over the others
  std::vector<std::string> keys_;      // the same, folded
};

/// Finds which of a model's labels a file means: by name, by the start of one name ("pos"), or by number
/// ("1", "1.0").
class LabelMatcher {
 public:
  /// `aliases`, if any, are the file's names for the model's labels, in their order; only they match then.
  explicit LabelMatcher(std::span<const std::string> labels, std::span<const std::string> aliases = {});

  /// `place` is what the error names if there is no match.
  std::size_t index(const std::string& label, const std::string& place) const;

 private:
  std::optional<std::size_t> match(const std::string& key) const;

  std::vector<std::string> names_;
  std::vector<std::string> keys_;
  std::vector<std::string> positions_;
  bool exact_;
};

}  // namespace attend::cli
