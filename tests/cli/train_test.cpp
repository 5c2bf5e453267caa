// `attend train` and the fine-tuning examples, as real programs on the tiny models.
#include <array>
#include <csignal>

#include "attend/cpu/build_info.hpp"
#include "tasks/editable_model.hpp"
#include "workspace.hpp"

namespace attend::testing {
namespace {

class TrainCommand : public Workspace {
 protected:
  /// 96 reviews whose label follows from one word.
  void SetUp() override {
    Workspace::SetUp();
    const std::array things{"film", "movie", "plot", "cast", "music", "ending"};
    const std::array words{"awful", "great", "dull", "witty", "bad", "good", "cold", "warm"};
    std::string rows = "text,label\n";
    for (std::size_t i = 0; i < 96; ++i)
      rows +=
          concat("the ", things[i / 16], i / 8 % 2 ? " was very " : " is ", words[i % 8], ',', i % 2, '\n');
    write("reviews.csv", rows);
  }

  static std::string train(const std::string& flags, const std::string& input = "reviews.csv") {
    return concat("attend train --model \"$MODELS/distilbert\" --input ", input, " --json ", flags);
  }

  std::vector<Json> lines_of(const std::string& script) const {
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.json();
  }

  std::string weights(const std::string& model) const {
    return contents(folder / model / "model.safetensors");
  }

  /// Runs `script` once a run has printed two steps. It cannot finish before that: its steps print more than
  /// a pipe holds.
  Outcome during_run(const std::string& script, const std::string& flags) const {
    return shell(concat("mkfifo steps\nTMPDIR=$PWD ", train(flags),
                        " >steps &\nexec <steps\nread a; read b\n", script, "\ncat >/dev/null\nwait $!"));
  }
  Outcome interrupt(const std::string& signal, const std::string& flags) const {
    return during_run("kill -" + signal + " $!", flags);
  }

