#pragma once

#include <string>

#include "attend/io/checkpoint.hpp"
#include "attend/models/sentence_settings.hpp"

namespace attend::inline ATTEND_ISA {

/// What sentence-transformers' CrossEncoder takes from a folder. It reads no settings that another class
/// saved.
struct RerankingConfig : SentenceSettings {
  explicit RerankingConfig(const ModelFiles& files) {
    if (files.has(sentence_modules_file)) {
      supported_modules(files, {"Transformer"}, {"Transformer"});
      if (saving_class(files) == "CrossEncoder") {
        SentenceSettings::operator=(SentenceSettings(files, reranking_task));
        check_activation(Config(files.open(sentence_prompts_file)), "activation_fn");
      }
    }
    const Config model = read_model_config(files);
    check_activation(model.section("sentence_transformers"), "activation_fn");
    check_activation(model, "sbert_ce_default_activation_function");
  }

  static void require_one_output(const ModelFiles& files, Index outputs) {
    if (outputs != 1)
      throw FileError(files.name(), " is a classifier with ", outputs, " outputs, and a reranker has one");
  }

 private:
  /// A result has the logit and its sigmoid, and nothing else.
  static void check_activation(const Config& config, const char* key) {
    const auto name = config.get<std::string>(key, "torch.nn.Sigmoid");
    if (!name.ends_with(".Identity") && !name.ends_with(".Sigmoid"))
      config.refuse(key, "Identity or Sigmoid");
  }
};

}  // namespace attend::inline ATTEND_ISA
