#pragma once

#include <filesystem>
#include <string>

namespace attend::cli {

/// A `sentence_model` is `everything`, from a snapshot that is known to have or to lack modules.json.
enum class Parts { tokenizer, everything, sentence_model };

/// The folder of `model`, which is a folder or a hub id. A model that the Hugging Face cache holds causes no
/// request; otherwise the missing files are downloaded into the cache.
std::filesystem::path model_folder(const std::string& model, Parts parts = Parts::everything);

}  // namespace attend::cli
