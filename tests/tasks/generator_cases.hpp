// What Transformers generates with the models of fixtures/models.
#pragma once

#include "attend/tasks/text_generator.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {

using Ids = std::vector<TokenId>;

inline Json continuations(const std::string& file) {
  return Json::parse(File::open(fixture("models/" + file)).bytes());
}

inline void expect_continuations(const TextGenerator& generator, const Json& cases) {
  ASSERT_FALSE(cases.empty());
  for (const Json& expected : cases) {
    std::string streamed;
    const Generation got = generator.generate(
        expected["text"].get<std::string>(), {.max_tokens = 24}, [&](std::string_view piece) {
          EXPECT_NO_THROW(Json(piece).dump());  // which checks the UTF-8
          streamed += piece;
          return true;
        });
    EXPECT_EQ(got.ids, expected["ids"].get<Ids>());
    EXPECT_EQ(got.text, expected["continuation"].get<std::string>());
    EXPECT_EQ(streamed, got.text);
  }
}

class TextGeneratorTest : public ::testing::Test {
 protected:
  Generation generate(const GenerateOptions& options = {.max_tokens = 24}) {
    return TextGenerator::load(model.files()).generate(prompt, options);
  }

  /// The first few logits after `text`.
  template <class B = Cpu<>>
  std::vector<float> logits(const std::string& text, const B& backend = B()) {
    const ModelFiles files = model.files();
    const Decoder decoder(DecoderConfig(Config(model.config, "config.json")), files, backend);
    Tensor<float, 1> all(decoder.config().vocabulary);
    auto cache = decoder.make_cache();
    decoder.forward_into(all, Tokenizer::load(files).encode(text).ids, cache);
    return {all.begin(), all.begin() + 8};
  }

  EditableModel model{"llama"};
  const Json expected = continuations("llama/expected.json");
  const std::string prompt = expected["cases"][0]["text"];
  const Ids greedy = expected["cases"][0]["ids"];
};

}  // namespace attend::testing
