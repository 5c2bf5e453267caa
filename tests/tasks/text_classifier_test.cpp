#include "attend/tasks/text_classifier.hpp"

#include <atomic>

#include "attend/cpu/build_info.hpp"
#include "support/expect.hpp"
#include "support/real_model.hpp"
#include "tasks/classifier_cases.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {
namespace {

using ::testing::ElementsAre;

TEST(TextClassifierMemory, TrimmingChangesNoAnswer) {
  for (const std::string model : {"bert", "distilbert-f16-sharded"}) {
    const auto classifier = TextClassifier::load(fixture("models/" + model));
    classifier.trim_memory();
    expect_cases(classifier, cases_of(model));
  }
}

TEST(TextClassifier, TheLinearHeadCallsALogitOfZeroNegative) {
  EditableModel model("distilbert-linear-head");
  // The head reads one state, which the last norm makes zero.
  const auto only_first = [&](const std::string& name, float value) {
    std::string& bytes = model.tensors.at(name).bytes;
    bytes.assign(bytes.size(), '\0').replace(0, 4, bytes_of<float>({value}));
  };
  only_first("linear.weight", 1);
  only_first("linear.bias", 0);
  for (auto& [name, tensor] : model.tensors) {
    if (name.contains("output_layer_norm")) tensor.bytes.replace(0, 4, 4, '\0');
  }
  const auto classifier = TextClassifier::load(model.files());
  EXPECT_THAT(classifier.labels(), ElementsAre("NEGATIVE", "POSITIVE"));
  EXPECT_EQ(classifier.classify("good").label, "NEGATIVE");
  EXPECT_EQ(classifier.classify("good").score, 0.5F);
}

TEST(TextClassifier, RunsOnTheHostsExecutor) {
  struct Backwards : Executor {
    std::atomic<int> calls = 0;
    int workers() const override { return 5; }
    void parallel_for(Index count, TaskRef task) override {
      ++calls;
      while (count-- > 0) task(count);
    }
  };
  const auto executor = std::make_shared<Backwards>();
  const auto classifier = TextClassifier::load(fixture("models/bert"), {.executor = executor});
  executor->calls = 0;
  expect_cases(classifier, cases_of("bert"));
  EXPECT_GT(executor->calls, 0);
}

class PublishedClassifier : public ::testing::TestWithParam<std::filesystem::path> {};

TEST_P(PublishedClassifier, MatchesTransformers) {
  const auto folder = real_model(GetParam());
  if (!folder) GTEST_SKIP() << GetParam() << " is not under ATTEND_MODELS";
  const Json cases = expected_json("published/" + GetParam().filename().string() + ".json").at("cases");
  const auto classifier = TextClassifier::load(*folder);
  expect_cases(classifier, cases, 2e-4F);
  EXPECT_EQ(classifier.max_length(), 512);

  const auto on_one_thread = TextClassifier::load(*folder, {.threads = 1});
  const auto in_a_batch = logits_of(classifier.classify(texts_of(cases)));
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(on_one_thread.classify(texts_of(cases)[i]).logits, in_a_batch[i]);
  }
}

/// Real weights have the outlier channels that random ones lack.
TEST_P(PublishedClassifier, EachPrecisionStaysNearTransformers) {
  const auto folder = real_model(GetParam());
  if (!folder) GTEST_SKIP() << GetParam() << " is not under ATTEND_MODELS";
  const Json cases = expected_json("published/" + GetParam().filename().string() + ".json").at("cases");
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::bf16, 0.1F), std::pair(Precision::int16, 0.05F),
        std::pair(Precision::int8, 0.7F)}) {
    const auto logits = logits_of(TextClassifier::load(*folder, {precision}).classify(texts_of(cases)));
    for (std::size_t i = 0; i < cases.size(); ++i)
      EXPECT_THAT(logits[i],
                  Pointwise(FloatNear(tolerance), cases[i].at("logits").get<std::vector<float>>()));
  }
}

INSTANTIATE_TEST_SUITE_P(Hub, PublishedClassifier,
                         ::testing::Values("distilbert/distilbert-base-uncased-finetuned-sst-2-english",
                                           "cross-encoder/ms-marco-MiniLM-L6-v2"));

class ClassifierFamily : public ::testing::TestWithParam<std::string> {
 protected:
  EditableModel model{GetParam()};
  const Json cases = cases_of(GetParam());
  TextClassifier load(const LoadOptions& options = {}) {
    return TextClassifier::load(model.files(), options);
  }
};

TEST_P(ClassifierFamily, LoadsFromUnalignedMemory) { expect_cases(load(), cases); }

