// What Transformers answers for the models of fixtures/models.
#pragma once

#include "attend/tasks/text_classifier.hpp"
#include "support/expect.hpp"

namespace attend::testing {

using ::testing::FloatNear;
using ::testing::Pointwise;

inline constexpr float tiny_model_tolerance = 3e-5F;  // well under the gap between the two forms of GELU

inline Json expected_json(const std::string& name) {
  return Json::parse(File::open(fixture("models/" + name)).bytes());
}
inline Json cases_of(const std::string& model) { return expected_json(model + "/expected.json").at("cases"); }

inline std::vector<std::string_view> texts_of(const Json& cases) {
  std::vector<std::string_view> texts;
  for (const Json& one : cases) texts.emplace_back(one.at("text").get_ref<const std::string&>());
  return texts;
}

inline void expect_cases(const TextClassifier& classifier, const Json& cases,
                         float tolerance = tiny_model_tolerance) {
  const std::vector<Prediction> predictions = classifier.classify(texts_of(cases));
  ASSERT_EQ(predictions.size(), cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Prediction& prediction = predictions[i];
    SCOPED_TRACE(cases[i].at("text").get<std::string>().substr(0, 60));
    EXPECT_THAT(prediction.logits,
                Pointwise(FloatNear(tolerance), cases[i].at("logits").get<std::vector<float>>()));
    EXPECT_NEAR(prediction.score, cases[i].at("score").get<float>(), tolerance);
    EXPECT_EQ(prediction.label, cases[i].at("label").get<std::string>());
    EXPECT_EQ(prediction.label, classifier.labels()[prediction.index]);
    EXPECT_EQ(prediction.truncated, cases[i].at("truncated").get<bool>());
  }
}

inline std::vector<std::vector<float>> logits_of(const std::vector<Prediction>& predictions) {
  std::vector<std::vector<float>> logits;
  for (const Prediction& prediction : predictions) logits.push_back(prediction.logits);
  return logits;
}

}  // namespace attend::testing
