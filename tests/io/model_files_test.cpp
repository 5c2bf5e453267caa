#include "attend/io/model_files.hpp"

#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {
namespace {

TEST(File, ACopyKeepsTheMappingAlive) {
  const File copy = [] {
    const File file = File::open(TempDir().write("a", "contents"));
    return File(file);
  }();
  EXPECT_EQ(copy.bytes(), "contents");
}

TEST(File, MayBeEmpty) { EXPECT_EQ(File::open(TempDir().write("a", "")).bytes(), ""); }

TEST(File, ReleasedBytesStayReadable) {
  const std::string contents(20'000, 'x');
  for (const File& file : {File::open(TempDir().write("a", contents)), File::borrow("a", contents)}) {
    file.release(file.bytes().substr(5'001, 9'000));
    EXPECT_EQ(file.bytes(), std::string(20'000, 'x'));
  }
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
