#pragma once

#include <vector>

#include "attend/io/checkpoint.hpp"
#include "attend/models/stored_task.hpp"
#include "attend/nn/decoder_config.hpp"
#include "attend/text/tokenizer.hpp"

namespace attend::inline ATTEND_ISA {

/// All that a generator reads but its weights.
struct GenerationConfig {
  DecoderConfig decoder;
  Tokenizer tokenizer;
  Config settings;  ///< generation_config.json, or else config.json
  std::vector<TokenId> end_ids;
  double repetition_penalty;

  explicit GenerationConfig(const ModelFiles& files) : GenerationConfig(files, read_model_config(files)) {}

 private:
  static constexpr const char *file = "generation_config.json", *end_key = "eos_token_id";

  GenerationConfig(const ModelFiles& files, const Config& model)
      : decoder(model),
        tokenizer(Tokenizer::load(files)),
        settings(files.has(file) ? Config(files.open(file)) : model),
        end_ids((settings.has(end_key) ? settings : model).list<TokenId>(end_key)),
        repetition_penalty(settings.get("repetition_penalty", 1.0)) {
    StoredTask(model).require_generator();
    require_fixed(settings, fixed_settings::generation);
    if (repetition_penalty < 0.01 || repetition_penalty > 100)
      settings.refuse("repetition_penalty", "a number from 0.01 to 100");
    if (tokenizer.size() > decoder.vocabulary) {
      throw FileError(files.name(), ": \"vocab_size\" is ", decoder.vocabulary, ", but the tokenizer has ",
                      tokenizer.size(), " tokens");
    }
  }
};

}  // namespace attend::inline ATTEND_ISA
