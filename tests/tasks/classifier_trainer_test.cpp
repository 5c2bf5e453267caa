// What the trainer refuses, and int16, which only the CPU has. Its other runs are tested in tests/backend.
#include "attend/cpu/build_info.hpp"
#include "tasks/training_run.hpp"

namespace attend::testing {
namespace {

TEST(ClassifierTrainer, RefusesAPrecisionThatCannotTrain) {
  for (const Precision precision : {Precision::fp16, Precision::int8}) {
    auto run = TrainingRun::random("bert");
    run.options.load.precision = precision;
    EXPECT_THAT([&] { run.start(); }, fails_with("fp32, bf16 or int16"));
  }
}

TEST(ClassifierTrainer, TenInt16StepsTrackPyTorchInFp32) {
  for (const char* name : {"distilbert", "bert", "roberta", "distilbert-linear-head", "bert-linear-head"}) {
    TrainingRun run(name);
    run.options.load.precision = Precision::int16;
    EXPECT_THAT(run.finish().losses(), ::testing::Pointwise(::testing::DoubleNear(0.02), run.losses)) << name;
  }
}

TEST(ClassifierTrainer, Int16ResumesToTheSameBitsOnAnyThreads) {
  const TempDir dir;
  const auto file = dir.path() / "checkpoint";
  auto run = TrainingRun::random("bert");
  run.options.load = {.precision = Precision::int16, .threads = 1};
  ClassifierTrainer unbroken = run.start();
  unbroken.run([](const TrainStep& step) { return step.step < 4; });
  unbroken.save_checkpoint(file);
  EXPECT_TRUE(unbroken.run());
  for (const int threads : {1, 2, 5}) {
    run.options.load.threads = threads;
    ClassifierTrainer resumed = run.start();
    resumed.resume(file);
    EXPECT_TRUE(resumed.run());
    EXPECT_TRUE(saved_weights(resumed) == saved_weights(unbroken)) << threads;
  }
  // Without an instruction of its own, int16 is computed in fp32.
  run.options.load = {.device = Device::cpu};
  EXPECT_EQ(run.finish().losses() != unbroken.losses(), build_info().fast_int16);
}

TEST(ClassifierTrainer, ResumeRefusesAnotherRun) {
  const TempDir dir;
  const auto file = dir.path() / "checkpoint";
  const TrainingRun run("distilbert");
  run.start().save_checkpoint(file);
  const auto expect_refused = [&](const char* cause, const std::function<void(TrainingRun&)>& change) {
    TrainingRun other = run;
    change(other);
    EXPECT_THAT([&] { other.start().resume(file); }, fails_with(file.string(), cause));
  };
  expect_refused("texts was", [](TrainingRun& r) { r.data.texts[3] = "bad"; });
  expect_refused("labels was", [](TrainingRun& r) { r.data.labels[3] = 0; });
  expect_refused("model was", [](TrainingRun& r) { r.base = fixture("models/bert"); });
  expect_refused("batch_size was 4 and is now 2", [](TrainingRun& r) { r.options.batch_size = 2; });
  expect_refused("max_steps was", [](TrainingRun& r) { r.options.max_steps = 9; });
  expect_refused("precision was", [](TrainingRun& r) { r.options.load.precision = Precision::bf16; });
  EXPECT_THAT([&] { run.start().resume(run.base / "model.safetensors"); },
              fails_with("not a training checkpoint"));

  std::string bytes(File::open(file).bytes());
  EXPECT_THAT([&] { run.start().resume(dir.write("cut", bytes.substr(0, bytes.size() - 4))); },
              fails_with("cut short"));
  const std::string key = R"("attend_checkpoint":")";
  bytes[bytes.find(key) + key.size()] = '7';
  EXPECT_THAT([&] { run.start().resume(dir.write("newer", bytes)); }, fails_with("format version 7"));
}

TEST(ClassifierTrainer, ResumesFormat1WithTheHeadThatItKept) {
  // Version 0.1.0 kept the base's head for these labels, wrote the checkpoint after step 2, and had these
  // losses.
  const auto file = fixture("training/format-1/merged.checkpoint");
  const TrainingSet data{
      {"awful film", "the plot is fine", "a great cast", "so dull", "not bad", "good music"},
      {0, 0, 1, 0, 1, 1},
      {"1.1", "2.5"}};
  EXPECT_EQ(ClassifierTrainer::checkpoint_labels(file), data.label_names);
  ClassifierTrainer trainer(fixture("models/distilbert"), data,
                            {.epochs = 2,
                             .batch_size = 2,
                             .learning_rate = 0.01,
                             .schedule = Schedule::constant,
                             .freeze_encoder = true});
  trainer.resume(file);
  EXPECT_TRUE(trainer.run());
  EXPECT_THAT(trainer.losses(), ::testing::Pointwise(::testing::DoubleNear(2e-3),
                                                     {0.03338, 0.02954, 0.03263, 1.20632, 0.07327, 0.25628}));
}

TEST(ClassifierTrainer, RefusesBadDataAndOptions) {
  const auto expect_refused = [](const char* cause, void (*change)(TrainingSet&, TrainOptions&)) {
    TrainingRun run("distilbert");
    change(run.data, run.options);
    EXPECT_THAT([&] { run.start(); }, fails_with(cause));
  };
  expect_refused("no texts", [](auto& data, auto&) { data = {}; });
  expect_refused("9 labels for 10 texts", [](auto& data, auto&) { data.labels.pop_back(); });
  expect_refused("text 4 has the label 2", [](auto& data, auto&) { data.labels[4] = 2; });
  expect_refused("text 0 has the label -1", [](auto& data, auto&) { data.labels[0] = -1; });
  expect_refused("two classes", [](auto& data, auto&) { data.labels.assign(10, 1); });
  expect_refused("\"a\" twice", [](auto& data, auto&) { data.label_names = {"a", "a"}; });
  expect_refused("UTF-8", [](auto& data, auto&) { data.label_names[1] = "\xff"; });
  expect_refused("epochs is 0", [](auto&, auto& options) { options.epochs = 0; });
  expect_refused("batch_size is 0", [](auto&, auto& options) { options.batch_size = 0; });
  expect_refused("learning_rate is -1", [](auto&, auto& options) { options.learning_rate = -1; });
  expect_refused("max_steps is -1", [](auto&, auto& options) { options.max_steps = -1; });
  expect_refused("dropout is 1", [](auto&, auto& options) { options.dropout = 1; });
  expect_refused("tokens_per_pass", [](auto&, auto& options) { options.tokens_per_pass = -1; });
  expect_refused("sum_across_ranks", [](auto&, auto& options) { options.ranks = 2; });
  expect_refused("rank is 1", [](auto&, auto& options) { options.rank = 1; });
  expect_refused("AdamW", [](auto&, auto& options) { options.optimizer.clip = -1; });
  expect_refused("at most 12 labels", [](auto& data, auto& options) {
    options.head = Head::linear;
    for (int i = 0; i < 11; ++i) data.label_names.push_back(concat(i));
  });
}

}  // namespace
}  // namespace attend::testing
