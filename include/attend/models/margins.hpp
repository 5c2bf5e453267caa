#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "attend/core/tensor.hpp"
#include "attend/cpu/sum.hpp"

namespace attend::inline ATTEND_ISA {

/// How far a classifier's logits must be from a tie to be trusted. Each logit has a row of numbers. The
/// margin between two logits grows with the distance between their rows, so labels that err alike need
/// little.
class Margins {
 public:
  /// `rows` is [outputs, any], and a margin is `factor` times a distance. With `thresholds`, each logit is
  /// also compared with zero, whose row is all zeros.
  Margins(Tensor<float, 2> rows, float factor, bool thresholds)
      : rows_(std::move(rows)), factor_(factor), thresholds_(thresholds) {
    for (Index i = 0; i < rows_.shape(0); ++i) squares_.push_back(dot(i, i));
  }

  /// Whether the best logit is within the margin of another, or any logit within that of its threshold.
  bool is_close(std::span<const float> logits) const {
    const Index best = std::ranges::max_element(logits) - logits.begin();
    for (Index i = 0; i < std::ssize(logits); ++i) {
      if (thresholds_ && std::abs(logits[i]) < factor_ * std::sqrt(squares_[i])) return true;
      if (i != best && logits[best] - logits[i] < factor_ * distance(best, i)) return true;
    }
    return false;
  }

 private:
  float dot(Index a, Index b) const { return cpu::dot(rows_[a].data(), rows_[b].data(), rows_.shape(1)); }

  float distance(Index a, Index b) const {
    return std::sqrt(std::max(std::fma(-2.0F, dot(a, b), squares_[a] + squares_[b]), 0.0F));
  }

  Tensor<float, 2> rows_;
  std::vector<float> squares_;  // of each row's length
  float factor_;
  bool thresholds_;
};

}  // namespace attend::inline ATTEND_ISA
