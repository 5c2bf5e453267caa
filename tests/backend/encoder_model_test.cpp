// Embeddings, pairs, windows and hidden states, against sentence-transformers and Transformers.
#include "attend/tasks/token_encoder.hpp"
#include "backend/tested.hpp"
#include "tasks/encoder_cases.hpp"

namespace attend::testing {
namespace {

TEST(TextEmbedder, FollowsTheSentenceTransformersFiles) {
  const Json variants = task_cases("embeddings");
  ASSERT_EQ(variants.size(), 7);
  for (const auto& [name, variant] : variants.items()) {
    SCOPED_TRACE(name);
    EditableModel model = sentence_model(name);
    const auto embedder = TextEmbedder::load(model.files(), tested_options());
    const auto embeddings = embedder.embed(variant.at("texts").get<std::vector<std::string>>());
    EXPECT_THAT(all_values(embeddings), values_near(variant.at("values"), 1e-4F));
    EXPECT_EQ(std::ssize(embeddings.front().values), embedder.dimensions());
    EXPECT_FALSE(embeddings.front().truncated);
    EXPECT_TRUE(embeddings.back().truncated);
  }
}

// On a GPU, batches with the same totals share a graph.
TEST(TextEmbedder, BatchesOfEqualTotalsKeepTheirOwnLengths) {
  const auto embedder = TextEmbedder::load(fixture("models/bert"), tested_options());
  const std::vector<std::string> texts{"good", "a very slow film"};
  const std::vector<Embedding> expected = embedder.embed(texts);
  for (const int first : {0, 1, 0, 1}) {
    const std::vector<Embedding> found = embedder.embed({texts[first], texts[1 - first]});
    EXPECT_THAT(found[0].values, Pointwise(FloatNear(1e-5F), expected[first].values));
    EXPECT_THAT(found[1].values, Pointwise(FloatNear(1e-5F), expected[1 - first].values));
  }
}

TEST(TextEmbedder, EveryPrecisionIsNearFp32) {
  const auto embed = [](Precision precision) {
    return TextEmbedder::load(fixture("models/roberta"), tested_options(precision)).embed("a witty film");
  };
  const Embedding exact = embed(Precision::fp32);
  for (const auto& [name, precision] : precision_names) {
    if (on_gpu && precision >= Precision::int16) continue;
    EXPECT_GT(cosine_similarity(embed(precision), exact), 0.998) << name;
  }
}

class EncoderFamilies : public ::testing::TestWithParam<std::string> {
 protected:
  const std::filesystem::path folder = fixture("models/" + GetParam());
  const Json expected = task_cases(GetParam());

  Tensor<std::int64_t, 2> integers(const char* key) const {
    Tensor<std::int64_t, 2> tensor(3, 6);
    std::copy(expected.at(key).begin(), expected.at(key).end(), tensor.begin());
    return tensor;
  }
};

TEST_P(EncoderFamilies, ClassifiesPairs) {
  std::vector<TextPair> pairs;
  for (const Json& one : expected.at("pairs"))
    pairs.push_back(
        {one.at("first").get_ref<const std::string&>(), one.at("second").get_ref<const std::string&>()});
  const auto predictions = TextClassifier::load(folder, tested_options()).classify_pairs(pairs);
  ASSERT_EQ(predictions.size(), 8);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    EXPECT_THAT(predictions[i].logits, values_near(expected.at("pairs")[i].at("logits"))) << i;
    EXPECT_EQ(predictions[i].truncated, i >= 3);
  }
}

TEST_P(EncoderFamilies, ClassifiesInWindows) {
  const auto classifier = TextClassifier::load(folder, tested_options());
  const Json& windows = expected.at("windows");
  const auto found =
      classifier.classify({"good", windows.at("text").get<std::string>(), ""}, {.windows = true});
  ASSERT_EQ(found.size(), 3);
  EXPECT_THAT(found[1].logits, values_near(windows.at("logits")));
  EXPECT_EQ(found[1].windows, windows.at("count").get<Index>());
  EXPECT_FALSE(found[1].truncated);
  EXPECT_THAT(found[2].logits, Pointwise(FloatNear(1e-5F), classifier.classify("").logits));
  EXPECT_EQ(found[2].windows, 1);
}

TEST_P(EncoderFamilies, GivesHiddenStatesUnderAnyMask) {
  const auto encoder = TokenEncoder::load(folder, tested_options());
  const Tensor<float, 3> states = encoder.hidden_states(integers("ids"), integers("mask"), integers("types"));
  EXPECT_EQ(states.shape(), (Shape<3>{3, 6, 24}));
  EXPECT_THAT(std::vector(states.begin(), states.end()), values_near(expected.at("states")));
  EXPECT_TRUE(encoder.hidden_states(integers("ids"), Tensor<bool, 2>(3, 6)).matrix().isZero(0));

  const Tensor<float, 4> weights = encoder.attention_weights(std::vector<TokenId>{7, 8, 9, 10});
  EXPECT_THAT(std::vector(weights.begin(), weights.end()), values_near(expected.at("attention")));
}

INSTANTIATE_TEST_SUITE_P(Tiny, EncoderFamilies, ::testing::Values("distilbert", "bert", "roberta"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace attend::testing
