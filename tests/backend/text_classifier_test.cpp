#include <thread>

#include "backend/tested.hpp"
#include "tasks/classifier_cases.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {
namespace {

TEST(TextClassifier, MatchesTransformersOnEveryStoredForm) {
  for (const std::string name : {"distilbert", "bert", "roberta", "distilbert-f16-sharded", "bert-bf16",
                                 "distilbert-linear-head", "bert-linear-head"}) {
    SCOPED_TRACE(name);
    const auto classifier = TextClassifier::load(fixture("models/" + name), tested_options());
    expect_cases(classifier, cases_of(name));
    EXPECT_EQ(classifier.max_length(), 40);
  }
}

class Classifier : public ::testing::TestWithParam<std::string> {};

TEST_P(Classifier, FollowsTheConfig) {
  const Json variants = expected_json(GetParam() + "/expected.json").at("variants");
  ASSERT_EQ(variants.size(), 6);
  for (const auto& [name, variant] : variants.items()) {
    SCOPED_TRACE(name);
    EditableModel model(GetParam());
    model.config.update(variant.at("config"));
    if (name == "one_layer") model.erase("layer\\.[12]\\.");
    model.keep_rows("classifier.weight", std::ssize(model.config.at("id2label")));
    model.keep_rows("classifier.bias", std::ssize(model.config.at("id2label")));
    expect_cases(TextClassifier::load(model.files(), tested_options()), variant.at("cases"));
  }
}

TEST_P(Classifier, ManyThreadsShareOneModel) {
  const auto classifier =
      TextClassifier::load(fixture("models/" + GetParam()), tested_options(Precision::fp32, 2));
  const Json cases = cases_of(GetParam());
  const std::vector<std::string_view> texts = texts_of(cases);
  const auto expected = logits_of(classifier.classify(texts));
  auto alone = std::vector(expected.begin(), expected.begin() + sized(8, 3));
  for (std::size_t i = 0; on_gpu && i < alone.size(); ++i)  // there, rounding may depend on the batch
    alone[i] = classifier.classify(texts[i]).logits;
  std::vector<std::thread> callers;
  for (std::size_t caller = 0; caller < alone.size(); ++caller) {
    callers.emplace_back([&, caller] {
      for (int round = 0; round < sized(10, 2); ++round) {
        EXPECT_EQ(logits_of(classifier.classify(texts)), expected);
        EXPECT_EQ(classifier.classify(texts[caller]).logits, alone[caller]);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

INSTANTIATE_TEST_SUITE_P(Tiny, Classifier, ::testing::Values("distilbert", "bert"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace attend::testing
