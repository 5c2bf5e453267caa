// What embedders and rerankers both take from a folder's sentence-transformers files.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "attend/io/fixed_settings.hpp"
#include "attend/io/sentence_modules.hpp"
#include "attend/models/text_options.hpp"
#include "attend/text/tokenizer_config.hpp"

namespace attend::inline ATTEND_ISA {

/// The folder's modules, which must be of the `kinds` and in one of the `orders`.
inline std::vector<SentenceModule> supported_modules(const ModelFiles& files,
                                                     std::initializer_list<std::string_view> kinds,
                                                     std::initializer_list<std::string_view> orders) {
  const File file = files.open(sentence_modules_file);
  std::vector<SentenceModule> modules = read_sentence_modules(file);
  const Config where(Json(), file.name());
  std::string order;
  for (const SentenceModule& module : modules) {
    text::require_kind(where, "module", module.type, kinds);
    order += concat(order.empty() ? "" : " + ", module.type);
  }
  text::require_kind(where, "list of modules", order, orders);
  if (!modules[0].folder.empty()) {
    throw FileError(file.name(), ": the encoder is in ", modules[0].folder,
                    ", expected beside it; load and save the model with a current sentence-transformers");
  }
  return modules;
}

/// The class of sentence-transformers that saved a folder with modules.
inline std::string saving_class(const ModelFiles& files) {
  const char* usual = "SentenceTransformer";
  if (!files.has(sentence_prompts_file)) return usual;
  return Config(files.open(sentence_prompts_file)).get<std::string>("model_type", usual);
}

/// What sentence-transformers asks of its Transformer module.
struct SentenceTask {
  const char *name, *model_output, *module_output;
};
inline constexpr SentenceTask embedding_task{"feature-extraction", "last_hidden_state", "token_embeddings"};
inline constexpr SentenceTask reranking_task{"sequence-classification", "logits", "scores"};

struct SentenceSettings {
  bool lowercase = false;
  Index max_length = 0;      ///< 0 leaves it to the tokenizer's files
  Index max_dimensions = 0;  ///< of an embedding; 0 keeps them all
  std::map<std::string, std::string> prompts;
  std::string default_prompt;

  SentenceSettings() = default;
  /// The other files count only beside modules.json.
  SentenceSettings(const ModelFiles& files, const SentenceTask& task) {
    if (!files.has(sentence_modules_file)) return;
    for (const char* name : sentence_encoder_files) {
      if (!files.has(name)) continue;
      const Config config(files.open(name));
      read_encoder(config, task);
      if (!config.json().empty()) break;
    }
    if (files.has(sentence_prompts_file)) read_prompts(Config(files.open(sentence_prompts_file)));
  }

  /// It may refer to `options`.
  const std::string& prompt_for(const EmbedOptions& options) const {
    const std::string& name = options.prompt_name;
    if (name.empty()) return options.prompt ? *options.prompt : default_prompt;
    if (options.prompt)
      throw ArgumentError("embed: got both a prompt and a prompt_name, expected at most one");
    if (prompts.contains(name)) return prompts.at(name);
    throw ArgumentError(
        "the model has no prompt named \"", name, "\"; it has ",
        prompts.empty() ? "none" : comma_separated(prompts, &decltype(prompts)::value_type::first));
  }

 private:
  void read_encoder(const Config& config, const SentenceTask& task) {
    config.require("transformer_task", task.name);
    config.require("modality_config",
                   {{"text", {{"method", "forward"}, {"method_output_name", task.model_output}}}});
    config.require("module_output_name", task.module_output);
    require_fixed(config, fixed_settings::sentence_encoder);
    max_length = config.size("max_seq_length", 0);
    lowercase = config.get("do_lower_case", false);
  }

  void read_prompts(const Config& config) {
    max_dimensions = config.size("truncate_dim", 0);
    const Config stored = config.section("prompts");
    for (const auto& item : stored.json().items())
      prompts[item.key()] = stored.get<std::string>(item.key(), "");
    if (!config.has("default_prompt_name")) return;
    const auto found = prompts.find(config.get<std::string>("default_prompt_name"));
    if (found == prompts.end()) config.refuse("default_prompt_name", "the name of one of the \"prompts\"");
    default_prompt = found->second;
  }
};

}  // namespace attend::inline ATTEND_ISA
