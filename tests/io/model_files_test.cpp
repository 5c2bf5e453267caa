#include "attend/io/model_files.hpp"

#include <chrono>
#include <thread>

#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {
namespace {

TEST(File, ACopyKeepsItOpen) {
  const File copy = [] {
    const File file = File::open(TempDir().write("a", "contents"));
    return File(file);
  }();
  EXPECT_EQ(copy.bytes(), "contents");
}

TEST(File, MayBeEmpty) { EXPECT_EQ(File::open(TempDir().write("a", "")).bytes(), ""); }

/// A file that was written an hour ago, so that a new write shows on a file system with a coarse clock.
std::filesystem::path old_file(const TempDir& folder, std::string_view bytes) {
  std::filesystem::path path = folder.write("a", bytes);
  last_write_time(path, last_write_time(path) - std::chrono::hours(1));
  return path;
}

TEST(File, RefusesToReadOnceItIsWrittenTo) {
  for (const std::string_view now : {"", "new", "new bytes", "new and longer"}) {
    const TempDir folder;
    const File file = File::open(old_file(folder, "old bytes"));
    EXPECT_EQ(file.part(4, 99), "bytes");
    folder.write("a", now);
    EXPECT_THAT([&] { file.part(0, 3); }, fails_with("/a has changed", "rename"));
  }
}

TEST(File, SeesACopyThatSetsTheDateBack) {
  const TempDir folder;
  const auto path = old_file(folder, std::string(20'000, 'x'));
  const auto date = last_write_time(path);
  const File file = File::open(path);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // past a tick of the file system's clock
  last_write_time(folder.write("a", std::string(20'000, 'y')), date);
  EXPECT_THAT([&] { file.part(0, 3); }, fails_with("has changed"));
}

TEST(File, IsUnmovedByNewNamesAndPermissions) {
  const TempDir folder;
  const auto path = old_file(folder, "old bytes");
  const File file = File::open(path);
  permissions(path, std::filesystem::perms::owner_read);
  EXPECT_EQ(file.part(0, 3), "old");
  rename(folder.write("b", "new bytes"), path);
  EXPECT_EQ(file.bytes(), "old bytes");
}

TEST(File, RefusesAHugeTextWithoutReadingIt) {
  const TempDir folder;
  resize_file(folder.write("a", ""), 2'000'000'000);
  EXPECT_THAT([&] { File::open(folder.path() / "a").text(); }, fails_with("2000000000 bytes", "limit"));
}

TEST(File, ErrorsNameThePathAndTheCause) {
  const TempDir folder;
  EXPECT_THAT([&] { File::open(folder.path() / "absent"); }, fails_with("absent", "No such file"));
  folder.write("inner/a", "");
  EXPECT_THAT([&] { File::open(folder.path() / "inner"); }, fails_with("inner", "directory"));
}

TEST(ModelFiles, FollowsLinksAndReportsDanglingOnes) {
  const TempDir folder;
  std::filesystem::create_symlink(folder.write("blobs/1", "{}"), folder.path() / "config.json");
  std::filesystem::create_symlink("blobs/2", folder.path() / "vocab.txt");
  const ModelFiles files(folder.path());
  EXPECT_EQ(files.open("config.json").bytes(), "{}");
  EXPECT_TRUE(files.has("vocab.txt"));
  EXPECT_THAT([&] { files.open("vocab.txt"); }, fails_with("vocab.txt is a link to blobs/2", "cp -rL"));
  EXPECT_FALSE(files.has("tokenizer.json"));
  EXPECT_THAT([&] { files.open("tokenizer.json"); }, fails_with(files.name(), "has no tokenizer.json"));
}

TEST(ModelFiles, RefusesWhatIsNotAFolder) {
  const TempDir folder;
  EXPECT_THAT([&] { ModelFiles{folder.path() / "absent"}; }, fails_with("absent", "No such file"));
  EXPECT_THAT([&] { ModelFiles{folder.write("plain", "x")}; }, fails_with("plain", "not a folder"));
  EXPECT_THROW(ModelFiles{""}, FileError);
}

TEST(ModelFiles, BorrowsMemory) {
  const std::string config = "{}";
  const ModelFiles files = ModelFiles::from_memory({{"config.json", config}});
  EXPECT_EQ(files.open("config.json").bytes().data(), config.data());
  EXPECT_FALSE(files.has("vocab.txt"));
  EXPECT_THAT([&] { files.open("vocab.txt"); }, fails_with("in memory", "has no vocab.txt"));
}

TEST(ModelFiles, NamesWhatAFailedDownloadLeft) {
  const auto opening = [](std::string_view bytes) {
    return [bytes] { ModelFiles::from_memory({{"vocab.txt", bytes}}).open("vocab.txt"); };
  };
  EXPECT_THAT(opening("version https://git-lfs.github.com/spec/v1\n"),
              fails_with("vocab.txt", "git lfs pull"));
  for (const char* page : {"<!DOCTYPE html>", "\r\n<!doctype html>", "<html lang=\"en\">", "<?xml version"})
    EXPECT_THAT(opening(page), fails_with("vocab.txt is a web page", "download")) << page;
  EXPECT_NO_THROW(opening("<s>\n<html>\n")());
}

}  // namespace
}  // namespace attend::testing
