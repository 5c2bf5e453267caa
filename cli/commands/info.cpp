#include <algorithm>
#include <filesystem>
#include <optional>

#include "attend/cpu/build_info.hpp"
#include "attend/io/json.hpp"
#include "attend/models/encoder_model.hpp"
#include "attend/models/labels.hpp"
#include "commands/batches.hpp"
#include "hub/model_folder.hpp"

namespace attend::cli {
namespace {

/// Nothing for a model that is no classifier, such as a decoder or an encoder without a head.
std::optional<HeadParameters> classifier_head(const ModelFiles& files) {
  try {
    return StoredEncoder(files).head();
  } catch (const FileError&) {
    return std::nullopt;
  }
}

}  // namespace

void info(const CommonOptions& options) {
  const std::filesystem::path folder = std::filesystem::absolute(model_folder(options.model_name()));
  const Config config(ModelFiles(folder).open("config.json"));
  const BuildInfo build = build_info();

  JsonObject json;
  std::string text;
  const auto fact = [&]<class T>(std::string key, const T& value) {
    json.add(key, value);
    std::replace(key.begin(), key.end(), '_', ' ');
    key.resize(18, ' ');
    if constexpr (std::same_as<T, std::vector<std::string>>) {
      text += key + printable(comma_separated(value)) + '\n';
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
  fact("fast_int16", build.fast_int16);
  fact("fast_int8", build.fast_int8);
  fact("winograd", build.winograd);
  fact("amx", build.amx);
  const cuda::DeviceInfo gpu = find_gpu();
  fact("gpu", gpu.problem.empty() ? gpu.name : concat("none: ", gpu.problem));
  fact("device", choose_device(options.load) == Device::cuda ? "cuda" : "cpu");
  fact("threads", thread_count(options));
  fact("precision", precision_name(options.load.precision));
  fact("model", options.model);
  fact("folder", folder.string());
  fact("model_type", config.get<std::string>("model_type", "unknown"));
  size("layers", {"num_hidden_layers", "n_layers"});
  size("width", {"hidden_size", "dim"});
  size("heads", {"num_attention_heads", "n_heads"});
  size("positions", {"max_position_embeddings", "n_positions"});
  size("vocabulary", {"vocab_size"});
  if (const auto head = classifier_head(folder)) {
    fact("labels", Labels(config, head->outputs(), head->linear()).names());
  }
  print(options.output.json ? json.line() : text);
}

}  // namespace attend::cli
