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
  // Families of models name their sizes differently.
  const auto size = [&](const std::string& key, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const Json value = config.get(name, Json());
      if (value.is_number_integer()) return fact(key, value.get<Index>());
    }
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
  size("layers", {"num_hidden_layers", "n_layers"});
  size("width", {"hidden_size", "dim"});
  size("heads", {"num_attention_heads", "n_heads"});
  size("positions", {"max_position_embeddings", "n_positions"});
  size("vocabulary", {"vocab_size"});
  const Json by_id = config.get("id2label", Json::object());
  std::vector<std::string> labels;
  while (by_id.contains(std::to_string(labels.size()))) {
    const Json& label = by_id.at(std::to_string(labels.size()));
    labels.push_back(label.is_string() ? label.get<std::string>() : label.dump());
  }
  if (!labels.empty()) fact("labels", labels);
  print(options.json ? json.line() : text);
}

}  // namespace attend::cli
