// --csv and --output.
#include "cli/workspace.hpp"
#include "results/csv.hpp"

namespace attend::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Results : public Workspace {
 protected:
  Outcome classify(const std::string& flags) const {
    return shell("attend classify -m \"$MODELS/distilbert\" " + flags);
  }

  /// The table as a pipe gets it, with only the first letter of each prediction and none of its numbers.
  std::string table(const std::string& flags) const {
    return classify(flags + " --csv | sed 's/,prediction,.*//; s/\\([NP]\\)[A-Z]*TIVE,.*/\\1/'").out;
  }
};

TEST(Csv, FormulasStayTextAndNumbersStayNumbers) {
  const auto written = [](const std::string& cell) {
    return cli::csv_row({&cell, 1}, {}, {.for_file = true});
  };
  for (const std::string cell :
       {"=1+1", "+A1", "-2+3", "@SUM(A1)", "- dull", "-inf", "-E1", "=5", "＝1", "\u00a0=1"})
    EXPECT_EQ(written(cell), '\'' + cell + '\n');
  for (const std::string cell : {"-5", "-0.25", "+3", "-1.5e-07", "-7%", "-", "a=b", ""})
    EXPECT_EQ(written(cell), cell + '\n');
  EXPECT_EQ(written("-1.234,50"), "\"-1.234,50\"\n");
  EXPECT_EQ(written("\t=A1&\"b\""), "\"'\t=A1&\"\"b\"\"\"\n");
}

TEST_F(Results, ATableKeepsTheColumnsOfEveryFormat) {
  write("a.csv", "Films\nid;Review;=x;\n-7;A great film!;\"a\nb\";\n;;;\n8;good;-;\n");
  EXPECT_EQ(table("-i a.csv"), "id,Review,'=x\n-7,A great film!,\"a\nb\",P\n8,good,-,N\n");
  write("b.csv", "text\ngood\n\ngood\n");
  EXPECT_EQ(table("-i b.csv"), "text\ngood,N\n,N\ngood,N\n");
  write("c.csv", "id,text\n");
  EXPECT_EQ(table("-i c.csv"), "id,text\n");
  EXPECT_THAT(classify("-i c.csv").err, HasSubstr("c.csv holds no texts"));
  EXPECT_EQ(table("good 'A great film!'"), "text\ngood,N\nA great film!,P\n");
  write("films/pos/1.txt", "good");
  EXPECT_EQ(table("-i films"), "file,label,text\nfilms/pos/1.txt,pos,good,N\n");

  write("a.jsonl", R"({"z": 1.50, "text": "good", "a": [1, {"b:": null, "c": []}, "d"]})"
                   "\n"
                   R"({"Text": "good", "new": 1, "z": null})");
  EXPECT_EQ(table("-i a.jsonl"), R"(z,text,a
1.50,good,"[1,{""b:"":null,""c"":[]},""d""]",N
,good,,N
)");
  EXPECT_THAT(classify("-i a.jsonl --csv").err, HasSubstr("line 2: the table leaves out \"new\""));
}

TEST_F(Results, ATableHasTheNumbersOfJson) {
  const Json answer = classify("good --json").json().at(0);
  const std::string negative = answer["scores"][0].dump(), positive = answer["scores"][1].dump();
  EXPECT_EQ(classify("good -o a.tsv").out, "");
  EXPECT_EQ(
      contents(folder / "a.tsv"),
      concat("\ufefftext\tprediction\tscore\tscore_NEGATIVE\tscore_POSITIVE\ttruncated\ngood\tNEGATIVE\t",
             negative, '\t', negative, '\t', positive, "\tfalse\n"));
  EXPECT_EQ(classify("good -o a.jsonl; cat a.jsonl").json().at(0), answer);
  expect_refusal(classify("good -o a.xlsx"), "a.xlsx", ".csv");
  expect_refusal(classify("good --csv --json"), "--csv", "--json");
}

TEST_F(Results, OnlyAFileGetsAByteOrderMarkAndControlCharacters) {
  EXPECT_THAT(classify("--csv 'é\x1b[2J'").out, StartsWith("\ufefftext,"));
  EXPECT_THAT(classify("--csv 'é\x1b[2J'").out, HasSubstr("\né\x1b[2J,"));
  EXPECT_THAT(classify("--csv 'é\x1b[2J' | cat").out,
              ::testing::AllOf(StartsWith("text,"), HasSubstr("\né\\u001b[2J,")));
}

