#include "attend/train/checkpoint.hpp"

#include "io/safetensors_bytes.hpp"
#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {
namespace {

TEST(TrainingCheckpoint, NeitherSavesNorResumesWeightsThatAreNotFinite) {
  const TempDir dir;
  const auto file = dir.path() / "run";
  const Json settings = Json::object();
  Variables<> variables;
  variables.add("w", {1}, Tensor<float, 2>({1, 1}, {1.5F}), true);
  AdamW optimizer(variables);
  const auto save = [&] { save_training_checkpoint(file, settings, variables, optimizer, {0.7}); };
  const auto resume = [&] { load_training_checkpoint(file, settings, variables, optimizer, 9); };
  save();

  variables["w"].edit()(0, 0) = std::nanf("");
  EXPECT_THAT(save, fails_with("value/w", "not finite"));
  resume();
  EXPECT_EQ(variables["w"].values()(0, 0), 1.5F);

  std::string bytes(File::open(file).bytes());
  dir.write("run", bytes.replace(bytes.find(bytes_of<float>({1.5F})), 4, bytes_of<float>({std::nanf("")})));
  EXPECT_THAT(resume, fails_with("run is damaged", "value/w"));
  EXPECT_EQ(variables["w"].values()(0, 0), 1.5F);
}

/// Variables and an optimizer that fit a stored checkpoint, as they are before it is resumed.
struct RunOf {
  explicit RunOf(const std::filesystem::path& file) : settings(training_checkpoint_settings(file)) {
    const Safetensors stored(File::open(file));
    for (const auto& [name, entry] : stored.entries()) {
      if (!name.starts_with("value/")) continue;
      const Index columns = entry.shape.back();
      variables.add(name.substr(6), entry.shape, Tensor<float, 2>(entry.size / 4 / columns, columns),
                    stored.entries().contains("mean/" + name.substr(6)));
    }
    optimizer.emplace(variables);
  }
  std::vector<double> resume(const std::filesystem::path& file) {
    return load_training_checkpoint(file, settings, variables, optimizer.value(), 9999);
  }

  Json settings;
  Variables<> variables;
  std::optional<AdamW> optimizer;
};

TEST(TrainingCheckpoint, Format1OpensWholeAndIsSavedAsFormat2) {
  const auto old_file = fixture("training/format-1.checkpoint");  // as commit 1104eb8 wrote it
  RunOf run(old_file);
  const std::vector<double> losses = run.resume(old_file);
  EXPECT_EQ(run.settings.at("batch_size"), 2);
  EXPECT_EQ(losses.size(), 125);

  const TempDir dir;
  save_training_checkpoint(dir.path() / "run", run.settings, run.variables, run.optimizer.value(), losses);
  const Safetensors before(File::open(old_file)), after(File::open(dir.path() / "run"));
  EXPECT_EQ(before.metadata().at("attend_checkpoint"), "1");
  EXPECT_EQ(after.metadata().at("attend_checkpoint"), "2");
  ASSERT_EQ(after.entries().size(), before.entries().size());
  for (const auto& [name, entry] : before.entries())
    EXPECT_TRUE(after.bytes(after.entries().at(name)) == before.bytes(entry)) << name;
}

TEST(TrainingCheckpoint, RefusesAnyZeroedPageOrFlippedBitAndChangesNothing) {
  const TempDir dir;
  const Json settings = {{"seed", 1}};
  Variables<> variables;
  variables.add("w", {40'001}, Tensor<float, 2>(1, 40'001), false);
  variables.add("b", {1}, Tensor<float, 2>(1, 1), true);
  AdamW optimizer(variables);
  std::fill_n(variables["w"].edit().data(), 40'001, 1.5F);
  save_training_checkpoint(dir.path() / "run", settings, variables, optimizer, {0.7});
  const std::string sound(File::open(dir.path() / "run").bytes());
  variables["w"].edit()(0, 0) = 2;
  const auto resuming = [&](const std::string& bytes) {
    return [&, file = dir.write("run", bytes)] {
      load_training_checkpoint(file, settings, variables, optimizer, 9);
    };
  };
  for (std::size_t page = 4096; page + 4096 < sound.size(); page += 4096)
    EXPECT_THAT(resuming(std::string(sound).replace(page, 4096, 4096, '\0')), fails_with("checksum")) << page;
  for (const std::size_t place : {sound.find(bytes_of<double>({0.7})), sound.size() - 16, sound.size() - 4}) {
    std::string bytes = sound;
    bytes[place] ^= 1;
    EXPECT_THAT(resuming(bytes), fails_with("run is damaged", "checksum")) << place;
  }
  EXPECT_EQ(variables["w"].values()(0, 0), 2);
  resuming(sound)();
  EXPECT_EQ(variables["w"].values()(0, 0), 1.5F);
}

TEST(Checksum, KeepsTheValuesThatSavedFilesHold) {
  Checksum checksum;
  checksum.add(std::string(64, 'a'));
  checksum.add("attend");
  EXPECT_EQ(checksum.value(), 18116683932226757836U);
}

}  // namespace
}  // namespace attend::testing
