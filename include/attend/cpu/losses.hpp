#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "attend/core/tensor.hpp"

namespace attend::inline ATTEND_ISA {

template <class T>
struct Loss {
  double value = 0;
  Tensor<T, 2> gradient;  ///< with respect to the logits
};

inline void check_labels(std::span<const int> labels, Index rows, Index classes) {
  if (std::ssize(labels) != rows)
    throw ArgumentError("cross_entropy: got ", labels.size(), " labels for ", rows, " rows");
  for (const int label : labels) {
    if (label < 0 || label >= classes)
      throw ArgumentError("cross_entropy: got the label ", label, " for ", classes, " classes");
  }
}

// Both losses are means. `batch` is the number of rows to average over: give a micro-batch the size of its
// whole batch, and the losses and gradients of the parts add up to the whole's. Zero means these rows.

/// `labels` holds the right column of each row of `logits`.
template <class T>
Loss<T> cross_entropy(const Tensor<T, 2>& logits, std::span<const int> labels, Index batch = 0) {
  const Index rows = logits.shape(0), classes = logits.shape(1);
  check_labels(labels, rows, classes);
  const double share = 1 / static_cast<double>(batch > 0 ? batch : rows);
  Loss<T> loss{0, Tensor<T, 2>(logits.shape())};
  for (Index r = 0; r < rows; ++r) {
    const double largest = *std::max_element(&logits(r, 0), &logits(r, 0) + classes);
    double total = 0;
    for (Index c = 0; c < classes; ++c) total += std::exp(logits(r, c) - largest);
    loss.value = std::fma(share, std::log(total) + largest - logits(r, labels[r]), loss.value);
    for (Index c = 0; c < classes; ++c) {
      loss.gradient(r, c) =
          static_cast<T>(share * (std::exp(logits(r, c) - largest) / total - (c == labels[r] ? 1 : 0)));
    }
  }
  return loss;
}

/// `targets` are probabilities, one for each logit.
template <class T>
Loss<T> binary_cross_entropy_with_logits(const Tensor<T, 2>& logits, const Tensor<T, 2>& targets,
                                         Index batch = 0) {
  if (targets.shape() != logits.shape()) {
    throw ArgumentError("binary_cross_entropy_with_logits: got the targets ", shape_text(targets.shape()),
                        " for the logits ", shape_text(logits.shape()));
  }
  const double share = 1 / static_cast<double>((batch > 0 ? batch : logits.shape(0)) * logits.shape(1));
  Loss<T> loss{0, Tensor<T, 2>(logits.shape())};
  for (Index i = 0; i < logits.size(); ++i) {
    const double z = logits.data()[i], target = targets.data()[i];
    const double surprise = std::fma(-z, target, std::max(z, 0.0)) + std::log1p(std::exp(-std::abs(z)));
    loss.value = std::fma(share, surprise, loss.value);
    loss.gradient.data()[i] = static_cast<T>(share * (1 / (1 + std::exp(-z)) - target));
  }
  return loss;
}

}  // namespace attend::inline ATTEND_ISA
