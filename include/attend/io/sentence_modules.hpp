// The files that sentence-transformers keeps beside a model.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "attend/io/json.hpp"

namespace attend::inline ATTEND_ISA {

inline constexpr const char* sentence_modules_file = "modules.json";
inline constexpr const char* sentence_prompts_file = "config_sentence_transformers.json";
/// The first of these that is there and not empty holds the encoder's settings.
inline constexpr std::array sentence_encoder_files{
    "sentence_bert_config.json",      "sentence_roberta_config.json", "sentence_distilbert_config.json",
    "sentence_camembert_config.json", "sentence_albert_config.json",  "sentence_xlm-roberta_config.json",
    "sentence_xlnet_config.json"};

struct SentenceModule {
  std::string type;    ///< such as "Pooling"; a class of another package keeps its whole name
  std::string folder;  ///< within the model's

  std::string config_file() const { return folder + "/config.json"; }
};

inline std::vector<SentenceModule> read_sentence_modules(const File& file) {
  std::vector<SentenceModule> modules;
  for (const Json& json : parse_json(file.text(), file.name(), Json::value_t::array)) {
    const Config module(json, file.name());
    SentenceModule& added = modules.emplace_back(
        SentenceModule{module.get<std::string>("type"), module.get<std::string>("path", "")});
    if (added.type.starts_with("sentence_transformers.")) added.type.erase(0, added.type.rfind('.') + 1);
    // A downloaded list must not reach outside its folder.
    if (added.folder.starts_with('.') ||
        added.folder.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos ||
        (added.folder.empty() && added.type == "Pooling")) {
      throw FileError(file.name(), ": the path ", shown(added.folder), " is not a plain folder name");
    }
  }
  return modules;
}

}  // namespace attend::inline ATTEND_ISA
