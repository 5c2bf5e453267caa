// Inputs with a second text.
#include "cli/workspace.hpp"

namespace attend::testing {
namespace {

class Pairs : public Workspace {
 protected:
  /// Transformers' first pair, between two single texts.
  void SetUp() override {
    Workspace::SetUp();
    const std::string rows = concat("good,,bad\n", pair.at("first").get<std::string>(), ',',
                                    pair.at("second").get<std::string>(), ",mixed\nbad,,good\n");
    write("pairs.csv", "text,text_pair,label\n" + rows);
    write("named.csv", "premise,hypothesis,label\n" + rows);
  }

  Outcome run(const std::string& rest) const { return shell("attend " + rest + " -m $MODELS/bert"); }

  const Json pair = Json::parse(contents(fixture("tasks/bert.json"))).at("pairs").at(0);
};

TEST_F(Pairs, ClassifyAndEvaluateAgreeWithTransformers) {
  const std::vector<Json> singles = run("classify --json good bad").json();
  for (const char* command :
       {"attend classify --json -i pairs.csv -m $MODELS/bert",
        "attend classify --json -i named.csv --text-column premise --pair-column hypothesis -m $MODELS/bert",
        "attend evaluate -i pairs.csv -m $MODELS/bert -o a.jsonl >/dev/null; cat a.jsonl"}) {
    const std::vector<Json> answers = shell(command).json();
    ASSERT_EQ(answers.size(), 3) << command;
    EXPECT_EQ(answers[0]["logits"], singles.at(0)["logits"]);
    EXPECT_THAT(
        answers[1]["logits"].get<std::vector<float>>(),
        ::testing::Pointwise(::testing::FloatNear(3e-5F), pair.at("logits").get<std::vector<float>>()));
    EXPECT_EQ(answers[2]["logits"], singles.at(1)["logits"]);
  }
  EXPECT_THAT(run("classify -i pairs.csv").out, ::testing::HasSubstr("a great film  |  the plot was dull\n"));
  expect_refusal(run("classify -i pairs.csv --pair-column absent"), "absent");
}

TEST_F(Pairs, TokenizeShowsBothTexts) {
  EXPECT_THAT(run("tokenize -i pairs.csv").out, ::testing::ContainsRegex("film:[0-9]+ .SEP.:3 the:"));
}

TEST_F(Pairs, WhatReadsOneTextRefusesASecondUnlessItIsLeftOut) {
  write("one.jsonl", R"({"text": "good", "text_pair": "bad"})");
  for (const char* command :
       {"train -m $MODELS/bert -i pairs.csv -o model", "classify -m $MODELS/bert -i one.jsonl --windows",
        "embed -m $MODELS/bert -i one.jsonl", "rerank -m $MODELS/bert-linear-head -q plot -i one.jsonl",
        "explain -m $MODELS/bert -i one.jsonl -o -",
        "generate -m $MODELS/llama --max-tokens 1 -i one.jsonl"}) {
    const Outcome outcome = shell(concat("attend ", command));
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, ::testing::ContainsRegex("text_pair.*takes no pairs.*--no-pairs"));
    EXPECT_EQ(shell(concat("attend ", command, " --no-pairs")).status, 0) << command;
  }
  expect_refusal(run("train -i named.csv --text-column premise --pair-column hypothesis -o other"),
                 "no pairs");
}

}  // namespace
}  // namespace attend::testing
