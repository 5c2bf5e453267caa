#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace attend::testing {

/// The folder of a published checkpoint, at `$ATTEND_MODELS/org/name`, where scripts/test links those that
/// it could download. Tests skip without it.
inline std::optional<std::filesystem::path> real_model(const std::string& id) {
  const char* root = std::getenv("ATTEND_MODELS");
  if (root == nullptr || !std::filesystem::is_directory(std::filesystem::path(root) / id))
    return std::nullopt;
  return std::filesystem::path(root) / id;
}

}  // namespace attend::testing
