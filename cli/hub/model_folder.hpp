#pragma once

#include <filesystem>
#include <string>

namespace attend::cli {

/// A `sentence_model` is `everything`, from a snapshot that is known to have or to lack modules.json.
enum class Parts { tokenizer, everything, sentence_model };

struct ModelName {
  std::string id = {};        ///< A folder, or a hub id.
  std::string revision = {};  ///< A branch, a tag or a commit on the hub; "main" if empty.
};

/// The folder of `model`, which is a folder or a hub id. A model that the Hugging Face cache holds causes no
/// request; otherwise the missing files are downloaded into the cache.
std::filesystem::path model_folder(const ModelName& model, Parts parts = Parts::everything);

inline std::filesystem::path model_folder(const std::string& id, Parts parts = Parts::everything) {
  return model_folder(ModelName{.id = id}, parts);
}

}  // namespace attend::cli
