#pragma once

#include <filesystem>
#include <map>
#include <regex>
#include <string>

#include "attend/io.hpp"
#include "io/safetensors_bytes.hpp"
#include "support/expect.hpp"

namespace attend::testing {

/// A model of fixtures/models, taken apart in memory so that a test can vary or damage it.
struct EditableModel {
  Json config;
  RawTensors tensors;
  std::map<std::string, std::string> other_files;  // one named as the config or the weights replaces them

  explicit EditableModel(const std::string& name) {
    for (const auto& entry : std::filesystem::directory_iterator(fixture("models/" + name))) {
      const File file = File::open(entry.path());
      if (entry.path().filename() == "config.json") {
        config = Json::parse(file.bytes());
      } else if (entry.path().filename() == "model.safetensors") {
        const Safetensors weights(file);
        for (const auto& [key, t] : weights.entries()) tensors[key] = {t.dtype, t.shape, weights.bytes(t)};
      } else {
        other_files[entry.path().filename()] = file.bytes();
      }
    }
  }

  void rename(const std::string& pattern, const std::string& replacement) {
    const std::regex expression(pattern);
    RawTensors renamed;
    for (const auto& [name, tensor] : tensors)
      renamed[std::regex_replace(name, expression, replacement)] = tensor;
    tensors = std::move(renamed);
  }

  void erase(const std::string& pattern) {
    const std::regex expression(pattern);
    std::erase_if(tensors, [&](const auto& named) { return std::regex_search(named.first, expression); });
  }

  void keep_rows(const std::string& name, Index rows) {
    RawTensor& tensor = tensors.at(name);
    tensor.bytes.resize(tensor.bytes.size() / tensor.shape[0] * rows);
    tensor.shape[0] = rows;
  }

  /// Valid until the next call, and while this object lives.
  ModelFiles files() {
    written_ = other_files;
    if (!config.is_null()) written_.emplace("config.json", config.dump());
    if (!tensors.empty()) written_.emplace("model.safetensors", safetensors_bytes(tensors));
    return ModelFiles::from_memory({written_.begin(), written_.end()});
  }

 private:
  std::map<std::string, std::string> written_;
};

}  // namespace attend::testing
