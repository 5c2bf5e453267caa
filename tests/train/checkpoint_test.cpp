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

}  // namespace
}  // namespace attend::testing
