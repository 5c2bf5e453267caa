// The environment variables that huggingface_hub reads.
#pragma once

#include <filesystem>
#include <string>

namespace attend::cli::hub {

std::filesystem::path cache_root();
std::string endpoint();  ///< With no slash at the end.
std::string token();     ///< Empty if there is none.
bool offline();

}  // namespace attend::cli::hub
