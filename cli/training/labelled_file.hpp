#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "attend/models/label_name.hpp"
#include "data/reader.hpp"

namespace attend::cli {

inline constexpr std::size_t max_labels = 5000;

/// A whole file of labelled texts in memory, before its labels have names and numbers.
struct LabelledFile {
  struct Label {
    LabelName name;
    std::string place;  ///< of its first row
    std::vector<std::size_t> rows{};
  };

  std::vector<std::string> texts;
  std::vector<Label> labels;  ///< one for each spelling, in the order that they first occur

  explicit LabelledFile(InputOptions input);

  std::vector<std::string> spellings() const;

  /// Names for the file's own labels: numbers by value, or words in alphabetical order. Throws if they look
  /// like scores, like lists of labels, or like a mix of numbers and words.
  std::vector<std::string> class_names() const;
};

}  // namespace attend::cli
