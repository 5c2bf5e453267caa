#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "attend/io/json.hpp"
#include "support/expect.hpp"

namespace attend::testing {

inline std::string contents(const std::filesystem::path& file) { return concat(File::open(file).bytes()); }

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  std::vector<Json> json() const {
    std::vector<Json> objects;
    std::istringstream lines(out);
    for (std::string line; std::getline(lines, line);) objects.push_back(Json::parse(line));
    return objects;
  }
};

/// Expects a failure with one line on stderr that holds every one of the parts.
template <class... Parts>
void expect_refusal(const Outcome& outcome, const Parts&... parts) {
  EXPECT_THAT(outcome.status, ::testing::AnyOf(1, 2)) << outcome.err;
  EXPECT_THAT(outcome.err, ::testing::AllOf(::testing::HasSubstr(parts)...));
  EXPECT_EQ(outcome.err.find('\n'), outcome.err.size() - 1) << outcome.err;
}

/// A mock server holds it while it answers. A test takes it before and after a command, which orders what the
/// two threads do to the server's state.
inline std::mutex answering;

/// A temporary folder to write files and run the command in.
class Workspace : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = ::testing::TempDir() + "attend-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return (folder / name).string();
  }

  /// Copies a tiny model to the folder `name`, with `changes` to its config.
  void write_model(const std::string& name, const std::string& model, const Json& changes) const {
    std::filesystem::copy(fixture("models/" + model), folder / name);
    Json config = Json::parse(contents(folder / name / "config.json"));
    config.merge_patch(changes);
    write(name + "/config.json", config.dump());
  }

  /// Runs a shell script in which `attend` is the command and $MODELS holds the tiny models. It sees none of
  /// the user's Hugging Face settings, and is offline unless it says otherwise.
  Outcome shell(const std::string& script) const {
    write("script",
          concat("unset HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE XDG_CACHE_HOME HF_TOKEN HF_TOKEN_PATH\n",
                 "export HOME=\"$PWD\" HF_HUB_OFFLINE=1 no_proxy=127.0.0.1\n", "PATH='",
                 std::filesystem::path(ATTEND_COMMAND).parent_path().string(), "':$PATH\n", "MODELS='",
                 fixture("models").string(), "'\n", script));
    const auto meet_servers = [] { const std::lock_guard lock(answering); };
    meet_servers();
    const int status =
        std::system(concat("cd '", folder.string(), "' && sh script </dev/null >out 2>err").c_str());
    meet_servers();
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(folder / "out"), contents(folder / "err")};
  }

  std::filesystem::path folder;
};

}  // namespace attend::testing
