// A whole file of labelled texts in memory, with its labels numbered.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "attend/train/train_options.hpp"
#include "data/names.hpp"
#include "data/reader.hpp"

namespace attend::cli {

inline constexpr std::size_t max_labels = 5000;

struct LabelOptions {
  /// The labels in order. A file may then give each by name or by number.
  std::vector<std::string> names = {};
  /// Taken as `names` if the training file's labels match them one to one, so that a head keeps its meaning.
  std::vector<std::string> of_model = {};
};

/// The texts to train on. Without names, the labels are those that occur: numbers by value, then words in
/// alphabetical order. Case and surrounding spaces do not tell labels apart. Faults name the file and row.
class TrainingData {
 public:
  explicit TrainingData(const InputOptions& input, const LabelOptions& labels = {});

  const TrainingSet& training() const { return training_; }

  /// Reads other texts, whose labels must be among those of the training texts.
  TrainingSet read_evaluation(const InputOptions& input) const;

 private:
  TrainingSet training_;
  std::optional<LabelMatcher> matcher_;  // where the names did not come from the file
};

}  // namespace attend::cli
