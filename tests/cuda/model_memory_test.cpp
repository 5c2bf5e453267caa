// Models give a GPU's memory back, and stay usable when it runs out.
#include "backend/tested_run.hpp"
#include "cuda/machine.hpp"
#include "tasks/classifier_cases.hpp"

namespace attend::testing {
namespace {

TEST(GpuMemory, NoneIsLeftOnceAModelIsGone) {
  const auto before = machine::allocated_bytes();
  if (!before) GTEST_SKIP() << "only the emulator counts it";
  {
    TestedRun run("distilbert");
    run.options.max_steps = 2;
    const ClassifierTrainer trainer = run.finish();
    for (int round = 0; round < 3; ++round) trainer.classify(std::vector<std::string>{"good"});
    EXPECT_GT(machine::allocated_bytes(), before);
  }
  EXPECT_EQ(machine::allocated_bytes(), before);
}

/// Calls `work` with no memory to spare, and then with more and more until it succeeds.
void expect_to_run_out_and_recover(const std::function<void()>& work) {
  int failures = 0;
  for (Index bytes = 0;; bytes = 2 * bytes + sized(32 << 20, 4096), ++failures) {
    ASSERT_LT(failures, 24);
    const auto taken = machine::leave_free(bytes);
    try {
      work();
      break;
    } catch (const DeviceError& error) {
      if (bytes > 0) continue;  // with some room, it may be cuBLASLt that fails
      EXPECT_THAT(error.what(), ::testing::HasSubstr("memory"));
    }
  }
  EXPECT_GT(failures, 0);
}

/// A pool grows by megabytes at once, so a tiny model runs out only if the rest of its pool is taken too.
struct FullPool {
  cuda::Stream stream = cuda::Stream::create();
  std::vector<cuda::Memory> blocks;

  void fill() {
    const auto taken = machine::leave_free(0);
    try {
      while (true) blocks.push_back(stream.allocate(1 << 16));
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): it is full
    }
  }
};

TEST(GpuMemory, AClassifierThatRunsOutStaysUsable) {
  FullPool pool;
  const auto classifier =
      TextClassifier::load(fixture("models/bert"), {.device = Device::cuda, .stream = pool.stream});
  const std::vector<std::string> texts(sized(100, 3),
                                       "good slow bad good slow bad good slow bad good slow bad");
  const auto expected =
      all_logits(TextClassifier::load(fixture("models/bert"), tested_options()).classify(texts));
  classifier.classify("good");
  for (int call = 0; call < 2; ++call) {  // the second makes a graph
    pool.fill();
    expect_to_run_out_and_recover([&] { EXPECT_EQ(all_logits(classifier.classify(texts)), expected); });
  }
  EXPECT_EQ(all_logits(classifier.classify(texts)), expected);
}

TEST(GpuMemory, ATrainerThatRunsOutStaysUsable) {
  auto run = TestedRun::random("distilbert");
  run.options.max_steps = 3;
  // On a GPU, a step must need more than the gaps in a full pool, and than the packed weights that it frees.
  const TrainingSet few = run.data;
  for (Index copy = 1; copy < sized(400, 1); ++copy) {
    run.data.texts.insert(run.data.texts.end(), few.texts.begin(), few.texts.end());
    run.data.labels.insert(run.data.labels.end(), few.labels.begin(), few.labels.end());
  }
  run.options.batch_size *= sized(400, 1);
  const ClassifierTrainer expected = run.finish();
  FullPool pool;
  run.options.load.stream = pool.stream;
  ClassifierTrainer trainer = run.start();
  for (int step = 0; step < 2; ++step) {  // the first also moves the variables in
    pool.fill();
    expect_to_run_out_and_recover([&] { trainer.run([](const TrainStep&) { return false; }); });
  }
  EXPECT_TRUE(trainer.run());
  EXPECT_EQ(trainer.losses(), expected.losses());
  EXPECT_TRUE(saved_weights(trainer) == saved_weights(expected));
}

}  // namespace
}  // namespace attend::testing
