#include "cli/workspace.hpp"

namespace attend::testing {
namespace {

class Generate : public Workspace {
 protected:
  Outcome run(const std::string& rest) const {
    return shell("attend generate --model \"$MODELS/llama\" --max-tokens 24 " + rest);
  }

  const Json cases = Json::parse(contents(fixture("models/llama/expected.json")))["cases"];
};

TEST_F(Generate, GreedyAgreesWithTransformers) {
  std::string lines;
  for (const Json& example : cases) lines += example.dump() + '\n';
  write("prompts.jsonl", lines);
  const std::vector<Json> answers = run("--input prompts.jsonl --json").json();
  ASSERT_EQ(answers.size(), cases.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    EXPECT_EQ(answers[i]["ids"], cases[i]["ids"]);
    EXPECT_EQ(answers[i]["text"], cases[i]["continuation"]);
  }
}

TEST_F(Generate, StreamsNoControlCharacters) {
  ASSERT_THAT(run("--json a").json().at(0)["text"].get<std::string>(), ::testing::StartsWith("A\x12"));
  EXPECT_THAT(run("a").out, ::testing::AllOf(::testing::StartsWith("A\\u0012"), ::testing::EndsWith("\n")));
}

TEST_F(Generate, SamplingFollowsItsFlags) {
  const std::string sampled = run("--temperature 2 --seed 1 a").out;
  EXPECT_EQ(run("--temperature 2 --seed 1 a").out, sampled);
  EXPECT_NE(run("--temperature 2 --seed 2 a").out, sampled);
  EXPECT_EQ(run("--temperature 2 --top-k 1 a").out, run("a").out);
  EXPECT_EQ(run("--temperature 2 --top-p 0.0001 a").out, run("a").out);
}

TEST_F(Generate, SaysWhenTheModelEndsAtOnce) {
  EXPECT_EQ(run("a").err, "");
  write_model("model", "llama", Json::object());
  write("model/generation_config.json",
        Json{{"eos_token_id", run("--json a").json().at(0)["ids"][0]}}.dump());
  EXPECT_THAT(shell("attend generate -m model a").err,
              ::testing::ContainsRegex("text 1: the model ended at once.* a text to continue"));
  write("model/tokenizer_config.json", R"({"chat_template": "{{ '<|im_start|>' + role }}"})");
  EXPECT_THAT(shell("attend generate -m model --json a").err,
              ::testing::HasSubstr(R"(<|im_start|>user\nQUESTION<|im_end|>\n<|im_start|>assistant\n)"));
}

TEST_F(Generate, RefusesWhatItCannotContinue) {
  expect_refusal(run("a ''"), "text 2", "empty");
  expect_refusal(run("--temperature -1 a"), "--temperature");
  expect_refusal(run("--top-p 2 a"), "--top-p");
  expect_refusal(shell("attend generate --model \"$MODELS/distilbert\" a"), "distilbert");
}

}  // namespace
}  // namespace attend::testing
