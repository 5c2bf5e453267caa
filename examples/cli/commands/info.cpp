#include <algorithm>
#include <filesystem>

#include "attend/io/json.hpp"
#include "attend/simd/build_info.hpp"
#include "commands/batches.hpp"
#include "hub/model_folder.hpp"

namespace attend::cli {

void info(const CommonOptions& options) {
  const std::filesystem::path folder = std::filesystem::absolute(model_folder(options.model));
  const Config config(ModelFiles(folder).open("config.json"));
  const BuildInfo build = build_info();

  JsonObject json;
  std::string text;
  const auto fact = [&]<class T>(std::string key, const T& value) {
    json.add(key, value);
    std::replace(key.begin(), key.end(), '_', ' ');
    key.resize(18, ' ');
    if constexpr (std::same_as<T, std::vector<std::string>>) {
      text += key + printable(joined(value)) + '\n';
    } else {
      text += key + printable(concat(std::boolalpha, value)) + '\n';
    }
  };
  // DistilBERT's configuration has names of its own.
  const auto size = [&](const std::string& key, const std::string& name, const std::string& other_name) {
    const std::string& used = config.has(name) ? name : other_name;
    if (config.has(used)) fact(key, config.size(used));
  };

  fact("version", build.version);
  fact("compiler", build.compiler);
  fact("eigen", build.eigen);
  fact("instruction_set", build.instruction_set);
  fact("best_for_cpu", build.best_for_cpu);
  fact("fast_bf16", build.fast_bf16);
  fact("winograd", build.winograd);
  fact("device", "cpu");
  fact("threads", thread_count(options));
  for (const auto& [name, precision] : precision_names) {
    if (precision == options.load.precision) fact("precision", name);
  }
  fact("model", options.model);
  fact("folder", folder.string());
  fact("model_type", config.get<std::string>("model_type", "unknown"));
  size("layers", "num_hidden_layers", "n_layers");
  size("width", "hidden_size", "dim");
  size("heads", "num_attention_heads", "n_heads");
  size("positions", "max_position_embeddings", "n_positions");
  size("vocabulary", "vocab_size", "vocab_size");
  const auto by_id = config.get<std::map<std::string, std::string>>("id2label", {});
  std::vector<std::string> labels;
  while (by_id.contains(std::to_string(labels.size())))
    labels.push_back(by_id.at(std::to_string(labels.size())));
  if (!labels.empty()) fact("labels", labels);
  print(options.json ? json.line() : text);
}

}  // namespace attend::cli
