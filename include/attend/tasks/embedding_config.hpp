#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "attend/io/sentence_modules.hpp"
#include "attend/tasks/pooling.hpp"
#include "attend/text/load.hpp"

namespace attend {

/// What a folder's sentence-transformers files say. Without them, it is that library's plain mean.
struct EmbeddingConfig {
  bool stated = false;                          ///< the folder has modules.json
  std::vector<Pooling> pooling{Pooling::mean};  ///< the results are joined end to end
  bool pools_prompt = true;
  bool normalize = false;
  bool lowercase = false;
  Index max_length = 0;      ///< 0 leaves it to the tokenizer's files
  Index max_dimensions = 0;  ///< 0 keeps them all
  std::map<std::string, std::string> prompts;
  std::string default_prompt;

  explicit EmbeddingConfig(const ModelFiles& files) : stated(files.has(sentence_modules_file)) {
    if (!stated) return;
    read_modules(files);
    const auto* found = std::find_if(sentence_encoder_files.begin(), sentence_encoder_files.end(),
                                     [&](const char* name) { return files.has(name); });
    if (found != sentence_encoder_files.end()) read_encoder(Config(files.open(*found)));
    if (files.has(sentence_prompts_file)) read_prompts(Config(files.open(sentence_prompts_file)));
  }

  const std::string& prompt_named(const std::string& name) const {
    if (prompts.contains(name)) return prompts.at(name);
    std::string names;
    for (const auto& [known, prompt] : prompts) names += concat(names.empty() ? "" : ", ", known);
    throw ArgumentError("the model has no prompt named \"", name, "\"; it has ",
                        names.empty() ? "none" : names);
  }

 private:
  void read_modules(const ModelFiles& files) {
    const File file = files.open(sentence_modules_file);
    const std::vector<SentenceModule> modules = read_sentence_modules(file);
    const Config where(Json(), file.name());
    std::string order;
    for (const SentenceModule& module : modules) {
      text::require_kind(where, "module", module.type, {"Transformer", "Pooling", "Normalize"});
      order += concat(order.empty() ? "" : " + ", module.type);
    }
    text::require_kind(where, "list of modules", order,
                       {"Transformer + Pooling", "Transformer + Pooling + Normalize"});
    if (!modules[0].folder.empty()) {
      throw FileError(file.name(), ": the encoder is in ", modules[0].folder,
                      ", expected beside it; load and save the model with a current sentence-transformers");
    }
    read_pooling(Config(files.open(modules[1].config_file())));
    normalize = modules.size() == 3;
  }

  void read_pooling(const Config& config) {
    pools_prompt = config.get("include_prompt", true);
    std::vector<std::string> names;
    if (config.has("pooling_mode")) {
      names = config.get<Json>("pooling_mode").is_array()
                  ? config.get<std::vector<std::string>>("pooling_mode")
                  : std::vector{config.get<std::string>("pooling_mode")};
    } else {
      for (const auto& item : config.json().items()) {
        if (item.key().starts_with("pooling_mode_") && config.get(item.key(), false))
          names.push_back(item.key());
      }
    }
    if (!names.empty()) pooling.clear();
    for (const std::string& name : names) pooling.push_back(pooling_named(config, name));
    if (!config.has("pooling_mode")) std::sort(pooling.begin(), pooling.end());
  }

  static Pooling pooling_named(const Config& config, const std::string& name) {
    std::string supported;
    for (const PoolingName& known : pooling_names) {
      if (name == known.name || name == known.older_flag) return known.mode;
      supported += concat(supported.empty() ? "" : ", ", known.name);
    }
    throw FileError(config.name(), ": the pooling \"", name, "\" is not supported; these are: ", supported);
  }

  void read_encoder(const Config& config) {
    text::require_setting(config, "transformer_task", "feature-extraction");
    text::require_setting(config, "processing_kwargs", Json::object());
    if (config.has("max_seq_length")) max_length = config.size("max_seq_length");
    lowercase = config.get("do_lower_case", false);
  }

  void read_prompts(const Config& config) {
    if (config.has("truncate_dim")) max_dimensions = config.size("truncate_dim");
    const Config stored = text::section(config, "prompts");
    for (const auto& item : stored.json().items())
      prompts[item.key()] = stored.get<std::string>(item.key(), "");
    if (config.has("default_prompt_name"))
      default_prompt = Config(Json(prompts), config.name() + ": \"prompts\"")
                           .get<std::string>(config.get<std::string>("default_prompt_name"));
  }
};

}  // namespace attend
