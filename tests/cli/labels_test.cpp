// How train and evaluate name and match labels.
#include "cli/workspace.hpp"

namespace attend::testing {
namespace {

using ::testing::HasSubstr;

class LabelCommands : public Workspace {
 protected:
  /// Runs a command on a table with one row for each of the `labels`.
  Outcome with_labels(const std::vector<std::string>& labels, const std::string& command) const {
    std::string rows = "text,label\n";
    for (const std::string& label : labels) rows += "good,\"" + label + "\"\n";
    write("data.csv", rows);
    return shell("attend " + command + " -i data.csv");
  }
  Outcome train(const std::vector<std::string>& labels, const std::string& flags = "",
                const std::string& model = "$MODELS/distilbert") const {
    return with_labels(labels,
                       concat("train --json -o model --overwrite --eval data.csv -m ", model, ' ', flags));
  }
  Outcome evaluate(const std::vector<std::string>& labels, const std::string& model,
                   const std::string& flags = "") const {
    return with_labels(labels, concat("evaluate --json -m ", model, ' ', flags));
  }

  /// The value of `key` in the last line of JSON that has it.
  static std::string reported(const Outcome& outcome, const char* key) {
    std::string value = outcome.err;
    for (const Json& line : outcome.json()) {
      if (line.contains(key)) value = line[key].dump();
    }
    return value;
  }
};

TEST_F(LabelCommands, TrainNamesTheLabels) {
  const auto names = [&](const std::vector<std::string>& labels, const std::string& flags = "") {
    return reported(train(labels, flags), "labels");
  };
  EXPECT_EQ(names({"sport", "Art", " SPORT", "news"}), R"(["Art","news","sport"])");
  EXPECT_EQ(names({"10", "-1", "2", "2.0"}), R"(["-1","2","10"])");
  EXPECT_EQ(names({"5,0", "3,0"}), R"(["3","5"])");
  EXPECT_EQ(names({"1", "01", "2"}), R"(["01","1","2"])");
  EXPECT_EQ(names({"été", "E\u0301TÉ\u00a0", "hiver"}), R"(["été","hiver"])");
  EXPECT_EQ(names({"pos", "positive", "neg"}), R"(["neg","pos","positive"])");
  EXPECT_EQ(names({"Food | Drink", "Toys"}), R"(["Food | Drink","Toys"])");
  EXPECT_EQ(names({"pos", "neg"}), R"(["NEGATIVE","POSITIVE"])");  // the model's own
  EXPECT_EQ(names({"1", "0", "spam"}, "--labels spam,ham"), R"(["spam","ham"])");
}

TEST_F(LabelCommands, TrainKeepsAHeadOnlyForItsOwnLabelsAndSaysSo) {
  const Outcome other = train({"happy", "sad"});
  EXPECT_EQ(reported(other, "kept_labels"), "{}");
  EXPECT_THAT(other.err, HasSubstr("the head is new"));
  const Outcome listed = train({"pos", "neg"}, "--labels pos,neg --freeze-encoder");
  EXPECT_EQ(reported(listed, "kept_labels"), R"({"neg":"NEGATIVE","pos":"POSITIVE"})");
  EXPECT_THAT(shell("attend classify -m model 'A great film!'").out, ::testing::StartsWith("pos "));
  const Outcome numbers = train({"1", "0"});
  EXPECT_EQ(numbers.json().at(0)["matching"].dump(), R"({"0":"NEGATIVE","1":"POSITIVE"})");
  EXPECT_THAT(numbers.err, HasSubstr("labels 0 = NEGATIVE, 1 = POSITIVE"));
}

TEST_F(LabelCommands, ThreeNumbersStayTheirOwnNames) {
  const Outcome named = train({"0", "1", "2"}, "", "$MODELS/bert");
  EXPECT_EQ(reported(named, "labels"), R"(["0","1","2"])");
  EXPECT_EQ(reported(named, "kept_labels"), "{}");
  EXPECT_EQ(reported(train({"0", "1", "2"}, "--labels good,bad,mixed", "$MODELS/bert"), "matching"),
            R"({"0":"good","1":"bad","2":"mixed"})");
  write_model("base", "bert", {{"id2label", {{"0", "LABEL_0"}, {"1", "LABEL_1"}, {"2", "LABEL_2"}}}});
  EXPECT_THAT(train({"0", "1", "2"}, "", "base").err, HasSubstr("head is kept"));
}

TEST_F(LabelCommands, TrainDoubtsTheSameNumbersAsEvaluate) {
  write("names.csv", "text,label\na,bad\nb,mixed\nc,good\n");
  write("numbers.csv", "text,label\na,0\nb,1\n");
  expect_refusal(
      shell("attend train -m $MODELS/bert -i names.csv --labels bad,mixed,good --eval numbers.csv -o m"),
      "numbers.csv", "ambiguous", "names");
}

TEST_F(LabelCommands, AReportShowsEachSpelling) {
  EXPECT_EQ(reported(train({"US", "us", "uk"}), "matching"), R"({"US":"US","uk":"uk","us":"US"})");
}

TEST_F(LabelCommands, ScoresAndListsAreClassesOnlyIfDeclared) {
  expect_refusal(train({"1", "0.133", "2.5"}), "line 3", "regression", "--labels");
  expect_refusal(train({"1.1", "1.10"}), "regression");
  for (const std::vector<std::string>& labels : {std::vector<std::string>{"joy", "joy,neutral"},
                                                 {"joy", "anger|joy"},
                                                 {"1,2", "1,20"},
                                                 {"3", "1,0"},
                                                 {"[1]", "[1 2]"}})
    expect_refusal(train(labels), "multi-label", "--labels");
  EXPECT_EQ(reported(train({"1.10", "1.1"}, "--labels 1.1,1.10"), "matching"),
            R"({"1.1":"1.1","1.10":"1.10"})");
  EXPECT_EQ(reported(train({"1,20", "1,2", "3"}, R"(--labels '"1,2",3,"1,20"')"), "labels"),
            R"(["1,2","3","1,20"])");
  EXPECT_EQ(reported(evaluate({"1,20"}, "model"), "matching"), R"({"1,20":"1,20"})");
}

TEST_F(LabelCommands, EvaluateTakesTheFileThatTrainTook) {
  EXPECT_EQ(reported(train({"A", "A-", "B"}), "labels"), R"(["A","A-","B"])");
  EXPECT_EQ(reported(evaluate({"A", "A-", "B"}, "model"), "matching"), R"({"A":"A","A-":"A-","B":"B"})");
  ASSERT_EQ(train({"A", "B"}).status, 0);
  expect_refusal(evaluate({"A", "A-", "B"}, "model"), "line 3", "\"A-\"");
}

TEST_F(LabelCommands, EvaluateRefusesAmbiguousNumbers) {
  expect_refusal(evaluate({"0", "1"}, "$MODELS/bert"), "ambiguous", "--labels");
  expect_refusal(evaluate({"1", "2"}, "$MODELS/bert"), "ambiguous", "--labels");
  EXPECT_EQ(reported(evaluate({"0", "1"}, "$MODELS/bert", "--labels 0,none,1"), "matching"),
            R"({"0":"bad","1":"good"})");
  EXPECT_THAT(with_labels({"2", "0", "1"}, "evaluate -m $MODELS/bert").out,
              HasSubstr("0 = bad, 1 = mixed, 2 = good\n"));
}

TEST_F(LabelCommands, EvaluateJudgesNumbersByTheWholeInput) {
  // Each text fills a batch.
  const std::string text = "good" + std::string(40'000, ' ') + "film";
  write("sorted.csv", concat("text,label\n", text, ",0\n", text, ",1\n"));
  for (const char* input : {"-i sorted.csv", "--format csv <sorted.csv"}) {
    const std::string command = concat("attend evaluate --json --threads 1 ", input, " -m $MODELS/");
    EXPECT_EQ(reported(shell(command + "distilbert"), "count"), "2");
    expect_refusal(shell(command + "bert"), "ambiguous");
  }
  EXPECT_EQ(shell("attend evaluate --threads 1 -i sorted.csv -m $MODELS/bert -o a.csv || ls a.csv*").out, "");
}

TEST_F(LabelCommands, EvaluateRefusesNamesThatContradictTheModel) {
  for (const char* listed : {"positive,negative", "pos,neg", "other,Negative"})
    expect_refusal(evaluate({"positive", "negative"}, "$MODELS/distilbert", concat("--labels ", listed)),
                   "contradicts");
  expect_refusal(evaluate({"a"}, "$MODELS/distilbert", "--labels a,b,c"), "3 names");
  EXPECT_EQ(reported(evaluate({"1", "0"}, "$MODELS/distilbert", "--labels 1,0"), "matching"),
            R"({"0":"POSITIVE","1":"NEGATIVE"})");
}

TEST_F(LabelCommands, ATaggersLabelsAndHeadAreNotTheClassifiers) {
  write_model("tagger", "distilbert", {{"architectures", {"DistilBertForTokenClassification"}}});
  const Outcome outcome = train({"0", "1"}, "", "tagger");
  EXPECT_EQ(reported(outcome, "labels"), R"(["0","1"])");
  EXPECT_EQ(reported(outcome, "kept_labels"), "{}");
  EXPECT_EQ(shell("attend classify -m model good").status, 0);
  const Outcome page = shell("attend explain -m tagger good -o -");
  EXPECT_EQ(page.status, 0) << page.err;
  EXPECT_THAT(page.out, ::testing::Not(HasSubstr("POSITIVE")));
}

}  // namespace
}  // namespace attend::testing
