#pragma once

#include <functional>

#include "attend/nn/sequence_classifier.hpp"

namespace attend::inline ATTEND_ISA {

/// An encoder's files, checked, with no weight read yet.
struct StoredEncoder {
  Config json;
  EncoderConfig config;
  Checkpoint checkpoint;
  EncoderParameters parameters;

  explicit StoredEncoder(const ModelFiles& files)
      : json(files.open("config.json")), config(json), checkpoint(files), parameters(checkpoint, config) {}

  bool has_head() const {
    return checkpoint.has("linear.weight") ||
           checkpoint.has(concat(config.family->head.classifier, ".weight"));
  }
  HeadParameters head() const { return {checkpoint, config, parameters.prefix}; }

  /// A function that takes the word embeddings that were read so far out of resident memory.
  std::function<void()> word_evictor() const {
    return [checkpoint = checkpoint, name = parameters.prefix + "embeddings.word_embeddings.weight",
            rows = config.vocabulary, width = config.width] {
      checkpoint.parameter(name, {rows, width});
    };
  }
};

}  // namespace attend::inline ATTEND_ISA
