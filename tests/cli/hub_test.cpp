#include <algorithm>
#include <cstdio>
#include <map>

#include "cli/mock_server.hpp"
#include "cli/workspace.hpp"

namespace attend::testing {
namespace {

namespace fs = std::filesystem;

/// A hub with one model, org/tiny. Like the real one, it sends weights from another server.
class Hub : public Workspace {
 protected:
  Hub() { publish("distilbert"); }

  void publish(const std::string& model) {
    files.clear();
    for (const auto& entry : fs::directory_iterator(fixture("models/" + model))) {
      files[entry.path().filename()] = contents(entry.path());
    }
  }

  /// As the hub's: the SHA-256 of weights, and git's hash of other files. The system's tools compute them.
  std::string etag(const std::string& file) {
    const std::lock_guard lock(hashing);
    const std::string& bytes = files.at(file);
    const bool large = file.ends_with(".safetensors");
    std::string& hash = hashes[bytes];
    if (!hash.empty()) return hash;
    const std::string path = write("hashed", large ? bytes : concat("blob ", bytes.size()) + '\0' + bytes);
    const std::string command = concat("{ sha", large ? 256 : 1, "sum || shasum -a ", large ? 256 : 1,
                                       "; } <'", path, "' >'", path, ".sum'");
    EXPECT_EQ(std::system(command.c_str()), 0);
    return hash = contents(path + ".sum").substr(0, large ? 64 : 40);
  }

  std::string answer_as_hub(const Request& request) {
    if (std::string fault = hub_fault(request); !fault.empty()) return fault;
    if (lists_files && request.path().starts_with("/api/models/org/tiny/tree/" + commit)) {
      Json list;
      for (const auto& file : files) list.push_back({{"type", "file"}, {"path", file.first}});
      return reply(request, 200, "", list.dump());
    }
    const std::string file = request.file();
    if (!request.path().starts_with("/org/tiny/resolve/")) return reply(request, 404);
    if (!files.contains(file)) return reply(request, 404, is_mirror ? "" : "X-Error-Code: EntryNotFound\r\n");
    const std::string revision = "X-Repo-Commit: " + commit + "\r\n";
    if (!file.ends_with(".safetensors")) {
      return reply(request, 200, revision + "ETag: W/\"" + etag(file) + "\"\r\n",
                   in_transit(file, files[file]));
    }
    return reply(request, 302,
                 concat(revision, "X-Linked-Etag: \"", etag(file), "\"\r\nX-Linked-Size: ",
                        files[file].size(), "\r\nLocation: ", storage.url(), '/', file, "\r\n"));
  }

  std::string answer_as_storage(const Request& request) {
    const std::string bytes = in_transit(request.file(), files[request.file()]);
    const std::string version = concat('"', std::hash<std::string>()(bytes), '"');
    const bool is_range = resumes && request.header("If-Range") == version;
    const std::size_t from = is_range ? std::stoul(request.header("Range").substr(6)) : 0;
    const std::string part =
        concat("Content-Range: bytes ", from, '-', bytes.size() - 1, '/', bytes.size(), "\r\n");
    const std::string response =
        reply(request, is_range ? 206 : 200, "ETag: " + version + "\r\n" + (is_range ? part : ""),
              bytes.substr(from));
    return cuts-- > 0 ? response.substr(0, 1000) : response;
  }

  /// Changes a byte of `file` the next `times` that it is sent.
  void damage(const std::string& file, int times) {
    in_transit = [=](const std::string& name, std::string bytes) mutable {
      if (name == file && times-- > 0) bytes[100] ^= 1;
      return bytes;
    };
  }

  void set_config(const std::string& key, const Json& value) {
    Json config = Json::parse(files["config.json"]);
    config[key] = value;
    files["config.json"] = config.dump();
  }

