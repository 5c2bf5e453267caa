#include <barrier>
#include <limits>
#include <thread>

#include "backend/tested_run.hpp"
#include "support/real_model.hpp"

namespace attend::testing {
namespace {

TEST(ClassifierTrainer, TenStepsTrackPyTorch) {
  for (const char* name : {"distilbert", "bert", "roberta", "distilbert-linear-head", "bert-linear-head"}) {
    const TestedRun run(name);
    EXPECT_THAT(run.finish().losses(), losses_near(run.losses, 1e-4)) << name;
  }
}

TEST(ClassifierTrainer, TenStepsOfThePublishedModelTrackPyTorch) {
  const auto folder = real_model("distilbert/distilbert-base-uncased-finetuned-sst-2-english");
  if (!folder) GTEST_SKIP() << "the checkpoint is not under $ATTEND_MODELS";
  if (on_gpu && emulated) GTEST_SKIP() << "it is too large for the emulator";
  TestedRun run("published");
  run.base = *folder;
  EXPECT_THAT(run.finish().losses(), losses_near(run.losses, 2e-3));
}

TEST(ClassifierTrainer, TheSeedDecidesTheBitsAndTheThreadsDoNot) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    auto run = TestedRun::random("bert");
    run.options.batch_size = 10;
    run.options.max_steps = sized(10, 1);
    run.options.load = tested_options(precision, 1);
    const auto expected = saved_weights(run.finish());
    for (const int threads : {2, 5}) {
      run.options.load.threads = threads;
      EXPECT_TRUE(saved_weights(run.finish()) == expected)
          << static_cast<int>(precision) << " on " << threads;
    }
    run.options.seed = 1;
    EXPECT_FALSE(saved_weights(run.finish()) == expected);
  }
}

TEST(ClassifierTrainer, SplittingABatchChangesNothing) {
  for (const char* name : {"distilbert", "bert-linear-head"}) {
    auto run = TestedRun::random(name);
    run.options.max_steps = sized(10, 2);
    const std::vector<double> whole = run.finish().losses();
    for (const Index tokens : {1, 30}) {
      run.options.tokens_per_pass = tokens;
      EXPECT_THAT(run.finish().losses(), losses_near(whole, 1e-4)) << name << " in parts of " << tokens;
    }
    run.options.dropout = 0;
    EXPECT_THAT(run.finish().losses(), ::testing::Not(losses_near(whole, 1e-2))) << "dropout was on";
  }
}

TEST(ClassifierTrainer, TwoRanksMatchOne) {
  auto run = TestedRun::random("distilbert");
  run.options.batch_size = 3;  // leaves a batch of one, so that a rank has no share
  run.options.max_steps = sized(10, 4);
  std::array<std::span<float>, 2> values;
  std::barrier meeting(2, [&]() noexcept {
    for (std::size_t i = 0; i < values[0].size(); ++i) values[0][i] = values[1][i] += values[0][i];
  });
  const auto rank = [&](int index) {
    TestedRun mine = run;
    mine.options.load.threads = 1;
    mine.options.rank = index;
    mine.options.ranks = 2;
    mine.options.sum_across_ranks = [&, index](std::span<float> part) {
      values[index] = part;
      meeting.arrive_and_wait();
    };
    return mine.finish();
  };
  std::map<std::string, std::string> second;
  std::thread other([&] { second = saved_weights(rank(1)); });
  const ClassifierTrainer first = rank(0);
  other.join();
  EXPECT_TRUE(saved_weights(first) == second);
  EXPECT_THAT(first.losses(), losses_near(run.finish().losses(), 1e-4));
}

