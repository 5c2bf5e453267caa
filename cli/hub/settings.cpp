#include "hub/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "attend/core/error.hpp"
#include "data/names.hpp"

namespace attend::cli::hub {
namespace {

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

bool is_true(const std::string& name) {
  const std::string value = folded(variable(name));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// A variable that holds a path, with ~, $NAME and ${NAME} expanded.
std::filesystem::path path_variable(const std::string& name) {
  constexpr std::string_view name_characters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::string path = variable(name);
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, "$HOME");
  for (std::size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const std::size_t brace = path[at + 1] == '{' ? 1 : 0;
    const std::size_t start = at + 1 + brace;
    const std::string inner = path.substr(start, path.find_first_not_of(name_characters, start) - start);
    const std::string value = variable(inner);
    if (!value.empty()) path.replace(at, 1 + inner.size() + 2 * brace, value);
    at += value.empty() ? 1 : value.size();
  }
  return path;
}

std::filesystem::path home() {
  if (auto path = path_variable("HF_HOME"); !path.empty()) return path;
  if (auto path = path_variable("XDG_CACHE_HOME"); !path.empty()) return path / "huggingface";
  if (auto path = path_variable("HOME"); !path.empty()) return path / ".cache/huggingface";
  return {};
}

}  // namespace

std::filesystem::path cache_root() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (auto path = path_variable(name); !path.empty()) return path;
  }
  if (home().empty()) throw Error("there is no folder to keep models in: set HF_HOME");
  return home() / "hub";
}

std::string endpoint() {
  std::string url = variable("HF_ENDPOINT");
  url.erase(url.find_last_not_of('/') + 1);
  return url.empty() ? "https://huggingface.co" : url;
}

std::string token() {
  std::string word;
  if (disabled("IMPLICIT_TOKEN")) return word;
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (std::istringstream(variable(name)) >> word) return word;
  }
  std::filesystem::path file = path_variable("HF_TOKEN_PATH");
  if (file.empty() && !home().empty()) file = home() / "token";
  std::ifstream(file) >> word;
  return word;
}

const char* offline() {
  const char* const name = variable("HF_HUB_OFFLINE").empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE";
  return is_true(name) ? name : nullptr;
}

bool disabled(const std::string& feature) { return is_true("HF_HUB_DISABLE_" + feature); }

long timeout(const std::string& name) {
  constexpr long usual = 60, most = 30000;  // libcurl refuses much more
  const long seconds = std::strtol(variable(name).c_str(), nullptr, 10);
  return seconds > 0 ? std::min(seconds, most) : usual;
}

}  // namespace attend::cli::hub