  /// Makes it a sentence-transformers model, and returns the first value of an embedding.
  float publish_embedder() {
    publish("bert");
    const Json variant = Json::parse(contents(fixture("tasks/embeddings.json"))).at("mean");
    for (const auto& [name, content] : variant.at("files").items()) files[name] = content.dump();
    return variant.at("values")[0].get<float>();
  }
  static void expect_embedding(const Outcome& outcome, float first) {
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_NEAR(outcome.json().at(0).at("embedding")[0].get<float>(), first, 1e-5);
  }

  Outcome online(const std::string& script) {
    return shell(
        "unset HF_HUB_OFFLINE TRANSFORMERS_OFFLINE HUGGING_FACE_HUB_TOKEN HF_HUB_DISABLE_IMPLICIT_TOKEN "
        "HF_HUB_DISABLE_SYMLINKS\nexport HF_ENDPOINT=" +
        hub.url() + "/\n" + script);
  }
  Outcome info() { return online("attend info -m org/tiny --json"); }

  fs::path cached(const std::string& path) const {
    return folder / ".cache/huggingface/hub/models--org--tiny" / path;
  }
  fs::path snapshot() const { return cached("snapshots/" + commit); }

  void expect_whole_weights(const Outcome& outcome) {
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(contents(snapshot() / "model.safetensors") == files["model.safetensors"]);
  }

