#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "attend/models/pooling.hpp"
#include "attend/models/sentence_settings.hpp"
#include "attend/models/stored_task.hpp"

namespace attend::inline ATTEND_ISA {

/// What a folder's sentence-transformers files say. Without them, it is that library's plain mean, or
/// the last token of a model that continues texts.
struct EmbeddingConfig : SentenceSettings {
  bool stated = false;                          ///< the folder has modules.json
  std::vector<Pooling> pooling{Pooling::mean};  ///< the results are joined end to end
  bool pools_prompt = true;
  bool normalize = false;

  explicit EmbeddingConfig(const ModelFiles& files)
      : SentenceSettings(files, embedding_task), stated(files.has(sentence_modules_file)) {
    if (!stated) {
      if (files.has("config.json") && is_causal(Config(files.open("config.json"))))
        pooling = {Pooling::last_token};
      return;
    }
    const std::vector<SentenceModule> modules =
        supported_modules(files, {"Transformer", "Pooling", "Normalize"},
                          {"Transformer + Pooling", "Transformer + Pooling + Normalize"});
    read_pooling(Config(files.open(modules[1].config_file())));
    normalize = modules.size() == 3;
    if (normalize && !modules[2].folder.empty() && files.has(modules[2].config_file()))
      require_fixed(Config(files.open(modules[2].config_file())), fixed_settings::normalize);
    if (const std::string saved_by = saving_class(files); saved_by != "SentenceTransformer") {
      throw FileError(files.name(), ": the model_type in ", sentence_prompts_file, " is ", shown(saved_by),
                      ", and only a SentenceTransformer gives embeddings");
    }
  }

 private:
  static bool is_causal(const Config& model) {
    return StoredTask(model).head() == StoredHead::language_model && model.get("is_causal", true);
  }

  void read_pooling(const Config& config) {
    pools_prompt = config.get("include_prompt", true);
    std::vector<std::string> names = config.list<std::string>("pooling_mode");
    if (!config.has("pooling_mode")) {
      for (const auto& item : config.json().items()) {
        if (item.key().starts_with("pooling_mode_") && config.get(item.key(), false))
          names.push_back(item.key());
      }
    }
    if (!names.empty()) pooling.clear();
    for (const std::string& name : names) pooling.push_back(pooling_named(config, name));
    if (pooling.size() > std::size(pooling_names))
      throw FileError(config.name(), " joins ", pooling.size(), " poolings; the limit is ",
                      std::size(pooling_names));
    if (!config.has("pooling_mode")) std::sort(pooling.begin(), pooling.end());
  }

  static Pooling pooling_named(const Config& config, const std::string& name) {
    for (const PoolingName& known : pooling_names) {
      if (name == known.name || name == known.older_flag) return known.mode;
    }
    throw FileError(config.name(), ": the pooling \"", name,
                    "\" is not supported; these are: ", comma_separated(pooling_names, &PoolingName::name));
  }
};

}  // namespace attend::inline ATTEND_ISA
