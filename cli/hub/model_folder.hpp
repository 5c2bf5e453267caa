#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "attend/models/check_settings.hpp"

namespace attend::cli {

struct ModelName {
  std::string id = {};        ///< A folder, or a hub id.
  std::string revision = {};  ///< A branch, a tag or a commit on the hub; "main" if empty.
};

/// The folder of `model`. If the Hugging Face cache holds what `task` needs, there is no request. Otherwise
/// the missing files are downloaded into it, and the weights only once the others show that `task` can use
/// them. With no task, nothing is refused.
std::filesystem::path model_folder(const ModelName& model, std::optional<Task> task = {});

inline std::filesystem::path model_folder(const std::string& id, std::optional<Task> task = {}) {
  return model_folder(ModelName{.id = id}, task);
}

}  // namespace attend::cli