  std::map<std::string, std::string> files;
  std::string commit = std::string(40, 'c');
  std::function<std::string(const Request&)> hub_fault = [](const Request&) { return ""; };
  std::function<std::string(const std::string&, std::string)> in_transit =
      [](const std::string&, std::string bytes) { return bytes; };
  const std::string embed = "attend embed -m org/tiny --json 'A great film!'";
  std::mutex hashing;
  std::map<std::string, std::string> hashes;
  bool is_mirror = false;  // whose 404 has no X-Error-Code
  bool lists_files = false;
  std::atomic<int> cuts = 0;
  std::atomic<bool> resumes = true;
  MockServer storage{[this](const Request& request) { return answer_as_storage(request); }};
  MockServer hub{[this](const Request& request) { return answer_as_hub(request); }};
};

TEST_F(Hub, FetchesTheSentenceTransformersFiles) {
  const float first = publish_embedder();
  expect_whole_weights(info());
  expect_embedding(shell(embed), first);  // offline

  fs::remove(snapshot() / "sentence_bert_config.json");
  fs::remove(cached(".no_exist/" + commit + "/sentence_bert_config.json"));
  expect_refusal(shell(embed), "sentence_bert_config.json", "HF_HUB_OFFLINE");
  expect_embedding(online(embed), first);

  // Transformers leaves a snapshot like this.
  for (const char* name : {"modules.json", "sentence_bert_config.json", "1_Pooling/config.json"})
    fs::remove(snapshot() / name);
  expect_embedding(online(embed), first);
}

TEST_F(Hub, TheListOfASnapshotDownloadSaysWhichFilesThereAre) {
  const float first = publish_embedder();
  Json tree{{"format_version", 1}};
  for (const auto& [name, bytes] : files) {
    write(snapshot() / name, bytes);
    tree["files"][name] = {{"size", bytes.size()}, {"blob_id", etag(name)}};
  }
  write(cached("refs/main"), commit);
  write(cached("trees/" + commit + ".json"), tree.dump());
  expect_embedding(shell(embed), first);
  expect_embedding(online(embed), first);
  EXPECT_TRUE(hub.take_requests().empty());

  fs::remove(snapshot() / "modules.json");
  expect_refusal(shell(embed), "modules.json", "HF_HUB_OFFLINE");
  EXPECT_EQ(shell("attend classify a -m org/tiny").status, 0) << "a classifier does not read modules.json";
  write(cached("trees/" + commit + ".json"), "{");
  expect_embedding(online(embed), first);
}

TEST_F(Hub, APassing404IsNotRecorded) {
  publish("bert");
  int failures = 1;
  hub_fault = [&](const Request& request) {
    return request.file() == "tokenizer_config.json" && failures-- > 0 ? reply(request, 404) : "";
  };
  expect_whole_weights(info());
  EXPECT_TRUE(fs::exists(snapshot() / "tokenizer_config.json"));

  fs::remove_all(folder / ".cache");
  failures = 100;
  expect_whole_weights(info());
  EXPECT_FALSE(fs::exists(cached(".no_exist/" + commit + "/tokenizer_config.json")));
  failures = 0;
  expect_whole_weights(info());
  EXPECT_TRUE(fs::exists(snapshot() / "tokenizer_config.json"));

  fs::remove_all(folder / ".cache");
  failures = 100;
  lists_files = true;
  expect_refusal(info(), "tokenizer_config.json", "404", "try again");
}

TEST_F(Hub, AMirrorWithBare404sServesAndThenIsNotNeeded) {
  const float first = publish_embedder();
  is_mirror = true;
  expect_embedding(online(embed), first);
  EXPECT_FALSE(fs::exists(cached(".no_exist")));
  expect_embedding(shell(embed), first);
  hub_fault = [](const Request& request) { return reply(request, 503); };
  expect_embedding(online(embed), first);

  hub_fault = [](const Request&) { return ""; };
  lists_files = true;
  expect_embedding(online(embed), first);
  hub.take_requests();
  expect_embedding(online(embed), first);
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Hub, AnUnsupportedModelIsRefusedBeforeItsWeights) {
  expect_refusal(online("attend generate -m org/tiny good"), "distilbert");
  commit = std::string(40, 'd');
  set_config("model_type", "t5");
  expect_refusal(online("attend classify -m org/tiny good"), "t5");
  commit = std::string(40, 'e');
  publish("distilbert");
  set_config("architectures", {"DistilBertForTokenClassification"});
  expect_refusal(online("attend classify -m org/tiny good"), "DistilBertForTokenClassification");
  commit = std::string(40, 'f');
  files = {{"adapter_config.json", "{}"}};
  expect_refusal(online("attend classify -m org/tiny good"), "adapter");
  EXPECT_TRUE(storage.take_requests().empty());
}

TEST_F(Hub, WrongBytesAreNeverCached) {
  for (const std::string file : {"vocab.txt", "model.safetensors"}) {
    damage(file, 100);
    expect_refusal(info(), file, "hash");
    EXPECT_FALSE(fs::exists(cached("blobs/" + etag(file))));
  }
  damage("model.safetensors", 1);
  expect_whole_weights(info());

  fs::remove(snapshot() / "model.safetensors");
  write(cached("blobs/" + etag("model.safetensors")), "left by another program");
  expect_whole_weights(info());
}

TEST_F(Hub, AFileThatChangesBeforeAResumeIsNotSpliced) {
  cuts = 1;
  damage("model.safetensors", 1);
  expect_whole_weights(info());
  EXPECT_EQ(storage.take_requests().size(), 2);  // If-Range made the second answer whole
}

TEST_F(Hub, AnswersNeedNoLength) {
  cuts = 1;
  hub_fault = [&](const Request& request) {
    if (request.file() != "vocab.txt") return std::string();
    const std::string body = request.is_get() ? files["vocab.txt"].substr(0, cuts-- > 0 ? 50 : SIZE_MAX) : "";
    return concat("HTTP/1.1 200 OK\r\nConnection: close\r\nX-Repo-Commit: ", commit, "\r\nETag: \"",
                  etag("vocab.txt"), "\"\r\n\r\n", body);
  };
  expect_whole_weights(info());
  EXPECT_EQ(contents(snapshot() / "vocab.txt"), files["vocab.txt"]);
}

TEST_F(Hub, WaitsAsARateLimitSaysAndOutlastsATimeout) {
  std::vector<std::pair<int, std::string>> faults{
      {429, "RateLimit: \"resolvers\";r=0;t=9000\r\n"},
      {429, "RateLimit: \"resolvers\"; r=0; t=0\r\nRetry-After: 9000\r\n"},
      {408, "Retry-After: 0\r\n"},
      {429, "RateLimit: \"resolvers\";r=5;t=9000\r\nRetry-After: 0\r\n"}};
  hub_fault = [&, next = std::size_t{0}](const Request& request) mutable {
    if (next == faults.size()) return std::string();
    const auto& [status, headers] = faults[next++];
    return reply(request, status, headers);
  };
  expect_refusal(info(), "429", "9001 seconds");
  expect_whole_weights(info());
}

TEST_F(Hub, PassesOnWhatTheHubSays) {
  hub_fault = [](const Request& request) {
    return reply(request, 403, "X-Error-Code: GatedRepo\r\nX-Error-Message: Your request awaits review.\r\n");
  };
  const Outcome outcome = online("HF_TOKEN=mine attend info -m org/tiny");
  expect_refusal(outcome, "Your request awaits review.");
  EXPECT_THAT(outcome.err, ::testing::Not(::testing::HasSubstr("set HF_TOKEN")));
}

TEST_F(Hub, NeedsNeitherLinksNorLocks) {
  write(".cache/huggingface/hub/.locks", "a file, so that no lock can be made");
  expect_whole_weights(online("HF_HUB_DISABLE_SYMLINKS=1 attend info -m org/tiny"));
  EXPECT_FALSE(fs::is_symlink(snapshot() / "model.safetensors"));
  EXPECT_TRUE(fs::is_empty(cached("blobs")));
}

TEST_F(Hub, AGroupCanTakeTheLocks) {
  expect_whole_weights(online("umask 022; attend info -m org/tiny"));
  const fs::path locks = folder / ".cache/huggingface/hub/.locks/models--org--tiny";
  EXPECT_EQ(fs::status(locks / (etag("vocab.txt") + ".lock")).permissions(), fs::perms{0664});
}

TEST_F(Hub, ARevisionIsABranchATagOrACommit) {
  const auto at = [](const std::string& revision) {
    return "attend tokenize -m org/tiny good --revision '" + revision + "'";
  };
  for (const auto& [revision, escaped] : {std::pair{"v1.0", "v1.0"}, {"refs/pr/7#a", "refs%2Fpr%2F7%23a"}}) {
    EXPECT_EQ(online(at(revision)).status, 0);
    EXPECT_EQ(hub.take_requests().at(0).path(), concat("/org/tiny/resolve/", escaped, "/config.json"));
    EXPECT_EQ(contents(cached("refs") / revision), commit);
    EXPECT_EQ(shell(at(revision)).status, 0);
  }
  EXPECT_EQ(shell(at(commit)).status, 0);
  expect_refusal(shell(at("main")), "revision main", "HF_HUB_OFFLINE");

  const std::string other(40, 'd');
  expect_refusal(online(at(other)), "commit");  // the server answers with another
  commit = other;
  EXPECT_EQ(online(at(other)).status, 0);
  EXPECT_FALSE(fs::exists(cached("refs") / other));

  hub_fault = [](const Request& request) {
    return reply(request, 404, "X-Error-Code: RevisionNotFound\r\n");
  };
  expect_refusal(online(at("v2")), "v2", "--revision");
  expect_refusal(online(at("../v2")), "--revision", "no branch");
  expect_refusal(shell("attend tokenize -m $MODELS/bert good --revision v2"), "--revision", "folder");
}

TEST_F(Hub, FillsTheStandardCacheAndThenAsksNothing) {
  const Outcome first = info();
  expect_whole_weights(first);
  EXPECT_TRUE(fs::equivalent(first.json().at(0)["folder"].get<std::string>(), snapshot()));
  EXPECT_EQ(contents(cached("refs/main")), commit);
  EXPECT_EQ(fs::read_symlink(snapshot() / "vocab.txt"), "../../blobs/" + etag("vocab.txt"));
  EXPECT_TRUE(fs::exists(cached(".no_exist/" + commit + "/tokenizer.json")));

  hub.take_requests();
  EXPECT_EQ(online("attend classify -m org/tiny --json 'A great film!'").json().at(0)["label"], "POSITIVE");
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Hub, TokenizeFetchesNoWeightsAndInfoAddsThem) {
  EXPECT_EQ(online("attend tokenize -m org/tiny good").status, 0);
  EXPECT_FALSE(fs::exists(snapshot() / "model.safetensors"));
  EXPECT_TRUE(storage.take_requests().empty());
  expect_refusal(shell("attend info -m org/tiny"), "org/tiny", "HF_HUB_OFFLINE");
  expect_whole_weights(info());
}

TEST_F(Hub, OfflineAsksNothing) {
  expect_refusal(online("HF_HUB_OFFLINE=TRUE attend info -m org/tiny"), "HF_HUB_OFFLINE");
  expect_refusal(online("TRANSFORMERS_OFFLINE=1 attend info -m org/tiny"), "TRANSFORMERS_OFFLINE");
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Hub, TheTokenCanBeKeptBack) {
  expect_whole_weights(
      online("HF_TOKEN=mine HF_HUB_DISABLE_IMPLICIT_TOKEN=1 HF_HUB_ETAG_TIMEOUT=2000000000 attend info -m "
             "org/tiny"));
  for (const Request& request : hub.take_requests()) EXPECT_EQ(request.header("Authorization"), "");
}

TEST_F(Hub, VariablesChooseTheCache) {
  const std::map<std::string, std::string> roots{{"XDG_CACHE_HOME=x", "x/huggingface/hub"},
                                                 {"XDG_CACHE_HOME=x HF_HOME='~/h'", "h/hub"},
                                                 {"HF_HOME=h HF_HUB_CACHE='${HOME}/c'", "c"}};
  for (const auto& [variables, root] : roots) {
    EXPECT_EQ(online(variables + " attend tokenize -m org/tiny good").status, 0);
    EXPECT_TRUE(fs::exists(folder / root / "models--org--tiny/refs/main")) << variables;
  }
}

TEST_F(Hub, AShortIdSharesTheCacheOfItsOwnOwnerOnly) {
  ASSERT_EQ(info().status, 0);
  fs::rename(cached("").parent_path(), cached("").parent_path().parent_path() / "models--tiny");
  EXPECT_EQ(shell("attend info -m distilbert/tiny").status, 0);
  expect_refusal(shell("attend info -m stranger/tiny"), "HF_HUB_OFFLINE");
}

TEST_F(Hub, TheTokenGoesToTheHubAlone) {
  write(".cache/huggingface/token", "from-file\n");
  for (const std::string token : {"", "from-variable"}) {
    expect_whole_weights(
        online("rm -rf .cache/huggingface/hub; HF_TOKEN=" + token + " attend info -m org/tiny"));
    for (const Request& request : hub.take_requests()) {
      EXPECT_EQ(request.header("Authorization"), "Bearer " + (token.empty() ? "from-file" : token));
    }
    const std::vector<Request> requests = storage.take_requests();
    ASSERT_EQ(requests.size(), 1);
    EXPECT_EQ(requests[0].header("Authorization"), "");
  }
}

TEST_F(Hub, FollowsARenamedModel) {
  hub_fault = [](const Request& request) {
    if (!request.path().starts_with("/old/")) return std::string();
    return reply(request, 307, "Location: /org/" + request.path().substr(5) + "\r\n");
  };
  EXPECT_EQ(online("attend classify -m old/tiny good").status, 0);
}

TEST_F(Hub, ResumesACutConnection) {
  cuts = 2;
  expect_whole_weights(info());
  EXPECT_THAT(storage.take_requests().back().header("Range"), ::testing::StartsWith("bytes=1"));
}

TEST_F(Hub, StartsOverWhereTheServerCannotResume) {
  cuts = 1;
  resumes = false;
  expect_whole_weights(info());
}

TEST_F(Hub, AFailedDownloadLeavesNothingThatLooksWhole) {
  expect_refusal(online("ulimit -f 8; attend info -m org/tiny"), "cannot write", ".incomplete");
  EXPECT_FALSE(fs::exists(fs::symlink_status(snapshot() / "model.safetensors")));
  EXPECT_FALSE(fs::exists(cached("blobs/" + etag("model.safetensors"))));
  EXPECT_EQ(shell("find .cache -name '*.incomplete'").out, "");
  expect_whole_weights(info());
}

TEST_F(Hub, AFileThatVanishesOrKeepsBreakingEndsTheRunAndNotTheNext) {
  std::atomic<bool> gone = true;
  hub_fault = [&](const Request& request) {
    return gone && request.is_get() && request.file() == "model.safetensors" ? reply(request, 404) : "";
  };
  expect_refusal(info(), "model.safetensors", "404");
  gone = resumes = false;
  cuts = 100;
  expect_refusal(info(), "model.safetensors", "try again later");
  cuts = 0;
  expect_whole_weights(info());
}

TEST_F(Hub, TrustsNothingThatAnotherProcessLeft) {
  const std::string left = write(cached("blobs/" + etag("model.safetensors") + ".1.incomplete"),
                                 files["model.safetensors"].substr(0, 5000) + std::string(2'000'000, '\0'));
  expect_whole_weights(info());
  EXPECT_FALSE(fs::exists(left));
}

TEST_F(Hub, RepairsADanglingLink) {
  publish("bert");
  ASSERT_EQ(info().status, 0);
  for (const char* file : {"model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"}) {
    fs::remove(cached("blobs/" + etag(file)));
    expect_refusal(shell("attend info -m org/tiny"), "HF_HUB_OFFLINE");
    expect_whole_weights(info());
    EXPECT_TRUE(fs::exists(snapshot() / file)) << file;
  }
}

TEST_F(Hub, WaitsOutTooManyRequestsButNotForever) {
  hub_fault = [refusals = 8](const Request& request) mutable {
    return refusals-- > 0 ? reply(request, 429, "Retry-After: 0\r\n", "slow down") : "";
  };
  expect_refusal(info(), "config.json", "429");
  expect_whole_weights(info());
}

TEST_F(Hub, TwoProcessesDownloadOnce) {
  cuts = 1;  // the pause before the second attempt makes them overlap
  expect_whole_weights(online("attend info -m org/tiny & attend info -m org/tiny && wait $!"));
  EXPECT_EQ(storage.take_requests().size(), 2);
}

TEST_F(Hub, FetchesEveryShard) {
  publish("distilbert-f16-sharded");
  const Outcome outcome = online("attend classify -m org/tiny good");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(storage.take_requests().size(), 3);
}

TEST_F(Hub, SaysWhyThereIsNoModel) {
  files["pytorch_model.bin"] = "pickle";
  files.erase("model.safetensors");
  hub_fault = [](const Request& request) {
    return request.path().starts_with("/org/gated") ? reply(request, 401) : "";
  };
  expect_refusal(online("attend info -m org/other"), "org/other", "404");
  expect_refusal(online("attend info -m org/gated"), "401", "HF_TOKEN");
  expect_refusal(info(), "pytorch_model.bin", "save_pretrained");
}

TEST_F(Hub, ACommitCannotBeAPath) {
  commit = "../../elsewhere";
  expect_refusal(info(), "HF_ENDPOINT");
  EXPECT_FALSE(fs::exists(folder / ".cache"));
}

TEST_F(Hub, AShardCannotBeAPath) {
  files.erase("model.safetensors");
  files["model.safetensors.index.json"] = R"({"weight_map": {"w": "../elsewhere.safetensors"}})";
  expect_refusal(info(), "../elsewhere.safetensors", "not a plain file name");
}

}  // namespace
}  // namespace attend::testing