  void expect_resumes_exactly(const std::string& signal, int number, const std::string& checkpoints) const {
    const std::string flags = "--batch-size 1 --epochs 6 --threads 1 ";
    const auto unbroken = lines_of(train(flags + "-o unbroken"));
    EXPECT_EQ(interrupt(signal, flags + "-o broken " + checkpoints).status, 128 + number);
    EXPECT_FALSE(exists(folder / "broken/model.safetensors"));

    const std::string checkpoint = contents(folder / "broken/training.checkpoint");
    expect_refusal(shell(train(flags + "-o broken/ --overwrite")), "broken/training.checkpoint", "--resume");
    expect_refusal(shell(train(flags + "-o broken --resume --seed 5")), "broken/training.checkpoint");
    EXPECT_TRUE(contents(folder / "broken/training.checkpoint") == checkpoint);

    const auto resumed = lines_of(train(flags + "-o broken --resume"));
    ASSERT_FALSE(resumed.empty());
    EXPECT_GT(resumed.front()["step"], 1);
    EXPECT_EQ(resumed.back()["loss"], unbroken.back()["loss"]);
    EXPECT_TRUE(weights("broken") == weights("unbroken"));
    EXPECT_EQ(contents(folder / "broken/loss.svg"), contents(folder / "unbroken/loss.svg"));
    EXPECT_EQ(shell("ls -A broken").out, shell("ls -A unbroken").out);
  }
};

TEST_F(TrainCommand, LearnsAndSavesAModelThatScoresTheSame) {
  for (const std::string head : {"standard", "linear"}) {
    const auto lines = lines_of(train(
        "--eval reviews.csv --epochs 12 --batch-size 8 --learning-rate 3e-3 --head " + head + " -o " + head));
    ASSERT_EQ(lines.size(), 12 * 13);  // an epoch is twelve steps and a score
    EXPECT_EQ(lines[11]["step"], 12);
    EXPECT_EQ(lines[12]["epoch"], 1);
    EXPECT_EQ(lines[12]["count"], 96);
    EXPECT_GT(lines.back()["accuracy"], 0.9);
    EXPECT_EQ(lines_of("attend evaluate --json -i reviews.csv -m " + head).at(0)["confusion"],
              lines.back()["confusion"]);
    EXPECT_THAT(contents(folder / head / "loss.svg"), ::testing::EndsWith("</svg>\n"));
  }
}

TEST_F(TrainCommand, ReportsEachStepAlone) {
  const Outcome outcome =
      shell(train("-o model --no-shuffle --batch-size 8 --max-steps 2 --schedule constant"));
  const auto steps = outcome.json();
  ASSERT_EQ(steps.size(), 2) << outcome.err;
  EXPECT_EQ(steps[0]["tokens"], 8 * 6);  // four words and two special tokens
  EXPECT_EQ(steps[1]["tokens"], 8 * 7);
  EXPECT_EQ(steps[0]["learning_rate"], 5e-5);
  EXPECT_GT(steps[1]["seconds"], 0);
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("step 2/2  loss [0-9.]+ .* tokens/s  0:00 left"));
}

TEST_F(TrainCommand, HeedsEveryFlagOfTheRecipeButNotTheThreads) {
  const auto trained = [&](const std::string& flags) {
    lines_of(train("-o model --overwrite " + flags));
    return weights("model");
  };
  const std::string usual = trained("--threads 1");
  EXPECT_TRUE(trained("--threads 3 --resume") == usual);
  for (const char* flags :
       {"--learning-rate 1e-4", "--schedule constant", "--weight-decay 1", "--clip 1e-4", "--seed 1",
        "--dropout 0", "--no-shuffle", "--freeze-encoder", "--optimizer transformers"}) {
    EXPECT_FALSE(trained(flags) == usual) << flags;
  }
  // Without an instruction of its own, bf16 may be computed in fp32.
  const bool bf16_differs = trained("--precision bf16") != usual;
  EXPECT_TRUE(bf16_differs || !build_info().fast_bf16);
  EXPECT_EQ(trained("--precision int16") != usual, build_info().fast_int16);
}

TEST_F(TrainCommand, PointsAtALabelThatOccursOnce) {
  write("a.csv", "text,label\na,up\nb,up\nc,up.\nd,down\ne,down\n");
  EXPECT_THAT(shell(train("-o model", "a.csv")).err,
              ::testing::HasSubstr("a.csv, line 4: only this row has the label \"up.\""));
}

TEST_F(TrainCommand, RefusesBadInputBeforeTheFirstStep) {
  const auto refused = [&](const std::string& script, const auto&... parts) {
    const Outcome outcome = shell(script);
    expect_refusal(outcome, parts...);
    EXPECT_EQ(outcome.out, "");
    EXPECT_FALSE(exists(folder / "model"));
  };
  write("missing.csv", "text,label\na,x\nb,y\nc, \n");
  write("one.csv", "text,label\na,x\nb,X\n");
  write("two.csv", "text,label\na,x\nb,y\n");
  write("other.csv", "text,label\na,x\nb,z\n");
  write("empty.csv", "text,label\n");
  refused(train("-o model", "missing.csv"), "missing.csv, line 4", "label");
  write("mixed.csv", "text,label\na,0\nb,n/a\nc,1\n");
  refused(train("-o model", "mixed.csv"), "mixed.csv, line 3", "n/a", "--labels");
  refused(train("-o model --precision int8"), "--precision", "{fp32,bf16,int16}");
  refused(train("-o model", "one.csv"), "one.csv, line 2", "two classes");
  refused(train("-o model", "empty.csv"), "empty.csv holds no texts");
  refused(train("-o model --eval other.csv", "two.csv"), "other.csv, line 3", "\"z\"", "x, y");
  refused(train("-o model --eval other.csv"), "other.csv, line 2", "\"x\"");
  refused(train("-o model --labels x,x", "two.csv"), "listed twice");
  refused(train("-o two.csv/model"), "two.csv");
  refused("ln -s gone link\n" + train("-o link"), "link");
  refused(train("-o model/below/", "one.csv"), "two classes");
  refused(train(""), "--output");
  for (const std::string flag : {"--epochs=0", "--batch-size=-1", "--learning-rate=nan", "--dropout=1",
                                 "--clip=-1", "--seed=-1", "--head=deep"})
    refused(train("-o model " + flag), flag.substr(0, flag.find('=')));
}

TEST_F(TrainCommand, ReplacesAModelOnlyOnRequest) {
  lines_of(train("-o model"));
  const std::string first = weights("model");
  expect_refusal(shell(train("-o model --seed 1")), "model", "overwrite");
  EXPECT_TRUE(weights("model") == first);
  lines_of("attend train -m model -o model -i reviews.csv --overwrite");
  EXPECT_FALSE(weights("model") == first);
}

TEST_F(TrainCommand, FinishesThoughNobodyReadsItsOutput) {
  EXPECT_EQ(lines_of(train("-o model --batch-size 1 --epochs 6 --threads 1 | head -n 1")).size(), 1);
  EXPECT_TRUE(exists(folder / "model/model.safetensors"));
}

TEST_F(TrainCommand, ResumesAfterSigkill) {
  expect_resumes_exactly("KILL", SIGKILL, "--checkpoint-seconds 0");
}
TEST_F(TrainCommand, ResumesAfterCtrlC) { expect_resumes_exactly("INT", SIGINT, ""); }

TEST_F(TrainCommand, KeepsItsWorkWhenTheTerminalCloses) {
  std::signal(SIGHUP, SIG_DFL);  // the tests themselves may run under nohup
  EXPECT_EQ(interrupt("HUP", "-o model --batch-size 1 --epochs 6 --threads 1").status, 128 + SIGHUP);
  EXPECT_TRUE(exists(folder / "model/training.checkpoint"));
}

TEST_F(TrainCommand, RefusesASecondRunIntoOneFolderUntilTheFirstIsKilled) {
  const std::string flags = "--batch-size 1 --epochs 6 --threads 1 ";
  expect_refusal(shell(concat("mkfifo steps\n", train(flags + "-o model"), " >steps 2>log &\n",
                              "exec <steps\nread a\n", train("-o ./model/ --resume --overwrite"),
                              "\nstatus=$?\nkill -KILL $!\nwait $! 2>log\nexit $status")),
                 "another run", "model");
  EXPECT_EQ(lines_of(train("-o model")).size(), 3);
}

TEST_F(TrainCommand, ResumeReplacesItsOwnModelAndNoOther) {
  const std::string flags = "--checkpoint-seconds 0 --resume -o ";
  lines_of(train(flags + "unbroken"));
  write("model/loss.svg/obstacle", "");  // stops the run just after it has saved the model
  EXPECT_EQ(shell(train(flags + "model")).status, 1);
  ASSERT_TRUE(weights("model") == weights("unbroken"));

  lines_of("rm -r model/loss.svg\ncp -r unbroken other\ncp model/training.checkpoint other");
  expect_refusal(shell(train(flags + "other")), "other", "overwrite");
  EXPECT_EQ(lines_of(train(flags + "model")).size(), 1);
  EXPECT_TRUE(weights("model") == weights("unbroken"));
  EXPECT_EQ(shell("ls -A model").out, shell("ls -A unbroken").out);
  expect_refusal(shell(train(flags + "model")), "model", "overwrite");
}

TEST_F(TrainCommand, KeepsTheLastCheckpointWhenTheNextCannotBeWritten) {
  const std::string flags = "-o model --batch-size 1 --epochs 6 --threads 1 ";
  EXPECT_EQ(interrupt("TERM", flags).status, 128 + SIGTERM);
  const std::string checkpoint = contents(folder / "model/training.checkpoint");
  const Outcome outcome = shell("ulimit -f 16\n" + train(flags + "--resume --checkpoint-seconds 0"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("too large"));
  EXPECT_TRUE(contents(folder / "model/training.checkpoint") == checkpoint);
}

TEST_F(TrainCommand, GoesOnThoughACheckpointCannotBeWritten) {
  lines_of(train("-o unbroken"));
  write("model/training.checkpoint.partial/obstacle", "");
  EXPECT_THAT(shell(train("-o model --checkpoint-seconds 0")).err,
              ::testing::HasSubstr("the model is saved"));
  EXPECT_TRUE(weights("model") == weights("unbroken"));
}

TEST_F(TrainCommand, GoesOnThoughItsEvaluationFails) {
  // One word, which only the evaluation has, makes the model overflow.
  const std::size_t word = lines_of("attend tokenize --json -m $MODELS/distilbert not").at(0)["ids"][1];
  EditableModel base("distilbert");
  RawTensor& table = base.tensors.at("distilbert.embeddings.word_embeddings.weight");
  const std::size_t row_bytes = table.shape[1] * sizeof(float);
  table.bytes.replace(word * row_bytes, row_bytes, row_bytes, '\x7e');
  write_model("base", "distilbert", Json::object());
  write("base/model.safetensors", safetensors_bytes(base.tensors));
  write("test.csv", "text,label\nnot,0\n");
  const Outcome outcome =
      shell("attend train -m base -i reviews.csv --eval test.csv --epochs 2 -o model --json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.json().size(), 6);
  EXPECT_THAT(outcome.err, ::testing::EndsWith("the model is saved in model\n"));
  EXPECT_EQ(shell("attend classify -m model good").status, 0);
}

TEST_F(TrainCommand, KeepsAModelThatCannotBeSavedInItsFolder) {
  const std::string flags = "--batch-size 1 --epochs 6 --threads 1 -o ";
  const std::string intrude = "cp $MODELS/bert/config.json $MODELS/bert/model.safetensors ";
  EXPECT_THAT(during_run(intrude + "model", flags + "model").err, ::testing::HasSubstr("--resume"));
  EXPECT_TRUE(weights("model") == contents(fixture("models/bert/model.safetensors")));
  const auto resumed =
      lines_of("rm steps\n" + train(flags + "model --resume --overwrite --eval reviews.csv"));
  ASSERT_EQ(resumed.size(), 1);  // no step is left, only the score
  EXPECT_EQ(resumed[0]["epoch"], 6);

  write("other/training.checkpoint.partial/obstacle", "");
  EXPECT_THAT(during_run(intrude + "other", flags + "other").err, ::testing::HasSubstr("/attend-model-"));
  EXPECT_EQ(shell("cmp attend-model-*/model.safetensors model/model.safetensors").status, 0);
}

TEST_F(TrainCommand, ResumesFormat1WithItsStoredLabels) {
  // Version 0.1.0 wrote these checkpoints after step 2, and gave these losses in the steps after it.
  const auto expect_resumes = [&](const std::string& run, const std::string& flags, const char* matching,
                                  const std::vector<double>& losses) {
    const std::string stored = fixture("training/format-1/" + run).string();
    write(run + "/training.checkpoint", contents(stored + ".checkpoint"));
    const auto lines = lines_of(
        concat("attend train --resume --json --epochs 2 --batch-size 2 --schedule constant ",
               "--learning-rate 0.01 -i '", stored, ".csv' --eval '", stored, ".csv' -o ", run, flags));
    ASSERT_EQ(lines.size(), 6);
    EXPECT_EQ(lines.front()["matching"], Json::parse(matching));
    EXPECT_EQ(lines.back()["matching"], Json::parse(matching));
    std::vector<double> found;
    for (const Json& line : lines) {
      if (line.contains("loss")) found.push_back(line["loss"]);
    }
    EXPECT_THAT(found, ::testing::Pointwise(::testing::DoubleNear(2e-3), losses));
  };
  expect_resumes("numbered", " -m $MODELS/bert", R"({"0": "bad", "1": "mixed", "2": "good"})",
                 {3.24813, 2.11113, 5.64742, 1.79360});
  expect_resumes("merged", " -m $MODELS/distilbert --freeze-encoder",
                 R"({"1.1": "1.1", "1.10": "1.1", "2.5": "2.5"})", {0.03263, 1.20632, 0.07327, 0.25628});
}

TEST_F(TrainCommand, MatchesTheImdbExampleGivenItsRecipe) {
  const Outcome example = shell("imdb_finetune \"$MODELS/distilbert\" reviews.csv reviews.csv example");
  ASSERT_EQ(example.status, 0) << example.err;
  const auto lines = lines_of(train(
      "-o command --eval reviews.csv --head linear --optimizer transformers --schedule constant --clip 0"));
  EXPECT_TRUE(weights("example") == weights("command"));
  EXPECT_THAT(example.out,
              ::testing::EndsWith(concat("test accuracy ", lines.back()["accuracy"].get<double>(), '\n')));
}

TEST_F(TrainCommand, MatchesTwoMpiRanksToRounding) {
#ifdef ATTEND_MPIEXEC
  // Open MPI stays on this machine, and runs in a container with one CPU too. Its own leaks are not ours.
  const Outcome two = shell(
      "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "
      "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo ASAN_OPTIONS=detect_leaks=0\n"
      "'" ATTEND_MPIEXEC "' -n 2 mpi_finetune \"$MODELS/distilbert\" reviews.csv two");
  ASSERT_EQ(two.status, 0) << two.err;
  std::istringstream printed(two.out);
  for (const Json& step : lines_of(train("-o one"))) {
    std::string word;
    double loss = 0;
    printed >> word >> word >> word >> loss;
    EXPECT_NEAR(loss, step["loss"].get<double>(), 2e-5);
  }
  const auto logit = [&](const std::string& model) {
    return lines_of("attend classify --json 'the plot is dull' -m " + model).at(0)["logits"][0].get<double>();
  };
  EXPECT_NEAR(logit("two"), logit("one"), 2e-5);
  EXPECT_GT(std::abs(logit("two") - logit("\"$MODELS/distilbert\"")), 1e-3);
#else
  GTEST_SKIP() << "MPI was not found";
#endif
}

}  // namespace
}  // namespace attend::testing
