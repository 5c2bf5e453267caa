#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "attend/models/label_matcher.hpp"
#include "support/output.hpp"

namespace attend::cli {

/// "0 = NEGATIVE, 1 = POSITIVE". A label that is spelled as its name stands alone.
std::string matching_text(const std::vector<LabelMatch>& matching);
/// {"0":"NEGATIVE","1":"POSITIVE"}
JsonObject matching_json(const std::vector<LabelMatch>& matching);

/// Counts of (true, predicted) labels, and the scores that follow from them. A ratio of nothing is zero.
class ConfusionMatrix {
 public:
  explicit ConfusionMatrix(std::vector<std::string> labels);

  void add(std::size_t truth, std::size_t predicted);

  std::size_t count() const { return count_; }
  double accuracy() const;
  double f1(std::size_t label) const;

  /// The mean F1 of the labels that occur, as truth or as prediction.
  double macro_f1() const;

  /// `matching` says which of the input's labels was taken for which of these.
  JsonObject json(const std::vector<LabelMatch>& matching) const;
  std::string table(const std::vector<LabelMatch>& matching) const;

 private:
  std::size_t correct() const;
  std::size_t times_true(std::size_t label) const;
  std::size_t times_predicted(std::size_t label) const;

  std::vector<std::string> labels_;
  std::vector<std::vector<std::size_t>> counts_;  // [true][predicted]
  std::size_t count_ = 0;
};

}  // namespace attend::cli
