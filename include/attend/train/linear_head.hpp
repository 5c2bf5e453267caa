// Transformers has no linear head, so one is stored as a standard head that computes the same.
//
// Rows 2k and 2k + 1 of the pooler hold s and -s times output k, and the classifier takes their difference.
// With ReLU that is exact, since z = relu(z) - relu(-z). With tanh, s is small enough to keep it on its
// straight part: tanh(s z) / s is within z^3 / 3,000,000 of z. One logit z becomes the two logits 0 and z.
#pragma once

#include <algorithm>
#include <optional>

#include "attend/nn/sequence_classifier.hpp"

namespace attend::inline ATTEND_ISA::linear_head {

inline Index outputs(Index labels) { return labels == 2 ? 1 : labels; }

/// A power of two, so that scaling by it can be undone exactly.
inline float scale(const EncoderConfig& config) {
  return config.family->head.activation == Activation::relu ? 1 : 0x1p-10F;
}

/// The classifier's weight, which depends only on the sizes.
inline Tensor<float, 2> differences(const EncoderConfig& config, Index labels) {
  const float gain = config.family->head.activation == Activation::relu ? 1 : 0.5F / scale(config);
  Tensor<float, 2> weight(labels, config.width);
  for (Index k = 0, row = labels - outputs(labels); row < labels; ++k, ++row) {
    weight(row, 2 * k) = gain;
    weight(row, 2 * k + 1) = -gain;
  }
  return weight;
}

struct Stored {
  Tensor<float, 2> pooler_weight, pooler_bias, classifier_weight, classifier_bias;
};

inline Stored store(const Affine& linear, const EncoderConfig& config, Index labels) {
  Stored head{Tensor<float, 2>(config.width, config.width), Tensor<float, 2>(1, config.width),
              differences(config, labels), Tensor<float, 2>(1, labels)};
  const Tensor<float, 2> weight = linear.weight.tensor(), bias = linear.bias.tensor();
  for (Index row = 0; row < 2 * outputs(labels); ++row) {
    const float factor = row % 2 == 0 ? scale(config) : -scale(config);
    for (Index i = 0; i < config.width; ++i) head.pooler_weight(row, i) = factor * weight(row / 2, i);
    head.pooler_bias(0, row) = factor * bias(0, row / 2);
  }
  return head;
}

/// The linear head that `head` is, or that `store` made it from.
inline std::optional<Affine> recover(const HeadParameters& head, const EncoderConfig& config) {
  if (head.linear()) return head.classifier;
  const Index count = outputs(head.outputs());
  if (2 * count > config.width) return std::nullopt;
  const Tensor<float, 2> found = head.classifier.weight.tensor(),
                         expected = differences(config, head.outputs());
  if (!std::equal(found.begin(), found.end(), expected.begin())) return std::nullopt;
  const Tensor<float, 2> weights = head.pooler.weight.tensor(), biases = head.pooler.bias.tensor();
  Tensor<float, 2> weight(count, config.width), bias(1, count);
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < config.width; ++i) weight(k, i) = weights(2 * k, i) / scale(config);
    bias(0, k) = biases(0, 2 * k) / scale(config);
  }
  return Affine{Parameter<>::of(std::move(weight)), Parameter<>::of(std::move(bias))};
}

}  // namespace attend::inline ATTEND_ISA::linear_head
