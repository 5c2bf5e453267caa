// The texts of a training run, with their labels named and numbered.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "attend/models/label_matcher.hpp"
#include "attend/train/train_options.hpp"
#include "data/reader.hpp"

namespace attend::cli {

/// Where the labels' names come from: the first of these that applies, or else the training file.
struct LabelOptions {
  /// The labels in order. A file may then give each by name or by number.
  std::vector<std::string> names = {};
  /// Those of the run that is resumed.
  std::vector<std::string> of_checkpoint = {};
  /// Those of the model's head. They apply if the training file's labels match them one to one.
  std::vector<std::string> of_model = {};
};

/// Labelled texts, and the name that each of their file's labels was taken for.
struct MatchedSet : TrainingSet {
  std::vector<LabelMatch> matching{};
};

/// Faults name the file and the row.
class TrainingData {
 public:
  explicit TrainingData(const InputOptions& input, const LabelOptions& labels = {});

  const MatchedSet& training() const { return training_; }

  /// Reads other texts, whose labels must be among those of the training texts.
  MatchedSet read_evaluation(const InputOptions& input) const;

 private:
  MatchedSet training_;
  Positions positions_ = Positions::always;
  std::map<std::string, std::size_t> indices_;  // of the training labels, by spelling
};

}  // namespace attend::cli