TEST_F(Results, TakenNamesGetANumber) {
  ASSERT_EQ(classify("good -o 1.csv").status, 0);
  EXPECT_THAT(classify("-i 1.csv -o 2.csv").err, HasSubstr("prediction_2"));
  EXPECT_THAT(classify("-i 2.csv --csv | head -n 1").out,
              EndsWith(",truncated_2,prediction_3,score_3,score_NEGATIVE_3,score_POSITIVE_3,truncated_3\n"));
}

TEST_F(Results, OtherSubcommandsWriteTables) {
  write("a.csv", "text,label\nA great film!,1\ngood,1\n");
  EXPECT_EQ(shell("attend evaluate -m $MODELS/distilbert -i a.csv -o b.csv --json").json().at(0)["accuracy"],
            0.5);
  EXPECT_EQ(shell("cut -d, -f2,3,8 b.csv").out,
            "label,prediction,correct\n1,POSITIVE,true\n1,NEGATIVE,false\n");

  const std::string embed = "attend embed -m $MODELS/bert -i a.csv ";
  const Outcome last_column = shell(embed + "--csv | cut -d, -f27- | sed '1s/.*/\"&\"/'");
  EXPECT_EQ(last_column.json(),
            (std::vector<Json>{"embedding_23", shell(embed + "--json").json()[0]["embedding"][23],
                               shell(embed + "--json").json()[1]["embedding"][23]}));

  const std::string rerank = "attend rerank -m $MODELS/bert-linear-head -q plot -i a.csv ";
  const bool first_wins = shell(rerank + "--json").json().at(0)["index"] == 0;
  EXPECT_EQ(shell(rerank + "--csv | cut -d, -f1,3").out,
            first_wins ? "text,index\nA great film!,0\ngood,1\n" : "text,index\ngood,1\nA great film!,0\n");
}

TEST_F(Results, TheInputIsNeverOverwritten) {
  write("a.csv", "text\ngood\n");
  write("films/pos/1.txt", "good");
  ASSERT_EQ(shell("ln -s a.csv soft.csv; ln a.csv hard.csv; ln -s films/pos pos").status, 0);
  for (const char* flags :
       {"-i a.csv -o soft.csv", "-i a.csv -o hard.csv", "-o a.csv <a.csv", "-i a.csv >>a.csv"})
    expect_refusal(classify(flags), "is the input");
  expect_refusal(classify("-i films/ -o pos/new.csv"), "inside the input folder");
  expect_refusal(shell("attend explain -m $MODELS/bert -i films -o films/pos/1.txt"),
                 "inside the input folder");
  EXPECT_EQ(classify("-i films -o films.csv").status, 0);
  EXPECT_EQ(shell("cat a.csv films/pos/*").out, "text\ngood\ngood");
}

TEST_F(Results, AFileIsReplacedWholeOrNotAtAll) {
  write("to/a.csv", "old");
  write("bad.csv", "id,text\n1,good\n2\n");
  expect_refusal(classify("-i bad.csv -o to/a.csv"), "bad.csv, line 3");
  expect_refusal(classify("good -o to"), "cannot open to");
  expect_refusal(classify("good -o absent/a.csv"), "cannot write absent/a.csv: No such");
  EXPECT_EQ(shell("ls to; cat to/a.csv").out, "a.csv\nold");

  ASSERT_EQ(shell("chmod 600 to/a.csv; ln -s to/a.csv link.csv").status, 0);
  EXPECT_EQ(classify("good -o link.csv").status, 0);
  EXPECT_THAT(shell("ls -l to/a.csv; cat to/a.csv").out,
              ::testing::AllOf(StartsWith("-rw-------"), HasSubstr("good")));
}

TEST_F(Results, MessagesStayOutOfTheFileWhenStderrIsClosed) {
  write("a.csv", "text,score\ngood,1\n");
  EXPECT_EQ(classify("-i a.csv -o b.csv 2>&-").status, 0);
  EXPECT_THAT(contents(folder / "b.csv"), StartsWith("\ufefftext,score,prediction_2"));
}

}  // namespace
}  // namespace attend::testing
