// The environment variables that huggingface_hub reads.
#pragma once

#include <filesystem>
#include <string>

namespace attend::cli::hub {

std::filesystem::path cache_root();
std::string endpoint();  ///< With no slash at the end.
std::string token();     ///< Empty if there is none, or it may not be sent.

/// The name of the variable that forbids downloads; null if none does.
const char* offline();

/// Whether HF_HUB_DISABLE_`feature` is set.
bool disabled(const std::string& feature);

/// How many seconds a server may be silent, by the variable `name`.
long timeout(const std::string& name);

}  // namespace attend::cli::hub
