// Closed pipes, full disks, hostile names and other locales, in every subcommand.
#include "cli/workspace.hpp"

namespace attend::testing {
namespace {

class Faults : public Workspace {
 protected:
  void SetUp() override {
    Workspace::SetUp();
    write("a.csv", "text,label\ngood,\"1,0\"\nbad,\"0,0\"\n");
  }

  /// All of them print results.
  const std::vector<std::string> commands{
      "attend --version",
      "attend classify --help",
      "attend classify -m $MODELS/distilbert -i a.csv",
      "attend classify -m $MODELS/distilbert -i a.csv --csv",
      "attend evaluate -m $MODELS/distilbert -i a.csv",
      "attend embed -m $MODELS/bert good --json",
      "attend rerank -m $MODELS/bert-linear-head -q plot good",
      "attend explain -m $MODELS/bert good -o -",
      "attend tokenize -m $MODELS/bert good",
      "attend generate -m $MODELS/llama --max-tokens 3 --temperature 0.5 --seed 1 good",
      "attend info -m $MODELS/bert",
      "attend train -m $MODELS/distilbert -i a.csv --eval a.csv --learning-rate 0.001 -o model --overwrite"};
};

TEST_F(Faults, AClosedPipeEndsQuietly) {
  ASSERT_EQ(shell("mkfifo pipe").status, 0);
  for (const std::string& command : commands) {
    const Outcome outcome = shell("exec 3<>pipe 4>pipe 3<&-\n" + command + " >&4");
    EXPECT_EQ(outcome.status, 0) << command;
    EXPECT_THAT(outcome.err, ::testing::Not(::testing::HasSubstr("cannot"))) << command;
  }
}

TEST_F(Faults, NoSubcommandIgnoresARevision) {
  for (const std::string& command : commands) {
    if (!command.contains("$MODELS")) continue;
    expect_refusal(shell(command + " --revision v2"), "--revision", "folder");  // a folder has no revisions
  }
}

TEST_F(Faults, AFullStdoutIsAnError) {
  if (!std::filesystem::exists("/dev/full")) GTEST_SKIP() << "there is no /dev/full";
  for (const std::string& command : commands) {
    const Outcome outcome = shell(command + " >/dev/full");
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr("cannot write the output: No space")) << command;
  }
}

TEST_F(Faults, AFullDiskKeepsTheOldFile) {
  write("long.txt", std::string(5000, 'a'));
  write("to/old", "old");
  const std::string limited = "ulimit -f 2; attend ";
  expect_refusal(shell(limited + "explain good -m $MODELS/bert -o to/old"), "to/old", "too large");
  EXPECT_EQ(shell("ls to; cat to/old").out, "old\nold");
  expect_refusal(shell(limited + "classify good $(cat long.txt) -m $MODELS/bert -o to/old"), "too large",
                 "results so far");
  EXPECT_EQ(shell("cat to/old; grep -c ^good, to/old.*.incomplete").out, "old1\n");
}

TEST_F(Faults, TrainingSavesItsModelThoughItsOutputFails) {
  for (const char* ending : {" >/dev/full", " --json >&-", " --json >&- 2>&-"}) {
    if (!std::filesystem::exists("/dev/full")) GTEST_SKIP() << "there is no /dev/full";
    EXPECT_EQ(shell("rm -rf model; " + commands.back() + " --epochs 2" + ending).status, 1) << ending;
    EXPECT_EQ(shell("attend classify -m model good && ls model/loss.svg").status, 0) << ending;
    EXPECT_FALSE(exists(folder / "model/training.checkpoint"));
  }
}

TEST_F(Faults, AFullDiskKeepsTheOldModel) {
  const std::string list = "cksum model/*; ls -d model*";
  ASSERT_EQ(shell(commands.back()).status, 0);
  const std::string before = shell(list).out;
  for (const char* output : {"model", "new"}) {
    const Outcome outcome = shell(
        concat("ulimit -f 16; attend train -m $MODELS/distilbert -i a.csv --overwrite --seed 1 -o ", output));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, ::testing::HasSubstr("too large"));
  }
  EXPECT_EQ(shell(list).out, before);
  EXPECT_EQ(shell("ls -A | grep new").out, "");
}

TEST_F(Faults, LabelsAndMessagesHoldNoControlCharacters) {
  write("\x1b.csv", "text,label,\x1b\ngood\x1b,a\x1b[2J,\nbad,b\u009b,\n");
  const Outcome outcome = shell(R"(file=$(printf '\033').csv
    attend train -m $MODELS/distilbert -i $file --eval $file -o model
    for form in '' --json --csv; do attend classify -m model -i $file $form | cat; done
    attend evaluate -m model -i $file; attend info -m model; attend explain -m model good -o -
    attend evaluate -m $MODELS/bert -i $file; attend classify -i $file --text-column x -m model
    attend classify --$file)");
  EXPECT_THAT(outcome.out, ::testing::HasSubstr("score_a\\u001b[2J"));
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("\\u001b.csv, line 2"));
  for (const char* raw : {"\x1b", "\u009b"})
    EXPECT_EQ((outcome.out + outcome.err).find(raw), std::string::npos);
}

TEST_F(Faults, ADecimalCommaChangesNoNumber) {
  const std::string german = "export LOCPATH=$PWD LC_ALL=de_DE\n";
  if (shell("localedef -i de_DE -f ISO-8859-1 ./de_DE\n" + german + "locale decimal_point").out != ",\n")
    GTEST_SKIP() << "localedef cannot make a German locale";
  for (const std::string& command : commands) {
    EXPECT_EQ(shell("rm -rf model\n" + german + command + "; LC_ALL=C cksum model/*").out,
              shell("rm -rf model\n" + command + "; cksum model/*").out)
        << command;
  }
}

}  // namespace
}  // namespace attend::testing
