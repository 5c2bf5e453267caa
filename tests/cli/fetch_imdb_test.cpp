// scripts/fetch-imdb against a local server with a tiny archive.
#include "mock_server.hpp"
#include "workspace.hpp"

namespace attend::testing {
namespace {

class FetchImdb : public Workspace {
 protected:
  void SetUp() override {
    Workspace::SetUp();
    if (shell("command -v curl").status != 0) GTEST_SKIP() << "curl is not installed";
    for (const char* part : {"train/neg", "train/pos", "test/neg", "test/pos"})
      write(concat("source/aclImdb/", part, "/0_1.txt"), part);
    ASSERT_EQ(
        shell("tar -czf whole.tgz -C source aclImdb && tar -czf half.tgz -C source aclImdb/test").status, 0);
  }

  Outcome fetch(const MockServer& server) const {
    return shell(
        concat("IMDB_URL=", server.url(), "/imdb.tgz '" ATTEND_SCRIPTS "/fetch-imdb' 'my data/imdb'"));
  }
};

TEST_F(FetchImdb, UnpacksTheArchiveOnce) {
  MockServer server(
      [&](const Request& request) { return reply(request, 200, "", contents(folder / "whole.tgz")); });
  for (const unsigned requests : {1, 0}) {
    const Outcome outcome = fetch(server);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "my data/imdb\n");
    EXPECT_EQ(server.take_requests().size(), requests);
  }
  EXPECT_EQ(contents(folder / "my data/imdb/test/pos/0_1.txt"), "test/pos");
  EXPECT_EQ(shell("ls -A 'my data'").out, "imdb\n");
}

TEST_F(FetchImdb, LeavesNothingAfterAFault) {
  const auto expect_fault = [&](int status, const std::string& body, const char* message) {
    const Outcome outcome =
        fetch(MockServer([&](const Request& request) { return reply(request, status, "", body); }));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(message));
    EXPECT_TRUE(std::filesystem::is_empty(folder / "my data"));
  };
  const std::string whole = contents(folder / "whole.tgz");
  expect_fault(404, "", "cannot download");
  expect_fault(200, whole.substr(0, whole.size() - 20), "cannot unpack");
  expect_fault(200, contents(folder / "half.tgz"), "does not hold aclImdb/train");
}

TEST_F(FetchImdb, KeepsOutOfAFolderThatHoldsSomethingElse) {
  write("my data/imdb/notes.txt", "mine");
  MockServer server([](const Request& request) { return reply(request, 404); });
  expect_refusal(fetch(server), "name a new folder");
  EXPECT_TRUE(server.take_requests().empty());
}

}  // namespace
}  // namespace attend::testing
