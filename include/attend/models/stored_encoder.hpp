#pragma once

#include <functional>

#include "attend/backend/row_cache.hpp"
#include "attend/models/stored_task.hpp"
#include "attend/nn/sequence_classifier.hpp"

namespace attend::inline ATTEND_ISA {

/// An encoder's files, checked, with its weights still to be read.
struct StoredEncoder {
  Config json;
  EncoderConfig config;
  Checkpoint checkpoint;
  EncoderParameters parameters;
  RowCache words;

  explicit StoredEncoder(const ModelFiles& files)
      : json(read_model_config(files)),
        config(json),
        checkpoint(files),
        parameters(checkpoint, config),
        words(parameters.words) {
    probe_table(parameters.words);
    probe_table(parameters.positions);
    parameters.words = words.parameter();
    parameters.positions = RowCache(parameters.positions).parameter();
    parameters.token_types = RowCache(parameters.token_types).parameter();
  }

  /// Whether it has a head that classifies texts. Another task's head does not count.
  bool has_head() const {
    const bool stored =
        checkpoint.has("linear.weight") || checkpoint.has(concat(config.family->head.classifier, ".weight"));
    return stored && StoredTask(json).head() != StoredHead::other;
  }

  HeadParameters head() const {
    const StoredTask task(json);
    task.require_classifier();
    if (task.head() == StoredHead::pretraining && !has_head()) task.refuse_to_classify();
    return {checkpoint, config, parameters.prefix};
  }

  /// A function that frees the word embeddings that were read so far.
  std::function<void()> word_evictor() const {
    return [words = words] {
      words.clear();
      os::return_free_memory();
    };
  }
};

}  // namespace attend::inline ATTEND_ISA
