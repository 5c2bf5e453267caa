#include "backend/tested.hpp"
#include "tasks/generator_cases.hpp"

namespace attend::testing {
namespace {

TEST_F(TextGeneratorTest, GreedyTokensEqualThoseOfTransformers) {
  const Json cases(expected["cases"].begin(),
                   expected["cases"].end() - sized(0, std::ssize(expected["cases"]) - 1));
  expect_continuations(TextGenerator::load(fixture("models/llama"), tested_options()), cases);
}

TEST_F(TextGeneratorTest, ReadsEveryFormOfTheConfig) {
  for (const auto& [name, variant] : expected["variants"].items()) {
    SCOPED_TRACE(name);
    model = EditableModel("llama");
    model.config.update(variant["config"]);
    if (name == "tied") model.erase("lm_head");
    expect_continuations(TextGenerator::load(model.files(), tested_options()), variant["cases"]);
    const Json& only = variant["cases"][0];
    EXPECT_THAT(logits<Tested<>>(only["text"]),
                ::testing::Pointwise(::testing::FloatNear(2e-5F), only["logits"].get<std::vector<float>>()));
  }
}

TEST_F(TextGeneratorTest, NarrowTypesStayNearFp32) {
  const std::vector<float> exact = logits<Tested<>>(prompt);
  EXPECT_THAT(logits<Tested<bfloat16>>(prompt), ::testing::Pointwise(::testing::FloatNear(0.1F), exact));
  using Half = Tested<std::conditional_t<on_gpu, half, float>>;  // as Precision::fp16 is
  EXPECT_THAT(logits<Half>(prompt), ::testing::Pointwise(::testing::FloatNear(0.02F), exact));
}

}  // namespace
}  // namespace attend::testing
