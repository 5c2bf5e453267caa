// Whole models on a GPU: beside the CPU, and as graphs.
#include "attend/nn/decoder.hpp"
#include "backend/tested_run.hpp"
#include "cuda/machine.hpp"
#include "tasks/classifier_cases.hpp"

namespace attend::testing {
namespace {

TEST(GpuModel, LogitsMatchTheCpus) {
  for (const std::string name : {"distilbert", "bert"}) {
    const Json cases = cases_of(name);
    const auto logits = [&](const LoadOptions& options) {
      return all_logits(TextClassifier::load(fixture("models/" + name), options).classify(texts_of(cases)));
    };
    const std::vector<float> expected = logits({.device = Device::cpu});
    for (const auto& [precision, tolerance] :
         {std::pair(Precision::fp32, 3e-5F), {Precision::fp16, 0.04F}, {Precision::bf16, 0.25F}})
      EXPECT_THAT(logits(tested_options(precision)), Pointwise(FloatNear(tolerance), expected)) << name;
  }
}

TEST(GpuModel, GradientsAndTenStepsWithDropoutMatchTheCpus) {
  struct Record {
    std::vector<double> losses;
    std::vector<std::vector<float>> first_gradients;
  };
  for (const char* name : {"distilbert", "bert-linear-head"}) {
    const auto train = [&](const LoadOptions& load) {
      Record record;
      auto run = TrainingRun::random(name);
      run.options.load = load;
      record.losses = run.finish().losses();
      run.options.max_steps = 1;
      run.options.sum_across_ranks = [&](std::span<float> values) {
        record.first_gradients.emplace_back(values.begin(), values.end());
      };
      run.finish();
      return record;
    };
    const Record expected = train({.device = Device::cpu});
    for (const auto& [precision, tolerance] : {std::pair(Precision::fp32, 1e-4F), {Precision::bf16, 0.15F}}) {
      SCOPED_TRACE(concat(name, " within ", tolerance));
      const Record actual = train(tested_options(precision));
      EXPECT_THAT(actual.losses, losses_near(expected.losses, tolerance));
      ASSERT_EQ(actual.first_gradients.size(), expected.first_gradients.size());
      for (std::size_t i = 0; i < expected.first_gradients.size(); ++i) {
        float largest = 0.02F;  // for the key bias, whose gradient is zero but for rounding
        for (const float value : expected.first_gradients[i]) largest = std::max(largest, std::abs(value));
        EXPECT_THAT(actual.first_gradients[i],
                    Pointwise(FloatNear(tolerance * largest), expected.first_gradients[i]));
      }
    }
  }
}

TEST(GpuModel, ACheckpointResumesOnTheOtherDevice) {
  auto run = TrainingRun::random("distilbert");
  run.options.max_steps = 4;
  run.options.load = {.device = Device::cpu};
  const std::vector<double> expected = run.finish().losses();
  for (const bool from_gpu : {false, true}) {
    const auto on = [&](bool gpu) {
      run.options.load = gpu ? tested_options() : LoadOptions{.device = Device::cpu};
      return run.start();
    };
    const TempDir dir;
    ClassifierTrainer first = on(from_gpu), second = on(!from_gpu);
    first.run([](const TrainStep& step) { return step.step < 2; });
    first.save_checkpoint(dir.path() / "checkpoint");
    second.resume(dir.path() / "checkpoint");
    EXPECT_TRUE(second.run());
    EXPECT_THAT(second.losses(), losses_near(expected, 1e-4));
  }
}

TEST(GpuModel, AGraphGivesTheEagerLogitsOfEveryBatchOfAboutItsSize) {
  Numbers numbers(41);
  const auto text = [&](Index words) {
    std::string result;
    while (words-- > 0) result += std::array{"good ", "slow ", "bad "}[numbers.between(0, 2)];
    return result;
  };
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const auto load = [&] { return TextClassifier::load(fixture("models/bert"), tested_options(precision)); };
    const TextClassifier classifier = load();
    const auto before = machine::graph_launches();
    const Index rounds = sized(20, 4);
    for (Index round = 0; round < rounds; ++round) {
      const Index first = numbers.between(0, 28), second = numbers.between(10, 20);
      const std::vector<std::string> three{text(first), text(second), text(48 + round % 4 - first - second)},
          one{text(9 + round % 4)};
      // A model's first batch of a size is eager.
      EXPECT_EQ(all_logits(classifier.classify(three)), all_logits(load().classify(three)));
      EXPECT_EQ(all_logits(classifier.classify(one)), all_logits(load().classify(one)));
    }
    if (before) {
      EXPECT_EQ(*machine::graph_launches() - *before, 2 * (rounds - 1));
    }
  }
}

TEST(GpuModel, BatchesThatAreQueuedTogetherKeepTheirOrder) {
  const auto run = [](const LoadOptions& options) {
    StoredEncoder stored{ModelFiles(fixture("models/bert"))};
    const HeadParameters head = stored.head();
    const auto model = EncoderModel::of_logits(std::move(stored), head, options);
    const std::vector<TokenId> ids{5, 9, 11, 7, 20, 13, 6, 8};
    std::vector<float> logits;
    model.run(
        Cuda<>::limits.sequences + 3,
        [&](Index i) { return TokenSequence{std::span(ids).subspan(i % 7, 1 + i % 2)}; },
        [&](Index, EncoderModel::Rows rows) { logits.push_back(rows(0, 0)); });
    return logits;
  };
  EXPECT_THAT(run(tested_options()), Pointwise(FloatNear(3e-5F), run({.device = Device::cpu})));
}

TEST(GpuModel, NoBatchIsAwaitedUntilAllAreQueued) {
  if (!machine::waits()) GTEST_SKIP() << "only the emulator counts them";
  const Cuda<> backend(cuda::Stream::create());
  const auto table = backend.pack_table(Parameter<>::of(Tensor<float, 2>({3, 1}, {10, 20, 30})));
  const Index before = *machine::waits();
  const auto serve = backend.serve_all([&](const TokenBatch& batch) {
    EXPECT_EQ(machine::waits(), before);
    return backend.embed(batch.ids, table);
  });
  const auto outputs = serve(std::vector<TokenBatch>{{.ids = {2}}, {.ids = {0}}, {.ids = {1}}});
  EXPECT_THAT((std::array{outputs[0](0, 0), outputs[1](0, 0), outputs[2](0, 0)}),
              ::testing::ElementsAre(30, 10, 20));
}

TEST(GpuModel, ADecoderUploadsItsRopeTablesOnceForAllLayersAndCalls) {
  if (!machine::uploaded_bytes()) GTEST_SKIP() << "only the emulator counts them";
  const ModelFiles files(fixture("models/llama"));
  const DecoderConfig config(
      Config(Json::parse(File::open(fixture("models/llama/config.json")).bytes()), "config.json"));
  ASSERT_GT(config.layers, 1);
  const Decoder decoder(config, files, Cuda<>(cuda::Stream::create()));
  const auto bytes_to_read = [&](Index tokens) {
    const Index before = *machine::uploaded_bytes();
    Tensor<float, 1> logits(config.vocabulary);
    auto cache = decoder.make_cache();
    decoder.forward_into(logits, std::vector<TokenId>(tokens, 7), cache);
    return *machine::uploaded_bytes() - before;
  };
  constexpr Index tables = 32 * 10 * 4;  // positions, the head's size, and a float's bytes
  EXPECT_EQ(bytes_to_read(32) / tables, 1);
  EXPECT_LT(bytes_to_read(31), tables / 2);
}

TEST(GpuModel, RunsOnTheCallersStreamAndOutlivesItsWrapper) {
  const cuda::Stream owner = cuda::Stream::create();
  const auto classifier = TextClassifier::load(
      fixture("models/bert"), {.device = Device::cuda, .stream = cuda::Stream(owner.handle())});
  for (int round = 0; round < 3; ++round) expect_cases(classifier, cases_of("bert"));
}

TEST(GpuModel, TheIntegersAreForTheCpu) {
  EXPECT_THAT([] { TextClassifier::load(fixture("models/bert"), tested_options(Precision::int8)); },
              fails_with("device cuda", "fp32, bf16 or fp16"));
  EXPECT_EQ(choose_device({.precision = Precision::int8}), Device::cpu);
  EXPECT_EQ(choose_device({.precision = Precision::fp16}), Device::cuda);
}

}  // namespace
}  // namespace attend::testing
