#include <sys/resource.h>

#include "cli/workspace.hpp"
#include "data/reader.hpp"
#include "support/real_model.hpp"

namespace attend::testing {
namespace {

using ::testing::HasSubstr;

class Command : public Workspace {
 protected:
  /// Runs a subcommand on the tiny classifier.
  Outcome run(const std::string& subcommand, const std::string& rest) const {
    return shell("attend " + subcommand + " --model \"$MODELS/distilbert\" " + rest);
  }

  void write_cases() const {
    std::string lines;
    for (const Json& example : cases) lines += example.dump() + '\n';
    write("cases.jsonl", lines);
  }

  const Json cases = Json::parse(contents(fixture("models/distilbert/expected.json")))["cases"];
};

TEST_F(Command, ClassifyAgreesWithTransformers) {
  write_cases();
  const std::vector<Json> answers =
      run("classify", "--input cases.jsonl --json --threads 2 --device cpu").json();
  ASSERT_EQ(answers.size(), cases.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    EXPECT_EQ(answers[i]["label"], cases[i]["label"]);
    EXPECT_EQ(answers[i]["truncated"], cases[i]["truncated"]);
    EXPECT_NEAR(answers[i]["score"], cases[i]["score"], 2e-4);
    for (const int label : {0, 1}) EXPECT_NEAR(answers[i]["logits"][label], cases[i]["logits"][label], 2e-4);
  }
}

TEST_F(Command, ClassifyForPeople) {
  EXPECT_EQ(run("classify", "'A great film!'").out, "POSITIVE  0.6906  A great film!\n");
  EXPECT_THAT(run("classify", "'\x1b[2J'").out, HasSubstr("  \\u001b[2J\n"));
  EXPECT_THAT(run("classify", "'" + std::string(600, '!') + "'").out, HasSubstr("...  (cut to "));
}

TEST_F(Command, EachArgumentIsOneText) {
  const std::vector<Json> answers = run("tokenize", "--json '[a, b]' '' '{}' ++ classify -- --good").json();
  ASSERT_EQ(answers.size(), 6);
  write("a.txt", "[a, b]\n\n{}\n++\nclassify\n--good\n");
  EXPECT_EQ(answers, run("tokenize", "--json <a.txt").json());
}

TEST_F(Command, TokenizeGivesUncutIds) {
  write_cases();
  const std::vector<Json> answers = run("tokenize", "--input cases.jsonl --json").json();
  ASSERT_EQ(answers.size(), cases.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (cases[i]["truncated"]) {
      EXPECT_GT(answers[i]["ids"].size(), cases[i]["ids"].size());
    } else {
      EXPECT_EQ(answers[i]["ids"], cases[i]["ids"]);
    }
  }
  EXPECT_EQ(run("tokenize", "good").out, "[CLS]:2 good:84 [SEP]:3\n");
}

TEST_F(Command, TokenizeCountsOffsetsInCodePoints) {
  EXPECT_EQ(run("tokenize", "--offsets 'góod good'").out,
            "[CLS]:2@0-0 good:84@0-4 good:84@5-9 [SEP]:3@0-0\n");
  EXPECT_EQ(run("tokenize", "--offsets --json góod").json().at(0).at("offsets").dump(),
            "[[0,0],[0,4],[0,0]]");
}

TEST_F(Command, AnswersWhileItsInputStaysOpen) {
  const Outcome outcome = shell(R"(mkfifo questions answers
    attend classify --model "$MODELS/distilbert" --input - <questions >answers &
    exec 3>questions 4<answers
    printf 'A great film!\ngo' >&3; read -r label rest <&4; echo $label
    printf 'od\n' >&3; read -r label rest <&4; echo $label
    exec 3>&-; wait $!)");
  EXPECT_EQ(outcome.out, "POSITIVE\nNEGATIVE\n");
  EXPECT_EQ(outcome.status, 0);
}

TEST_F(Command, Evaluate) {
  // The model says POSITIVE for the first text and NEGATIVE for the second.
  write("a.csv", "Review;Sentiment\nA great film!;pos\ngood;1.0\ngood;negative\ngood;0\n");
  const Json scores = run("evaluate", "--input a.csv --json").json().at(0);
  EXPECT_EQ(scores["count"], 4);
  EXPECT_EQ(scores["accuracy"], 0.75);
  EXPECT_EQ(scores["confusion"], Json::parse("[[2, 0], [1, 1]]"));
  EXPECT_EQ(scores["f1"], Json({0.8, 2.0 / 3}));
  EXPECT_THAT(run("evaluate", "--input a.csv").out, HasSubstr("0.7500  (3 of 4)"));

  write("b.csv", "text,label\nA great film!,up\ngood,down\n");
  expect_refusal(run("evaluate", "--input b.csv"), "b.csv, line 2", "\"up\"", "--labels");
  EXPECT_EQ(run("evaluate", "--input b.csv --labels down,up --json").json().at(0)["accuracy"], 1);
  write("c.csv", "text,label\n");
  expect_refusal(run("evaluate", "--input c.csv"), "c.csv holds no texts");
}

TEST_F(Command, InfoNeedsOnlyAConfig) {
  write("decoder/config.json", R"({"model_type": "llama", "hidden_size": 8})");
  const Json facts = shell("attend info --model decoder --json").json().at(0);
  EXPECT_TRUE(std::filesystem::equivalent(facts["folder"].get<std::string>(), folder / "decoder"));
  EXPECT_EQ(facts["width"], 8);
  EXPECT_THAT(run("info", "").out, HasSubstr("NEGATIVE, POSITIVE"));
}

TEST_F(Command, InfoGivesDefaultLabels) {
  write_model("edited", "distilbert", {{"id2label", nullptr}});
  EXPECT_EQ(shell("attend info -m edited --json").json().at(0)["labels"], Json({"LABEL_0", "LABEL_1"}));
}

TEST_F(Command, ARegressionHeadHasNoAccuracy) {
  write_model("edited", "distilbert", {{"problem_type", "regression"}});
  write("a.csv", "text,label\ngood,0\n");
  expect_refusal(shell("attend evaluate -m edited --input a.csv"), "regression");
}

TEST_F(Command, AFileGivenAsATextGetsAHint) {
  write("reviews.csv", "text\ngood\n");
  const Outcome outcome = run("classify", "reviews.csv");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, ::testing::AllOf(HasSubstr("reviews.csv"), HasSubstr("--input")));
  EXPECT_EQ(run("classify", "good .").err, "");
}

TEST_F(Command, ATableReadAsLinesGetsAHint) {
  write("a.txt", "id\tText\n1\tgood\n");
  EXPECT_THAT(run("classify", "<a.txt").err, ::testing::AllOf(HasSubstr("header"), HasSubstr("--format")));
  EXPECT_EQ(run("classify", "--format lines <a.txt").err, "");
  EXPECT_EQ(run("classify", "--delimiter tab --json <a.txt").json().size(), 1);
}

TEST_F(Command, Int8RunsCloseCallsAgainUnlessItIsToldNotTo) {
  if (shell("attend info --json -m $MODELS/bert").json().at(0).at("fast_int8") == false)
    GTEST_SKIP() << "int8 is computed in a wider type here";
  std::string rows = "text,label\n";
  for (char first = 'a'; first <= 'z'; ++first) {
    for (char second = 'a'; second <= 'h'; ++second) rows += concat(first, ' ', second, ",good\n");
  }
  write("a.csv", rows);
  for (const char* command : {"classify", "evaluate"}) {
    const auto answers = [&](const char* flags) {
      return shell(concat("attend ", command, " -m $MODELS/bert -i a.csv -o a.jsonl --precision ", flags,
                          " >/dev/null && cat a.jsonl"))
          .json();
    };
    const auto given = answers("int8"), narrow = answers("int8 --no-recheck"), wide = answers("int16");
    ASSERT_EQ(given.size(), 26 * 8);
    EXPECT_NE(given, narrow);
    for (std::size_t i = 0; i < given.size(); ++i)
      EXPECT_TRUE(given[i] == narrow.at(i) || given[i] == wide.at(i)) << i;
  }
}

TEST_F(Command, BadFlagsAndFilesGetOneMessage) {
  expect_refusal(shell("attend"), "subcommand");
  expect_refusal(shell("attend clasify good"), "clasify");
  expect_refusal(run("classify", "--fast good"), "--fast");
  expect_refusal(run("classify", "--precision fp64 good"), "--precision", "fp32");
  expect_refusal(run("classify", "--device cuda --precision int8 good"), "device cuda", "fp32, bf16 or fp16");
  expect_refusal(shell("CUDA_VISIBLE_DEVICES= attend classify --model \"$MODELS/bert\" --device cuda good"),
                 "cannot use the device cuda");
  expect_refusal(run("classify", "--threads -1 good"), "--threads");
  expect_refusal(run("classify", "--input a.txt good"), "--input");
  expect_refusal(run("classify", "--input absent.csv"), "absent.csv", "No such file");
  expect_refusal(shell("attend classify --model ./absent good"), "./absent");
  write("damaged/config.json", "{");
  expect_refusal(shell("attend info --model damaged"), "config.json");
}

TEST_F(Command, AnswersTheRowsBeforeAFault) {
  write("a.txt", "good\ngood\n\xff\n");
  const Outcome outcome = run("classify", "--input a.txt --json");
  EXPECT_EQ(outcome.json().size(), 2);
  expect_refusal(outcome, "a.txt, line 3");
}

TEST_F(Command, TheLongestTextsFitInMemory) {
  const auto model = real_model("distilbert/distilbert-base-uncased-finetuned-sst-2-english");
  if (!model) GTEST_SKIP() << "the default model is not downloaded";
  if (shell("ASAN_OPTIONS=help=1 TSAN_OPTIONS=help=1 attend --version").err.find("Sanitizer") !=
      std::string::npos) {
    GTEST_SKIP() << "a sanitizer takes memory of its own";
  }
  // Every 20th word touches all of the embeddings, before and after the long texts.
  const Outcome outcome = shell(concat("model='", model->string(), "' size=", cli::max_text_bytes - 100, R"sh(
    words() { grep -x '[a-z]*' "$model/vocab.txt" | awk 'NR % 20 == 0' | xargs -n 60; }
    long() { yes good | tr '\n' ' ' | head -c $size; echo; }
    { words; long; words; long; long; } 2>/dev/null >a.txt
    { echo text; cat a.txt; } >a.csv
    sed 's/.*/{"text": "&"}/' a.txt >a.jsonl
    for file in a.csv a.jsonl; do attend classify -m "$model" --threads 2 -i $file || exit; done)sh"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
#ifdef __linux__
  usage.ru_maxrss *= 1024;
#endif
  EXPECT_LT(usage.ru_maxrss, 350'000'000);
}

TEST_F(Command, AClosedPipeEndsQuietly) {
  const Outcome outcome = shell(
      R"(yes good 2>/dev/null | { attend tokenize --model "$MODELS/distilbert"; echo $? >&2; } | head -n 1)");
  EXPECT_EQ(outcome.err, "0\n");
}

}  // namespace
}  // namespace attend::testing
