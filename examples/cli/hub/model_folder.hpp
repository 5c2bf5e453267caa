#pragma once

#include <filesystem>
#include <string>

namespace attend::cli {

enum class Parts { tokenizer, everything };

/// The folder of `model`, which is a folder or a hub id. A model that the Hugging Face cache holds causes no
/// request; otherwise the missing files are downloaded into the cache.
std::filesystem::path model_folder(const std::string& model, Parts parts = Parts::everything);

}  // namespace attend::cli
