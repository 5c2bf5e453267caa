#include "attend/tasks/text_generator.hpp"

#include "support/real_model.hpp"
#include "tasks/generator_cases.hpp"

namespace attend::testing {
namespace {

TEST_F(TextGeneratorTest, RefusesAPartialRotaryFactorAtEitherLevel) {
  const auto load = [&] { TextGenerator::load(model.files()); };
  model.config["partial_rotary_factor"] = 0.65;
  EXPECT_THAT(load, fails_with("partial_rotary_factor", "0.65"));
  model.config["rope_parameters"]["partial_rotary_factor"] = 0.4;
  EXPECT_THAT(load, fails_with("partial_rotary_factor", "0.4"));
}

TEST_F(TextGeneratorTest, EachPrecisionStaysNearFp32) {
  const auto near_fp32 = [&](float tolerance) {
    return ::testing::Pointwise(::testing::FloatNear(tolerance), logits(prompt));
  };
  const auto logits_with = [&](const cpu::Products<float>& products) {
    return logits(prompt, Cpu<>(shared_executor(), products));
  };
  EXPECT_THAT(logits_with(cpu::products<bfloat16>()), near_fp32(0.1F));
  EXPECT_THAT(logits_with(cpu::products<std::int16_t>()), near_fp32(0.1F));
  EXPECT_THAT(logits_with(cpu::products<std::int8_t>()), near_fp32(0.5F));
}

TEST_F(TextGeneratorTest, StopsAtTheEndIdsOfTheGenerationConfigElseOfTheConfig) {
  model.config["eos_token_id"] = greedy[1];
  model.other_files["generation_config.json"] = Json{{"eos_token_id", {2, greedy[3]}}}.dump();
  const Generation ended = generate();
  EXPECT_EQ(ended.ids, Ids(greedy.begin(), greedy.begin() + 4));
  EXPECT_EQ(ended.stop, StopReason::end_of_text);
  EXPECT_EQ(ended.text, generate({.max_tokens = 3}).text);
  model.other_files.erase("generation_config.json");
  EXPECT_EQ(generate().ids.size(), 2);
}

TEST_F(TextGeneratorTest, StopsAtTheLimitsAndOnRequest) {
  EXPECT_EQ(generate().stop, StopReason::max_tokens);
  EXPECT_TRUE(generate({.max_tokens = 0}).ids.empty());

  std::vector<std::string> pieces;
  const auto generator = TextGenerator::load(fixture("models/llama"));
  const Generation cancelled = generator.generate(prompt, {}, [&](std::string_view piece) {
    pieces.emplace_back(piece);
    return false;
  });
  EXPECT_EQ(cancelled.stop, StopReason::cancelled);
  EXPECT_THAT(pieces, ::testing::ElementsAre(cancelled.text));

  const std::size_t length = generator.tokenizer().encode(prompt).ids.size();
  model.config["max_position_embeddings"] = length + 2;
  const Generation full = generate({.max_tokens = std::numeric_limits<Index>::max()});
  EXPECT_EQ(full.ids, Ids(greedy.begin(), greedy.begin() + 2));
  EXPECT_EQ(full.stop, StopReason::context_limit);
  model.config["max_position_embeddings"] = length;
  EXPECT_THAT([&] { generate(); }, fails_with("too long", concat(length, " tokens")));
}

TEST_F(TextGeneratorTest, ASeedRepeatsASample) {
  const auto sample = [&](std::uint64_t seed) { return generate({.temperature = 2, .seed = seed}).ids; };
  EXPECT_EQ(sample(1), sample(1));
  EXPECT_NE(sample(1), sample(2));
}

TEST_F(TextGeneratorTest, RefusesBadPromptsAndOptions) {
  EXPECT_THAT([&] { TextGenerator::load(model.files()).generate(""); }, fails_with("empty"));
  EXPECT_THAT([&] { generate({.max_tokens = -1}); }, fails_with("max_tokens", "-1"));
  EXPECT_THAT([&] { generate({.temperature = -1}); }, fails_with("temperature", "-1"));
  EXPECT_THAT([&] { generate({.temperature = std::nan("")}); }, fails_with("temperature"));
  EXPECT_THAT([&] { generate({.top_k = -2}); }, fails_with("top_k", "-2"));
  EXPECT_THAT([&] { generate({.top_p = 0}); }, fails_with("top_p"));
  EXPECT_THAT([&] { generate({.top_p = 1.5}); }, fails_with("top_p", "1.5"));
}

TEST_F(TextGeneratorTest, RefusesByNameWhatItCannotRun) {
  const auto with = [&](const char* patch) {
    model = EditableModel("llama");
    model.config.update(Json::parse(patch));
    return [&] { generate(); };
  };
  EXPECT_THAT(with(R"({"model_type": "bert"})"), fails_with("bert", "llama"));
  EXPECT_THAT(with(R"({"attention_bias": true})"), fails_with("attention_bias"));
  EXPECT_THAT(with(R"({"mlp_bias": true})"), fails_with("mlp_bias"));
  EXPECT_THAT(with(R"({"quantization_config": {"bits": 4}})"), fails_with("quantization_config"));
  EXPECT_THAT(with(R"({"rope_scaling": {"type": "dynamic", "factor": 2}})"), fails_with("dynamic"));
  EXPECT_THAT(with(R"({"rope_scaling": {"rope_type": "llama3", "factor": 2}})"),
              fails_with("low_freq_factor"));
  EXPECT_THAT(with(R"({"rope_parameters": {"full_attention": {}}})"), fails_with("full_attention"));
  EXPECT_THAT(with(R"({"partial_rotary_factor": 0.01})"), fails_with("partial_rotary_factor"));
  EXPECT_THAT(with(R"({"num_key_value_heads": 3})"), fails_with("3", "4"));
  EXPECT_THAT(with(R"({"num_hidden_layers": 3})"), fails_with("model.layers.2."));
  EXPECT_THAT(with(R"({"num_hidden_layers": 1})"), fails_with("model.layers.1.", "after 1 layers"));
  with("{}");
  model.tensors["model.norm.weight"].bytes.replace(0, 4, 4, '\xff');
  EXPECT_THAT([&] { generate(); }, fails_with("not finite"));
  model.erase("lm_head");
  EXPECT_THAT([&] { generate(); }, fails_with("lm_head.weight"));
}

TEST(PublishedGenerator, GreedyTokensEqualThoseOfTransformers) {
  const auto folder = real_model("HuggingFaceTB/SmolLM2-135M-Instruct");
  if (!folder) GTEST_SKIP() << "SmolLM2-135M-Instruct is not in $ATTEND_MODELS";
  expect_continuations(TextGenerator::load(*folder),
                       continuations("published/SmolLM2-135M-Instruct.json")["cases"]);
}

}  // namespace
}  // namespace attend::testing
