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
  write("a.csv", "text,label\nA great film!,pos\ngood,pos\n");
  EXPECT_EQ(shell("attend evaluate -m $MODELS/distilbert -i a.csv -o b.csv --json").json().at(0)["accuracy"],
            0.5);
  EXPECT_EQ(shell("cut -d, -f2,3,8 b.csv").out,
            "label,prediction,correct\npos,POSITIVE,true\npos,NEGATIVE,false\n");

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
  ASSERT_EQ(shell("rm to/a.csv.*.incomplete").status, 0);
  expect_refusal(classify("good -o to"), "cannot open to");
  expect_refusal(classify("good -o absent/a.csv"), "cannot write absent/a.csv: No such");
  EXPECT_EQ(shell("ls to; cat to/a.csv").out, "a.csv\nold");

  ASSERT_EQ(shell("chmod 600 to/a.csv; ln -s to/a.csv link.csv").status, 0);
  EXPECT_EQ(classify("good -o link.csv").status, 0);
  EXPECT_THAT(shell("ls -l to/a.csv; cat to/a.csv").out,
              ::testing::AllOf(StartsWith("-rw-------"), HasSubstr("good")));
}

TEST_F(Results, AFaultLeavesTheFinishedResultsInTheFileThatItNames) {
  write("bad.jsonl", "{\"text\": \"good\", \"label\": 0}\n{\"text\": \"bad\", \"label\": 1}\n\xe9\n");
  for (const char* command : {"classify -m $MODELS/bert", "evaluate -m $MODELS/distilbert",
                              "embed -m $MODELS/bert", "rerank -m $MODELS/bert-linear-head -q plot"}) {
    write("a.csv", "old");
    const Outcome outcome = shell(concat("attend ", command, " -i bad.jsonl -o a.csv"));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                ::testing::AllOf(HasSubstr("line 3"), EndsWith(shell("ls a.csv.*.incomplete").out)));
    EXPECT_EQ(shell("sed '1d; s/,.*//' a.csv.*.incomplete | sort; rm a.csv.*").out, "bad\ngood\n") << command;
    EXPECT_EQ(contents(folder / "a.csv"), "old");
  }
}

TEST_F(Results, AnEarlierRunsUnfinishedResultsStay) {
  write("run", "echo earlier >a.csv.$$.incomplete; exec attend classify -m \"$1\" good -o a.csv");
  EXPECT_EQ(shell("sh run $MODELS/bert && cat a.csv.*.incomplete").out, "earlier\n");
}

TEST_F(Results, AnInputWithNoTextsReplacesNothing) {
  write("header.csv", "text,label\n");
  for (const char* command :
       {"classify -m $MODELS/bert -o to/a.csv", "classify -m $MODELS/bert -o to/a.csv --json -i header.csv",
        "embed -m $MODELS/bert -o to/a.npy", "rerank -m $MODELS/bert-linear-head -q plot -o to/a.csv",
        "evaluate -m $MODELS/bert -o to/a.csv -i header.csv"}) {
    write("to/a.csv", "old");
    write("to/a.npy", "old");
    const Outcome outcome = shell(concat("false | attend ", command));
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, HasSubstr("holds no texts"));
    EXPECT_EQ(shell("ls to; cat to/*").out, "a.csv\na.npy\noldold") << command;
  }
}

TEST_F(Results, AnAppendedTableHasNoSecondByteOrderMark) {
  const std::string once = classify("good --csv").out, mark = "\ufeff";
  for (const char* flags : {"good --csv >>a.csv", "good -o /dev/fd/3 3>>a.csv"}) {
    write("a.csv", "");
    for (int run = 0; run < 2; ++run) ASSERT_EQ(classify(flags).status, 0);
    EXPECT_EQ(contents(folder / "a.csv"), once + once.substr(mark.size())) << flags;
  }
}

TEST_F(Results, EmbeddingsGoInANumpyFile) {
  // As numpy.save starts a float32 array of the shape (2, 24).
  std::string expected("\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (2, 24), }", 70);
  expected.resize(127, ' ');
  expected += '\n';
  const std::string embed = "attend embed -m $MODELS/bert ";
  for (const Json& line : shell(embed + "good bad --json").json()) {
    for (const float value : line.at("embedding").get<std::vector<float>>())
      expected.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  EXPECT_TRUE(shell(embed + "good bad -o e.npy && cat e.npy").out == expected);
  write("bad.txt", "good\nbad\n\xff\n");
  EXPECT_TRUE(shell(embed + "-i bad.txt -o e.NPY || cat e.NPY.*.incomplete").out == expected);

  EXPECT_THAT(shell(embed + "-o e.npy " + std::string(600, '!')).err, HasSubstr(" tokens: 1"));
  expect_refusal(shell(embed + "good --json -o e.npy"), ".npy", "--json");
  expect_refusal(shell("ln -s /dev/null null.npy; " + embed + "good -o null.npy"), "regular file");
}

TEST_F(Results, OtherBinaryFormatsAreRefusedByName) {
  write("a.csv", "text,label\ngood,0\nbad,1\n");
  for (const std::string command : {"classify", "evaluate", "embed", "rerank -q plot", "explain", "train"}) {
    for (const std::string name : {"e.parquet", "e.XLSX", "e.csv.gz", "e.npz", "e.pt", "e.npy"}) {
      if (command == "embed" && name == "e.npy") continue;
      expect_refusal(shell(concat("attend ", command, " -m $MODELS/distilbert -i a.csv -o ", name)),
                     "--output", name);
      EXPECT_FALSE(exists(folder / name)) << command;
    }
  }
}

TEST_F(Results, MessagesStayOutOfTheFileWhenStderrIsClosed) {
  write("a.csv", "text,score\ngood,1\n");
  EXPECT_EQ(classify("-i a.csv -o b.csv 2>&-").status, 0);
  EXPECT_THAT(contents(folder / "b.csv"), StartsWith("\ufefftext,score,prediction_2"));
}

}  // namespace
}  // namespace attend::testing
