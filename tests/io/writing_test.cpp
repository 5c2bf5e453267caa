#include <sys/resource.h>

#include <csignal>
#include <limits>

#include "attend/io.hpp"
#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {
namespace {

using Listing = std::map<std::string, std::string>;

/// Every file below the folder with its contents, and every folder with "/".
Listing listing(const std::filesystem::path& folder) {
  Listing found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    found[entry.path().lexically_relative(folder)] =
        entry.is_directory() ? "/" : std::string(File::open(entry.path()).bytes());
  }
  return found;
}

/// While it lives, writing past a file's first 64 bytes fails as it does on a full disk.
class FullDisk {
 public:
  FullDisk() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{64, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

const std::map<std::string, Pieces> new_model{{"config.json", {"new"}},
                                              {"model.safetensors", {"wei", "ghts"}}};

TEST(SafetensorsWriter, WritesWhatTheReaderAccepts) {
  const std::vector<float> floats{1, 2, 3, 4, 5, 6};
  const double scalar = 0.1;
  SafetensorsWriter writer;
  writer.add("z", {}, &scalar);
  writer.add("a", {2, 3}, floats.data());
  writer.add("empty", {0}, floats.data());
  EXPECT_THAT([&] { writer.add("a", {1}, floats.data()); }, fails_with("a twice"));
  EXPECT_EQ(writer.pieces().front().size() % 8, 0U);

  const std::string bytes = joined(writer.pieces());
  const File file = File::borrow("written", bytes);
  EXPECT_EQ(Safetensors(file).metadata(), (Listing{{"format", "pt"}}));
  const auto read = Checkpoint(file).parameter("a", {2, 3}).tensor();
  EXPECT_EQ(std::vector(read.begin(), read.end()), floats);
  EXPECT_EQ(Checkpoint(file).parameter<double>("z", {}).tensor()(0, 0), scalar);
}

TEST(SafetensorsWriter, RefusesValuesThatAreNotFinite) {
  using Limits = std::numeric_limits<float>;
  for (const float bad : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
    std::vector<float> values(37, Limits::max());
    EXPECT_NO_THROW(SafetensorsWriter().add("w", {37}, values.data()));
    values.back() = bad;
    EXPECT_THAT([&] { SafetensorsWriter().add("w", {37}, values.data()); },
                fails_with("tensor w", "not finite"));
  }
}

TEST(ReplaceFile, LeavesAReaderOfTheOldFileAlone) {
  const TempDir dir;
  const File old = File::open(dir.write("file", "old"));
  replace_file(dir.path() / "file", {"n", "ew"});
  EXPECT_EQ(old.bytes(), "old");
  EXPECT_EQ(listing(dir.path()), (Listing{{"file", "new"}}));
  EXPECT_THAT([&] { replace_file(dir.path() / "no/file", {"x"}); }, fails_with("no/file", "No such file"));
}

TEST(PendingFile, ReplacesTheOldFileOnlyWhenCommittedAndTakesItsPermissions) {
  const TempDir dir;
  const auto path = dir.write("out", "old");
  const auto owner_only = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  permissions(path, owner_only);
  PendingFile(path).write("dropped");
  EXPECT_EQ(listing(dir.path()), (Listing{{"out", "old"}}));

  PendingFile file(path);
  file.write("n?");
  file.truncate(1);
  file.write("ew");
  EXPECT_EQ(file.size(), 3);
  EXPECT_EQ(listing(dir.path()), (Listing{{"out", "old"}, {file.temporary().filename(), "new"}}));
  file.commit();
  EXPECT_EQ(listing(dir.path()), (Listing{{"out", "new"}}));
  EXPECT_EQ(status(path).permissions(), owner_only);
}

TEST(PendingFile, StaysIfKeptAndNeverWritesThroughALink) {
  const TempDir dir;
  const auto other = dir.write("other", "precious");
  create_symlink(other, dir.path() / "soft");
  create_hard_link(other, dir.path() / "hard");
  for (const char* temporary : {"soft", "hard"}) {
    PendingFile file(dir.path() / "out", dir.path() / temporary);
    file.write("rows");
    file.keep();
  }
  EXPECT_EQ(listing(dir.path()), (Listing{{"other", "precious"}, {"soft", "rows"}, {"hard", "rows"}}));
}

TEST(Writing, AFullDiskKeepsWhatWasThere) {
  const TempDir dir;
  dir.write("checkpoint", "good");
  ModelWriter(dir.path() / "model", false).write(new_model);
  const Listing before = listing(dir.path());
  const std::string large(100, 'x');
  const auto on_full_disk = [](auto action) { return [action] { FullDisk(), action(); }; };
  EXPECT_THAT(on_full_disk([&] { replace_file(dir.path() / "checkpoint", {large}); }),
              fails_with("cannot write"));
  for (const char* folder : {"model", "other"}) {
    EXPECT_THAT(
        on_full_disk([&] { ModelWriter(dir.path() / folder, true).write({{"config.json", {large}}}); }),
        fails_with("cannot write"));
  }
  EXPECT_EQ(listing(dir.path()), before);
}

TEST(ModelWriter, MakesFoldersOnlyWhenItWrites) {
  const TempDir dir;
  const ModelWriter writer(dir.path() / "a/b/", false);
  EXPECT_EQ(listing(dir.path()), Listing{});
  writer.write(new_model);
  EXPECT_EQ(
      listing(dir.path()),
      (Listing{{"a", "/"}, {"a/b", "/"}, {"a/b/config.json", "new"}, {"a/b/model.safetensors", "weights"}}));
}

TEST(ModelWriter, ReplacesOnlyTheModelAndOnlyOnRequest) {
  const auto working_directory = std::filesystem::current_path();
  for (const std::string way : {"m", "link", "."}) {
    const TempDir dir;
    for (const char* name :
         {"config.json", "model-00001-of-00001.safetensors", "tokenizer.json", "notes/mine.txt"})
      dir.write(concat("m/", name), "old");
    std::filesystem::create_directory_symlink("m", dir.path() / "link");
    std::filesystem::current_path(way == "." ? dir.path() / "m" : dir.path());
    EXPECT_THAT([&] { ModelWriter(way, false); }, fails_with("already holds a model"));
    ModelWriter(way, true).write(new_model);
    EXPECT_TRUE(std::filesystem::exists(way + "/config.json"));
    std::filesystem::current_path(working_directory);
    EXPECT_EQ(listing(dir.path()), (Listing{{"link", "/"},
                                            {"m", "/"},
                                            {"m/config.json", "new"},
                                            {"m/model.safetensors", "weights"},
                                            {"m/notes", "/"},
                                            {"m/notes/mine.txt", "old"}}));
  }
}

TEST(ModelWriter, WritesBesideOtherFiles) {
  const TempDir dir;
  dir.write("loss.svg", "curve");
  ModelWriter(dir.path(), false).write(new_model);
  EXPECT_EQ(listing(dir.path()),
            (Listing{{"config.json", "new"}, {"loss.svg", "curve"}, {"model.safetensors", "weights"}}));
}

TEST(ModelWriter, RefusesALinkThatLeadsNowhere) {
  const TempDir dir;
  std::filesystem::create_directory_symlink("gone", dir.path() / "link");
  EXPECT_THAT([&] { ModelWriter(dir.path() / "link", false); }, fails_with("link", "No such file"));
}

TEST(ModelWriter, CanOverwriteWhatItLeftHalfWritten) {
  const TempDir dir;
  auto files = new_model;
  for (const char* name : tokenizer_file_names) files[name] = {"words"};
  files["notes"] = {"text"};
  std::filesystem::create_directory(dir.path() / "notes");  // stops the files partway
  EXPECT_THROW(ModelWriter(dir.path(), false).write(files), FileError);
  EXPECT_TRUE(exists(dir.path() / "model.safetensors"));
  EXPECT_FALSE(exists(dir.path() / "config.json"));
  ModelWriter(dir.path(), true).write(new_model);
  EXPECT_TRUE(exists(dir.path() / "config.json"));
}

TEST(ModelWriter, ClearsWhatAKilledSaveLeft) {
  const TempDir dir;
  const auto killed_while_writing = [&] {
    const rlimit small{64, 64}, no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &small);
    ModelWriter(dir.path() / "m", true).write({{"model.safetensors", {std::string(100, 'x')}}});
  };
  for (const std::size_t before : {0, 3}) {  // a new folder, and then one with a model
    EXPECT_EXIT(killed_while_writing(), ::testing::KilledBySignal(SIGXFSZ), "");
    EXPECT_EQ(listing(dir.path()).size(), before + 2);
    ModelWriter(dir.path() / "m", true).write(new_model);
    EXPECT_EQ(listing(dir.path()),
              (Listing{{"m", "/"}, {"m/config.json", "new"}, {"m/model.safetensors", "weights"}}));
  }
}

TEST(ModelWriter, ReturnsOtherFilesThatAKilledSaveLeftInTheEarlierFolder) {
  const TempDir dir;
  for (const char* name : {"m/config.json", "m/model.safetensors", "m.partial-7-0/config.json",
                           "m.partial-7-0/notes", "m.partial-mine/config.json", "n.partial-7-0/config.json"})
    dir.write(name, "old");
  ModelWriter(dir.path() / "m", true).write(new_model);
  EXPECT_EQ(listing(dir.path() / "m"),
            (Listing{{"config.json", "new"}, {"model.safetensors", "weights"}, {"notes", "old"}}));
  EXPECT_FALSE(exists(dir.path() / "m.partial-7-0"));
  EXPECT_TRUE(exists(dir.path() / "m.partial-mine/config.json"));
  EXPECT_TRUE(exists(dir.path() / "n.partial-7-0/config.json"));
}

TEST(ModelWriter, RefusesWhatIsNotAModel) {
  const TempDir dir;
  const auto file = dir.write("config.json", "mine");
  EXPECT_THAT([&] { ModelWriter(dir.path(), true); }, fails_with("config.json", "not part of a model"));
  EXPECT_THAT([&] { ModelWriter(file, true); }, fails_with(file.string(), "Not a directory"));
  EXPECT_THAT([&] { ModelWriter(file / "below", true); }, fails_with("Not a directory"));
  EXPECT_THAT([] { ModelWriter("", true); }, fails_with("empty path"));
  EXPECT_EQ(listing(dir.path()), (Listing{{"config.json", "mine"}}));
  dir.write("adapter_config.json", "{}");
  EXPECT_THAT([&] { ModelWriter(dir.path(), true); }, fails_with("adapter_config.json"));
}

}  // namespace
}  // namespace attend::testing
