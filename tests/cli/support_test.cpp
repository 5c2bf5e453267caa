#include <cmath>

#include "support/confusion.hpp"
#include "support/expect.hpp"
#include "support/output.hpp"
#include "support/progress.hpp"

namespace attend::cli {
namespace {

TEST(Output, ControlCharactersAreSpelledOut) {
  EXPECT_EQ(printable("é\x1b[2J\x7f\u009b\n\xff"), "é\\u001b[2J\\u007f\\u009b\\u000a\ufffd");
  EXPECT_EQ(printable("a\n\r", "\n"), "a\n\\u000d");
  EXPECT_EQ(excerpt("ééé", 2), "éé...");
}

TEST(Output, JsonHasShortFloatsAndNoNan) {
  EXPECT_EQ(JsonObject().add("a", std::vector{0.1F, 1e-10F, NAN, -INFINITY}).add("b", "\"\\\n\t").line(),
            R"({"a":[0.1,1e-10,null,null],"b":"\"\\\n\u0009"})"
            "\n");
}

TEST(Progress, ShowsRateAndTimeLeft) {
  EXPECT_EQ(progress_line("run", "texts", 120, 0.25, 30),
            "run [#####---------------] 25%  120 texts  4.0 texts/s  1:30 left");
  EXPECT_EQ(progress_line("run", "texts", 120, std::nullopt, 30), "run 120 texts  4.0 texts/s");
  EXPECT_THAT(progress_line("run", "texts", 1, 0.5, 3725), ::testing::EndsWith(" 1:02:05 left"));
}

TEST(ConfusionMatrix, ReportsShowTheMatching) {
  const ConfusionMatrix matrix({"no", "yes"});
  const std::vector<LabelMatch> matching{{"0", "no"}, {"yes", "yes"}};
  EXPECT_THAT(matrix.table(matching), ::testing::HasSubstr("\nlabels    0 = no, yes\n"));
  EXPECT_THAT(matrix.json(matching).line(), ::testing::HasSubstr(R"("matching":{"0":"no","yes":"yes"})"));
}

TEST(ConfusionMatrix, ScoresLeaveOutLabelsThatNeverOccur) {
  ConfusionMatrix matrix({"a", "b", "c"});
  for (int i = 0; i < 3; ++i) matrix.add(0, 0);
  matrix.add(0, 1);
  matrix.add(1, 1);
  EXPECT_DOUBLE_EQ(matrix.accuracy(), 0.8);
  EXPECT_DOUBLE_EQ(matrix.f1(0), 6.0 / 7);  // precision 1, recall 3/4
  EXPECT_DOUBLE_EQ(matrix.f1(1), 2.0 / 3);  // precision 1/2, recall 1
  EXPECT_DOUBLE_EQ(matrix.macro_f1(), 16.0 / 21);
}

}  // namespace
}  // namespace attend::cli