TEST_P(ClassifierFamily, ReadsNamesWithOrWithoutPrefixOldOrNew) {
  const auto expected = logits_of(load().classify(texts_of(cases)));
  for (const bool prefix : {true, false}) {
    model = EditableModel(GetParam());
    if (!prefix) model.rename("^(distil)?bert\\.", "");
    EXPECT_EQ(logits_of(load().classify(texts_of(cases))), expected);
    model.rename("LayerNorm\\.weight", "LayerNorm.gamma");
    model.rename("LayerNorm\\.bias", "LayerNorm.beta");
    EXPECT_EQ(logits_of(load().classify(texts_of(cases))), expected);
  }
}

TEST_P(ClassifierFamily, IgnoresExtraTensorsAndTheSinusoidalFlag) {
  model.config["sinusoidal_pos_embds"] = true;
  model.config["dtype"] = "float16";
  model.tensors[GetParam() + ".embeddings.position_ids"] = {"I64", {1, 40}, std::string(320, '\0')};
  model.tensors["vocab_transform.bias"] = model.tensors["cls.predictions.bias"] = {"F32", {1}, "1234"};
  expect_cases(load(), cases);
}

TEST_P(ClassifierFamily, ReadsAnOldConfigWithNoModelType) {
  model.config.erase("model_type");
  expect_cases(load(), cases);
}

TEST_P(ClassifierFamily, OrdersLabelsByNumberAndNamesThemByDefault) {
  std::vector<float> bias(12, 0);
  bias[10] = 1;
  model.tensors["classifier.weight"] = {"F32", {12, 24}, bytes_of(std::vector<float>(12 * 24, 0.5F))};
  model.tensors["classifier.bias"] = {"F32", {12}, bytes_of(bias)};
  for (int i = 0; i < 12; ++i) model.config["id2label"][std::to_string(i)] = concat("class ", i);
  model.config.erase("label2id");
  EXPECT_EQ(load().classify("good").label, "class 10");

  model.config.erase("id2label");
  model.keep_rows("classifier.weight", 2);
  model.keep_rows("classifier.bias", 2);
  EXPECT_THAT(load().labels(), ElementsAre("LABEL_0", "LABEL_1"));
}

TEST_P(ClassifierFamily, KeepsTheStartOfALongText) {
  std::string fitting;
  for (int word = 0; word < 38; ++word) fitting += word % 3 == 0 ? "good " : "slow ";
  const auto classifier = load();
  const Prediction whole = classifier.classify(fitting);
  EXPECT_FALSE(whole.truncated);
  for (const std::string& rest : {std::string("bad"), std::string(1'000'000, '!')}) {
    const Prediction cut = classifier.classify(fitting + rest);
    EXPECT_TRUE(cut.truncated);
    EXPECT_EQ(cut.logits, whole.logits);
  }
}

TEST_P(ClassifierFamily, AnswersNoTextsWithNoPredictions) {
  EXPECT_TRUE(load().classify(std::vector<std::string_view>()).empty());
}

TEST_P(ClassifierFamily, EachPrecisionIsCloseToFp32) {
  const auto exact = logits_of(load().classify(texts_of(cases)));
  const BuildInfo build = build_info();
  for (const auto& [precision, rounds, tolerance] :
       {std::tuple(Precision::bf16, build.fast_bf16, 0.25F),
        std::tuple(Precision::int16, build.fast_int16 || build.fast_bf16, 0.05F),
        std::tuple(Precision::int8, build.fast_int16 || build.fast_int8, 1.0F)}) {
    const auto rounded = logits_of(load({.precision = precision}).classify(texts_of(cases)));
    EXPECT_EQ(rounded != exact, rounds);  // elsewhere it is computed in fp32
    for (std::size_t i = 0; i < cases.size(); ++i)
      EXPECT_THAT(rounded[i], Pointwise(FloatNear(tolerance), exact[i]));
  }
}

TEST_P(ClassifierFamily, LogitsDependOnNeitherBatchNorThreads) {
  const std::vector<std::string_view> texts = texts_of(cases);
  for (const auto& [name, precision] : precision_names) {
    const auto serial =
        TextClassifier::load(fixture("models/" + GetParam()), {.precision = precision, .threads = 1});
    std::vector<std::vector<float>> alone;
    for (const std::string_view text : texts) alone.push_back(serial.classify(text).logits);
    for (const int threads : {1, 2, 7}) {
      const auto classifier = load({.precision = precision, .threads = threads});
      for (const std::size_t size : {1, 3, 32, 700}) {
        std::vector<std::string_view> batch;
        for (std::size_t i = 0; i < size; ++i) batch.push_back(texts[i * 7 % texts.size()]);
        const auto logits = logits_of(classifier.classify(batch));
        for (std::size_t i = 0; i < size; ++i) {
          ASSERT_EQ(logits[i], alone[i * 7 % texts.size()])
              << name << ", " << i << " of " << size << " on " << threads;
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, ClassifierFamily, ::testing::Values("distilbert", "bert"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace attend::testing