TEST(ClassifierTrainer, ReportsEachStepAndPauses) {
  const auto run = TestedRun::random("distilbert");
  ClassifierTrainer trainer = run.start();
  std::vector<TrainStep> steps;
  const auto record = [&](const TrainStep& step) {
    steps.push_back(step);
    trainer.classify(std::span(run.data.texts).first(sized(10, 1)));
    return step.step != 4 && step.step != 10;
  };
  EXPECT_FALSE(trainer.run(record));
  EXPECT_EQ(steps.size(), 4U);
  EXPECT_TRUE(trainer.run(record));
  EXPECT_TRUE(trainer.run(record));
  ASSERT_EQ(steps.size(), 10U);
  EXPECT_EQ(trainer.losses(), run.finish().losses());

  for (Index i = 9, left = 0; i >= 0; left += steps[i--].tokens) {
    EXPECT_EQ(steps[i].step, i + 1);
    EXPECT_EQ(steps[i].total_steps, 10);
    EXPECT_EQ(steps[i].epoch, i / 3 + 1);
    EXPECT_EQ(steps[i].ends_epoch, i % 3 == 2 || i == 9);
    EXPECT_EQ(steps[i].loss, trainer.losses()[i]);
    EXPECT_EQ(steps[i].tokens_left, left);
    EXPECT_DOUBLE_EQ(steps[i].learning_rate, 1e-4 * static_cast<double>(10 - i));
    EXPECT_GT(steps[i].gradient_norm, 0);
  }
  Index tokens = 0;
  for (const Config cases(File::open(run.base / "expected.json"));
       const Json& text : cases.json().at("cases"))
    tokens += std::ssize(text.at("ids"));
  for (const Index i : {0, 3, 6})
    EXPECT_EQ(steps[i].tokens + steps[i + 1].tokens + steps[i + 2].tokens, tokens);
  EXPECT_NE(steps[0].tokens, steps[3].tokens) << "each epoch has its own order";
}

TEST(ClassifierTrainer, AResumedRunEqualsAnUnbrokenOne) {
  const TempDir dir;
  const auto file = dir.path() / "checkpoint";
  for (const Index stop : {0, 3, 4, 10}) {
    if (stop > sized(10, 4)) break;
    auto run = TestedRun::random(stop == 3 ? "bert-linear-head" : "distilbert");
    run.options.max_steps = sized(10, stop + 2);
    if (stop == 4) run.options.load.precision = Precision::bf16;
    ClassifierTrainer unbroken = run.start();
    unbroken.save_checkpoint(file);
    unbroken.run([&](const TrainStep& step) {
      if (step.step == stop) unbroken.save_checkpoint(file);
      return true;
    });
    ClassifierTrainer resumed = run.start();
    resumed.run([](const TrainStep&) { return false; });  // what it did before is forgotten
    resumed.resume(file);
    EXPECT_EQ(std::ssize(resumed.losses()), stop);
    EXPECT_TRUE(resumed.run());
    EXPECT_EQ(resumed.losses(), unbroken.losses());
    EXPECT_TRUE(saved_weights(resumed) == saved_weights(unbroken)) << "from step " << stop;
  }
}

TEST(ClassifierTrainer, ARunAtAConstantRateCanBeMadeLonger) {
  const TempDir dir;
  TestedRun run("distilbert-linear-head");
  const std::vector<double> unbroken = run.finish().losses();
  run.options.max_steps = 5;
  run.finish().save_checkpoint(dir.path() / "checkpoint");
  run.options.max_steps = 4;
  EXPECT_THAT([&] { run.start().resume(dir.path() / "checkpoint"); }, fails_with("step 5", "only 4"));
  run.options.max_steps = 10;
  ClassifierTrainer longer = run.start();
  longer.resume(dir.path() / "checkpoint");
  longer.run();
  EXPECT_EQ(longer.losses(), unbroken);
}

TEST(ClassifierTrainer, ANonFiniteLossChangesNothing) {
  TestedRun run("distilbert");
  bool spoil = false;
  run.options.sum_across_ranks = [&](std::span<float> values) {
    if (std::exchange(spoil, false)) values[0] = std::numeric_limits<float>::quiet_NaN();
  };
  ClassifierTrainer trainer = run.start();
  trainer.run([](const TrainStep& step) { return step.step < 2; });
  const auto before = saved_weights(trainer);
  spoil = true;
  EXPECT_THAT([&] { trainer.run(); }, fails_with("loss is not finite at step 3"));
  EXPECT_TRUE(saved_weights(trainer) == before);
  trainer.run();
  EXPECT_EQ(trainer.losses(), run.finish().losses());

  run.options.learning_rate = 1e30;
  EXPECT_THAT([&] { run.finish(); }, fails_with("not finite"));
}

}  // namespace
}  // namespace attend::testing
