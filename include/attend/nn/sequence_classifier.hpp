#pragma once

#include <optional>
#include <string>
#include <utility>

#include "attend/nn/encoder.hpp"

namespace attend::inline ATTEND_ISA {

/// A head on the first token. The standard one is a pooler and a classifier. The linear one, stored as
/// `linear.weight` and `linear.bias`, has no pooler.
struct HeadParameters {
  Affine pooler, classifier;

  HeadParameters(const auto& checkpoint, const EncoderConfig& config, const std::string& prefix) {
    const bool linear = checkpoint.has("linear.weight");
    const auto& head = config.family->head;
    const std::string name = linear ? "linear" : head.classifier;
    if (!checkpoint.has(name + ".weight")) {
      throw FileError(checkpoint.name(), " has no tensor \"", name,
                      ".weight\": it has no trained head to classify with. ",
                      "Use a checkpoint that was fine-tuned for classification");
    }
    const auto shape = checkpoint.shape(name + ".weight");
    classifier =
        Affine::linear(checkpoint, name, shape.empty() ? 1 : std::max<Index>(shape.front(), 1), config.width);
    if (!linear)
      pooler =
          Affine::linear(checkpoint, (head.prefixed ? prefix : "") + head.pooler, config.width, config.width);
  }

  bool linear() const { return !pooler.weight; }
  Index outputs() const { return classifier.weight.rows; }
};

/// An encoder with a classification head.
template <Backend B = Cpu<>>
class SequenceClassifier {
 public:
  SequenceClassifier(const EncoderConfig& config, EncoderParameters encoder, const HeadParameters& head,
                     const B& backend = B())
      : encoder_(config, std::move(encoder), EncoderOutput::first_token, backend),
        classifier_(backend.pack_linear(head.classifier.weight, head.classifier.bias)) {
    if (!head.linear()) pooler_ = backend.pack_linear(head.pooler.weight, head.pooler.bias);
  }

  /// Logits, [sequences, outputs].
  typename B::Matrix forward(const TokenBatch& batch) const {
    const B& b = encoder_.backend();
    auto x = encoder_.forward(batch);
    if (pooler_) {
      const EncoderConfig& config = encoder_.config();
      if (config.family->head.drops_input) x = b.dropout(std::move(x), config.dropout.head);
      x = b.linear(x, *pooler_,
                   {.activation = config.family->head.activation, .dropout = config.dropout.head});
    }
    return b.linear(x, classifier_, {});
  }

 private:
  Encoder<B> encoder_;
  std::optional<typename B::Linear> pooler_;
  typename B::Linear classifier_;
};

}  // namespace attend::inline ATTEND_ISA
