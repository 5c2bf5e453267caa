#include "hub/model_folder.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <vector>

#include "attend/io/sentence_modules.hpp"
#include "hub/cache.hpp"
#include "hub/repository.hpp"
#include "hub/settings.hpp"

namespace attend::cli {
namespace {

/// Says whether a file is in the snapshot, perhaps after fetching it.
using Obtain = std::function<bool(const std::string&)>;

constexpr std::array optional_files{"tokenizer_config.json", "special_tokens_map.json",
                                    "added_tokens.json",     "generation_config.json",
                                    "tokenizer.json",        sentence_modules_file};

bool is_hub_id(std::string_view model) {
  const std::size_t slash = model.find('/');
  return hub::is_plain_name(model.substr(0, slash)) && hub::is_plain_name(model.substr(slash + 1)) &&
         model.find("--") == std::string_view::npos;
}

/// The cache names a folder after the id as it was typed, and the oldest models have a short id too.
std::vector<std::string> spellings(const std::string& id) {
  std::vector<std::string> ids{id};
  for (const std::string owner : {"distilbert/", "google-bert/", "FacebookAI/"}) {
    if (id.starts_with(owner)) ids.push_back(id.substr(owner.size()));
    if (id.find('/') == std::string::npos) ids.push_back(owner + id);
  }
  return ids;
}

std::set<std::string> shard_names(const std::filesystem::path& index_file) {
  const Config index(File::open(index_file));
  std::set<std::string> names;
  for (const auto& [tensor, name] : index.get<std::map<std::string, std::string>>("weight_map")) {
    if (!hub::is_plain_name(name)) throw FileError(index.name(), ": \"", name, "\" is not a plain file name");
    names.insert(name);
  }
  return names;
}

/// The settings that a sentence-transformers model may have beside its list of modules. Others have none.
std::vector<std::string> sentence_files(const std::filesystem::path& snapshot) {
  if (!std::filesystem::exists(snapshot / sentence_modules_file)) return {};
  std::vector<std::string> names(sentence_encoder_files.begin(), sentence_encoder_files.end());
  names.emplace_back(sentence_prompts_file);
  for (const SentenceModule& module : read_sentence_modules(File::open(snapshot / sentence_modules_file))) {
    if (module.type == "Pooling" && hub::is_plain_name(module.folder)) names.push_back(module.config_file());
  }
  return names;
}

/// The sentence-transformers files that are neither cached nor known to be absent. Libraries do not look for
/// the older names of a file that they have found.
std::vector<std::string> unknown_sentence_files(const hub::Cache& cache, const std::string& commit) {
  std::vector<std::string> names = sentence_files(cache.snapshot(commit));
  names.emplace_back(sentence_modules_file);
  bool found = false;
  for (const char* name : sentence_encoder_files) {
    if (found) std::erase(names, name);
    found = found || cache.has(commit, name);
  }
  std::erase_if(names, [&](const std::string& name) {
    return cache.has(commit, name) || cache.known_absent(commit, name);
  });
  return names;
}

/// The first of the files that loading needs and that cannot be obtained; empty if there is none.
std::string missing_file(const std::filesystem::path& snapshot, Parts parts, const Obtain& obtain) {
  if (!obtain("config.json")) return "config.json";
  const bool has_vocabulary = obtain("vocab.txt");
  if (!obtain("tokenizer.json") && !has_vocabulary && !(obtain("vocab.json") && obtain("merges.txt")))
    return "tokenizer.json or vocab.txt";
  if (parts == Parts::tokenizer || obtain("model.safetensors")) return "";
  if (!obtain("model.safetensors.index.json")) return "model.safetensors";
  for (const std::string& shard : shard_names(snapshot / "model.safetensors.index.json")) {
    if (!obtain(shard)) return shard;
  }
  return "";
}

std::filesystem::path download(const std::string& id, Parts parts) {
  const hub::Cache cache(hub::cache_root(), id);
  hub::Repository repository(id);
  const auto config = repository.find("main", "config.json");
  if (!config) {
    throw FileError("the model ", id, " is not a folder, and ", hub::endpoint(),
                    " has no config.json for it (HTTP 404)");
  }
  const std::string& commit = config->commit;
  const Obtain fetch = [&](const std::string& name) {
    if (cache.has(commit, name)) return true;
    if (cache.known_absent(commit, name)) return false;
    const auto file = name == config->name ? config : repository.find(commit, name);
    if (file) {
      cache.add(commit, name, file->hash, [&](const auto& partial) { repository.download(*file, partial); });
    } else {
      cache.mark_absent(commit, name);
    }
    return file.has_value();
  };
  // The optional files come first, so that a snapshot that is enough to load is never short of one.
  for (const char* name : optional_files) fetch(name);
  for (const std::string& name : sentence_files(cache.snapshot(commit))) fetch(name);
  const std::string missing = missing_file(cache.snapshot(commit), parts, fetch);
  if (missing == "model.safetensors" && (repository.find(commit, "pytorch_model.bin") ||
                                         repository.find(commit, "pytorch_model.bin.index.json"))) {
    throw FileError(
        id, " has only pytorch_model.bin, a Python pickle that attend does not read. Load it with ",
        "Transformers, write it as safetensors with save_pretrained(FOLDER), and use --model FOLDER");
  }
  if (!missing.empty()) throw FileError("the model ", id, " has no ", missing, " on ", hub::endpoint());
  cache.set_main_commit(commit);
  return cache.snapshot(commit);
}

}  // namespace

std::filesystem::path model_folder(const ModelName& name, Parts parts) {
  const std::string& model = name.id;
  std::error_code error;
  if (std::filesystem::is_directory(model, error)) return model;
  if (std::filesystem::exists(model, error)) {
    throw FileError("--model: ", model, " is a file; give the folder that holds config.json");
  }
  if (!is_hub_id(model))
    throw FileError("--model: ", model, " is neither a folder nor a hub id such as org/name");

  const std::filesystem::path root = hub::cache_root();
  std::string lacking = "all of it";
  for (const std::string& id : spellings(model)) {
    const hub::Cache cache(root, id);
    const auto commit = cache.main_commit();
    if (!commit) continue;
    const auto dangles = [&](const char* name) { return cache.dangles(*commit, name); };
    if (std::any_of(optional_files.begin(), optional_files.end(), dangles)) continue;
    // Offline, a snapshot with no modules.json is taken for a plain model.
    const bool needs_settings = cache.has(*commit, sentence_modules_file)
                                    ? parts != Parts::tokenizer
                                    : parts == Parts::sentence_model && !hub::offline();
    const auto unknown = needs_settings ? unknown_sentence_files(cache, *commit) : std::vector<std::string>();
    if (!unknown.empty()) {
      lacking = concat("its sentence-transformers settings (", comma_separated(unknown), ')');
      continue;
    }
    const Obtain has = [&](const std::string& name) { return cache.has(*commit, name); };
    // vocab.txt does not say whether to lowercase, so a snapshot that never asked for the settings is short.
    const bool settled = has("tokenizer.json") || has("tokenizer_config.json") ||
                         cache.known_absent(*commit, "tokenizer_config.json") || hub::offline();
    if (settled && missing_file(cache.snapshot(*commit), parts, has).empty()) return cache.snapshot(*commit);
  }
  if (hub::offline()) {
    throw FileError("the model ", model, " is not a folder, the cache ", root.string(), " does not hold ",
                    lacking, ", and HF_HUB_OFFLINE forbids a download");
  }
  return download(model, parts);
}

}  // namespace attend::cli
