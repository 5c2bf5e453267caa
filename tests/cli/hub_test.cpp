#include <algorithm>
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

  std::string etag(const std::string& file) const {
    return concat(std::hex, std::hash<std::string>()(files.at(file)));
  }

  std::string answer_as_hub(const Request& request) {
    if (std::string fault = hub_fault(request); !fault.empty()) return fault;
    const std::string file = request.file();
    if (!request.path().starts_with("/org/tiny/resolve/") || !files.contains(file))
      return reply(request, 404);
    const std::string revision = "X-Repo-Commit: " + commit + "\r\n";
    if (!file.ends_with(".safetensors")) {
      return reply(request, 200, revision + "ETag: W/\"" + etag(file) + "\"\r\n", files[file]);
    }
    return reply(request, 302,
                 concat(revision, "X-Linked-Etag: \"", etag(file), "\"\r\nX-Linked-Size: ",
                        files[file].size(), "\r\nLocation: ", storage.url(), '/', file, "\r\n"));
  }

  std::string answer_as_storage(const Request& request) {
    const std::string& bytes = files[request.file()];
    const std::string range = request.header("Range");
    const std::size_t from = resumes && !range.empty() ? std::stoul(range.substr(6)) : 0;
    const std::string part =
        concat("Content-Range: bytes ", from, '-', bytes.size() - 1, '/', bytes.size(), "\r\n");
    const std::string response =
        reply(request, from > 0 ? 206 : 200, from > 0 ? part : "", bytes.substr(from));
    return cuts-- > 0 ? response.substr(0, 1000) : response;
  }

  Outcome online(const std::string& script) {
    return shell("export HF_HUB_OFFLINE=0 HF_ENDPOINT=" + hub.url() + "/\n" + script);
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
  std::atomic<int> cuts = 0;
  std::atomic<bool> resumes = true;
  MockServer storage{[this](const Request& request) { return answer_as_storage(request); }};
  MockServer hub{[this](const Request& request) { return answer_as_hub(request); }};
};

TEST_F(Hub, FetchesTheSentenceTransformersFiles) {
  publish("bert");
  const Json variant = Json::parse(contents(fixture("tasks/embeddings.json"))).at("mean");
  for (const auto& [name, content] : variant.at("files").items()) files[name] = content.dump();
  const auto expect_embedding = [&](const Outcome& outcome) {
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_NEAR(outcome.json().at(0).at("embedding")[0].get<float>(), variant.at("values")[0].get<float>(),
                1e-5);
  };
  const std::string embed = "attend embed -m org/tiny --json 'A great film!'";
  expect_whole_weights(info());
  expect_embedding(shell(embed));  // offline

  fs::remove(snapshot() / "sentence_bert_config.json");
  fs::remove(cached(".no_exist/" + commit + "/sentence_bert_config.json"));
  expect_refusal(shell(embed), "sentence_bert_config.json", "HF_HUB_OFFLINE");
  expect_embedding(online(embed));

  // Transformers leaves a snapshot like this.
  for (const auto& [name, content] : variant.at("files").items()) fs::remove(snapshot() / name);
  expect_embedding(online(embed));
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
  EXPECT_TRUE(hub.take_requests().empty());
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
  write(cached("blobs/" + etag("model.safetensors") + ".incomplete"),
        files["model.safetensors"].substr(0, 5000) + std::string(5000, '\0'));
  expect_whole_weights(info());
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
