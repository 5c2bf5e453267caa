#pragma once

#include <cstdint>

#include "attend/models/embedding_config.hpp"
#include "attend/models/encoder_tokenizer.hpp"
#include "attend/models/generation_config.hpp"
#include "attend/models/reranking_config.hpp"

namespace attend::inline ATTEND_ISA {

/// What a model is loaded for. `encode` takes any encoder with its tokenizer, as training does.
enum class Task : std::uint8_t { classify, rerank, embed, encode, generate, tokenize };

/// Reads all of a model's files but its weights, which need not be there, and throws what loading it for
/// `task` would throw about them. It compiles no model.
inline void check_settings(const ModelFiles& files, Task task) {
  if (task == Task::tokenize) return static_cast<void>(Tokenizer::load(files));
  if (task == Task::generate) return static_cast<void>(GenerationConfig(files));
  const Config json = read_model_config(files);
  const EncoderConfig encoder(json);
  if (task == Task::embed) static_cast<void>(EmbeddingConfig(files));
  if (task == Task::rerank) static_cast<void>(RerankingConfig(files));
  if (task == Task::classify || task == Task::rerank) {
    const StoredTask stored(json);
    stored.require_classifier();
    // Loading judges a head by its tensors. Until they are there, the config's labels stand for them.
    const Index labels = std::ssize(json.get("id2label", Json()));
    if (!Checkpoint::is_in(files)) {
      if (stored.head() == StoredHead::pretraining && labels == 0) stored.refuse_to_classify();
      if (stored.head() == StoredHead::classifier && task == Task::rerank && labels > 0)
        RerankingConfig::require_one_output(files, labels);
    }
  }
  static_cast<void>(EncoderTokenizer(files, encoder, 0, false));
}

}  // namespace attend::inline ATTEND_ISA
