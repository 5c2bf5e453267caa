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
#include "support/output.hpp"

namespace attend::cli {
namespace {

using State = hub::Snapshot::State;

/// Says whether a file is in the snapshot, perhaps after fetching it.
using Obtain = std::function<bool(const std::string&)>;

/// The files that change a model's answers if it has them. The vocabulary comes last, so that a snapshot that
/// is enough to load is never short of the others.
constexpr std::array optional_files{
    "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "generation_config.json",
    "adapter_config.json",   sentence_modules_file,     "tokenizer.json"};

bool is_hub_id(std::string_view model) {
  const std::size_t slash = model.find('/');
  return hub::is_plain_name(model.substr(0, slash)) && hub::is_plain_name(model.substr(slash + 1)) &&
         !model.contains("--");
}

/// A revision becomes a path below refs/, which it must not leave. No name in git starts with a dot.
bool is_revision(const std::string& name) {
  const std::string path = '/' + name + '/';
  return !path.contains("/.") && !path.contains("//");
}

/// The cache names a folder after the id as it was typed, and the oldest models have a short id too.
std::vector<std::string> spellings(const std::string& id) {
  std::vector<std::string> ids{id};
  for (const std::string owner : {"distilbert/", "google-bert/", "FacebookAI/"}) {
    if (id.starts_with(owner)) ids.push_back(id.substr(owner.size()));
    if (!id.contains('/')) ids.push_back(owner + id);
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

/// Goes through the files that a model may have or lack, as far as they matter to `task`, or all for none.
/// `visit` is also told whether a model that never asked for the file is unsafe to load, as other libraries
/// do not ask for all. It is called before a file is read, so it may fetch it.
void visit_optional_files(const hub::Snapshot& snapshot, std::optional<Task> task,
                          const std::function<void(const std::string&, bool)>& visit) {
  const bool encodes = !task || task == Task::embed || task == Task::rerank || task == Task::encode;
  for (const std::string name : optional_files) {
    if (name == sentence_modules_file) {
      if (encodes) visit(name, (task == Task::embed || task == Task::rerank) && !hub::offline());
    } else if (name != "generation_config.json" || !task || task == Task::generate) {
      // vocab.txt does not say whether to lowercase.
      visit(name, name == "tokenizer_config.json" && !snapshot.has("tokenizer.json") && !hub::offline());
    }
  }
  if (!encodes || !snapshot.has(sentence_modules_file)) return;
  for (const std::string name : sentence_encoder_files) {
    visit(name, name == sentence_encoder_files.front());  // the other names are rare
    if (snapshot.has(name)) break;
  }
  visit(sentence_prompts_file, true);
  for (const SentenceModule& module :
       read_sentence_modules(File::open(snapshot.folder() / sentence_modules_file))) {
    if ((module.type == "Pooling" || module.type == "Normalize") && hub::is_plain_name(module.folder))
      visit(module.config_file(), module.type == "Pooling");
  }
}

bool obtain_vocabulary(const Obtain& obtain) {
  const bool has_words = obtain("vocab.txt");
  return obtain("tokenizer.json") || has_words || (obtain("vocab.json") && obtain("merges.txt"));
}

/// The first file of weights that cannot be obtained; empty if there is none.
std::string missing_weights(const hub::Snapshot& snapshot, const Obtain& obtain) {
  if (obtain("model.safetensors")) return "";
  if (!obtain("model.safetensors.index.json")) return "model.safetensors";
  for (const std::string& shard : shard_names(snapshot.folder() / "model.safetensors.index.json")) {
    if (!obtain(shard)) return shard;
  }
  return "";
}

/// A tokenizer_config.json that lists the added tokens takes the place of two older files.
bool is_superseded(const hub::Snapshot& snapshot, const std::string& name) {
  return (name == "special_tokens_map.json" || name == "added_tokens.json") &&
         snapshot.has("tokenizer_config.json") &&
         Config(File::open(snapshot.folder() / "tokenizer_config.json")).has("added_tokens_decoder");
}

/// What `task` needs that the snapshot lacks.
std::vector<std::string> lacking_files(const hub::Snapshot& snapshot, std::optional<Task> task) {
  const Obtain has = [&](const std::string& name) { return snapshot.has(name); };
  if (!has("config.json")) return {"config.json"};
  std::vector<std::string> names;
  visit_optional_files(snapshot, task, [&](const std::string& name, bool must_ask) {
    const State state = snapshot.state(name);
    if (state == State::exists ? !is_superseded(snapshot, name) : state == State::unknown && must_ask)
      names.push_back(name);
  });
  if (!obtain_vocabulary(has)) names.emplace_back("tokenizer.json or vocab.txt");
  if (task == Task::tokenize) return names;
  if (std::string name = missing_weights(snapshot, has); !name.empty()) names.push_back(std::move(name));
  return names;
}

Obtain fetcher(hub::Repository& repository, const hub::Snapshot& snapshot) {
  return [&](const std::string& name) {
    const State state = snapshot.state(name);
    if (state == State::cached || state == State::absent) return state == State::cached;
    const auto found = repository.look_up(snapshot.commit(), name);
    if (const auto* file = std::get_if<hub::RemoteFile>(&found)) {
      snapshot.add(name, file->etag, [&](PendingFile& out) { repository.download(*file, out); });
      return true;
    }
    if (state == State::exists)
      throw FileError("cannot download ", name, ": HTTP 404, though the model has it; try again later");
    snapshot.mark(name, std::get<hub::Absence>(found));
    return false;
  };
}

/// Asks again for the files that got a bare 404. If the hub is out of reach, the snapshot serves as before.
void settle_doubts(const std::string& id, const hub::Snapshot& snapshot, std::optional<Task> task) {
  std::optional<hub::Repository> repository;
  try {
    visit_optional_files(snapshot, task, [&](const std::string& name, bool) {
      if (snapshot.state(name) == State::doubtful)
        fetcher(repository ? *repository : repository.emplace(id, false), snapshot)(name);
    });
  } catch (const Error& error) {
    note(concat("using the cached files of ", id, ": ", error.what()));
  }
}

std::filesystem::path download(const std::string& id, const std::string& revision, std::optional<Task> task) {
  hub::Repository repository(id, true);
  auto config = repository.find(revision, "config.json");
  if (!config && task) config = repository.find(revision, "adapter_config.json");  // for the check to explain
  if (!config) {
    throw FileError("the model ", id, " is not a folder, and ", hub::endpoint(),
                    " has no config.json for it at the revision ", revision, " (HTTP 404)");
  }
  const hub::Cache cache(hub::cache_root(), id);
  const hub::Snapshot snapshot(cache, config->commit);
  if (!snapshot.has(config->name))
    snapshot.add(config->name, config->etag, [&](PendingFile& out) { repository.download(*config, out); });
  const Obtain fetch = fetcher(repository, snapshot);
  visit_optional_files(snapshot, {}, [&](const std::string& name, bool) { fetch(name); });
  const bool has_vocabulary = obtain_vocabulary(fetch);
  if (task) check_settings(snapshot.folder(), *task);
  if (!has_vocabulary)
    throw FileError("the model ", id, " has no tokenizer.json or vocab.txt on ", hub::endpoint());

  const std::string missing = task == Task::tokenize ? "" : missing_weights(snapshot, fetch);
  if (missing == "model.safetensors" && (repository.find(config->commit, "pytorch_model.bin") ||
                                         repository.find(config->commit, "pytorch_model.bin.index.json"))) {
    throw FileError(
        id, " has only pytorch_model.bin, a Python pickle that attend does not read. Load it with ",
        "Transformers, write it as safetensors with save_pretrained(FOLDER), and use --model FOLDER");
  }
  if (!missing.empty()) throw FileError("the model ", id, " has no ", missing, " on ", hub::endpoint());
  cache.set_commit(revision, config->commit);
  return snapshot.folder();
}

}  // namespace

std::filesystem::path model_folder(const ModelName& model, std::optional<Task> task) {
  std::error_code error;
  if (std::filesystem::is_directory(model.id, error)) {
    if (model.revision.empty()) return model.id;
    throw ArgumentError("--revision is for a hub id, but ", model.id, " is a folder; leave the flag out");
  }
  if (std::filesystem::exists(model.id, error))
    throw FileError("--model: ", model.id, " is a file; give the folder that holds config.json");
  if (!is_hub_id(model.id))
    throw FileError("--model: ", model.id, " is neither a folder nor a hub id such as org/name");
  const std::string revision = model.revision.empty() ? "main" : model.revision;
  if (!is_revision(revision)) throw ArgumentError("--revision: ", revision, " is no branch, tag or commit");

  const std::filesystem::path root = hub::cache_root();
  std::string lacking = "its revision " + revision;
  for (const std::string& id : spellings(model.id)) {
    const hub::Cache cache(root, id);
    const auto commit = cache.commit_of(revision);
    if (!commit) continue;
    const hub::Snapshot snapshot(cache, *commit);
    if (!hub::offline()) settle_doubts(id, snapshot, task);
    const std::vector<std::string> names = lacking_files(snapshot, task);
    if (names.empty()) return snapshot.folder();
    if (snapshot.has("config.json")) lacking = "its " + comma_separated(names);
  }
  if (const char* variable = hub::offline()) {
    throw FileError("the model ", model.id, " is not a folder, the cache ", root.string(), " does not hold ",
                    lacking, ", and ", variable, " forbids a download");
  }
  return download(model.id, revision, task);
}

}  // namespace attend::cli
