#include "attend/models/label_matcher.hpp"

#include "attend/models/labels.hpp"
#include "support/expect.hpp"

namespace attend::testing {
namespace {

using LabelList = std::vector<std::string>;
using LabelIndices = std::vector<std::size_t>;

LabelIndices match_all(const LabelList& labels, const LabelList& names,
                       Positions positions = Positions::if_all_present) {
  LabelMatcher matcher(names, positions);
  LabelIndices indices;
  for (const std::string& label : labels) indices.push_back(matcher.add(label));
  matcher.check_complete();
  return indices;
}

TEST(LabelMatcher, MatchesANameInAnyCaseOrItsStart) {
  EXPECT_EQ(match_all({" Positive ", "POSITIVE", "neg"}, {"NEGATIVE", "POSITIVE"}), (LabelIndices{1, 1, 0}));
  EXPECT_EQ(match_all({"NÉGATIF", "Ne\u0301gatif", "Хорошо"}, {"négatif", "хорошо"}),
            (LabelIndices{0, 0, 1}));
  EXPECT_EQ(match_all({"very_good", "good"}, {"Good", "Very Good"}), (LabelIndices{1, 0}));
  EXPECT_EQ(match_all({"us", "US"}, {"US", "us"}), (LabelIndices{1, 0}));
}

TEST(LabelMatcher, RefusesALabelThatOnlyResemblesAName) {
  const auto expect_unknown = [](const std::string& label, const LabelList& names) {
    EXPECT_THAT([&] { match_all({label}, names); }, fails_with('"' + label + "\" is not one of", names[0]));
  };
  for (const char* label : {"-1", "2", "0.5", "n", "neutral", "positives", "99999999999999999999999", ""})
    expect_unknown(label, {"NEGATIVE", "POSITIVE"});
  expect_unknown("A-", {"A", "B"});
  expect_unknown("AAA", {"AAA-", "B"});
  expect_unknown("spam", {"spam_free", "junk"});
  expect_unknown("class1", {"class10", "class2"});
  expect_unknown("harm", {"harmful", "harmless"});
  expect_unknown("1.10", {"1.1", "2"});
  expect_unknown("1,20", {"1,2", "2"});
  expect_unknown("9007199254740993", {"9007199254740992", "2"});
}

TEST(LabelMatcher, NeverMergesLabels) {
  for (const LabelList& labels : {LabelList{"sport", "sports"}, {"1", "01"}, {"not-it", "not_it"}})
    EXPECT_THAT([&] { match_all(labels, {"sports", "1", "not it"}); },
                fails_with(labels[0], labels[1], "both"));
  EXPECT_EQ(match_all({"1.10", "1.1", "01", "1"}, {"1", "01", "1.1", "1.10"}), (LabelIndices{3, 2, 1, 0}));
}

TEST(LabelMatcher, NumbersArePositionsOnlyIfAllArePresent) {
  const LabelList three{"bad", "mixed", "good"};
  EXPECT_EQ(match_all({"2", "0.0", "1E+00", "0", "-0.0"}, three), (LabelIndices{2, 0, 1, 0, 0}));
  EXPECT_THAT([&] { match_all({"0", "1"}, three); }, fails_with("ambiguous", "only 0, 1"));
  EXPECT_THAT([&] { match_all({"1", "2"}, three); }, fails_with("ambiguous", "only 1, 2"));
  EXPECT_EQ(match_all({"1", "2"}, three, Positions::always), (LabelIndices{1, 2}));
  EXPECT_THAT([&] { match_all({"0", "1", "2"}, three, Positions::never); }, fails_with("not one of"));
}

TEST(LabelMatcher, ANumberThatCouldBeANameIsNoPosition) {
  EXPECT_EQ(match_all({"1.0", "+2"}, {"1", "2", "3"}), (LabelIndices{0, 1}));
  EXPECT_THAT([] { match_all({"0", "1", "2"}, {"1", "2", "3"}); }, fails_with("\"0\""));
  EXPECT_THAT([] { match_all({"1", "2"}, {"1 star", "2 stars", "3 stars"}, Positions::always); },
              fails_with("ambiguous"));
}

TEST(LabelMatcher, ADecimalCommaIsANumberOnlyIfEveryLabelHasOne) {
  EXPECT_EQ(match_all({"1,0", "0,00"}, {"no", "yes"}), (LabelIndices{1, 0}));
  EXPECT_THAT([] { match_all({"1,0", "0"}, {"no", "yes"}); }, fails_with("\"1,0\" may be a list"));
  EXPECT_THAT([] { match_all({"0", "1,0"}, {"no", "yes"}); }, fails_with("\"1,0\" may be a list"));
  EXPECT_EQ(match_all({"1,0", "1"}, {"1", "1,0"}), (LabelIndices{1, 0}));
}

TEST(LabelMatcher, TrainingTrustsPositionsOnlyForTwoLabelsOrNumberedNames) {
  const auto matches = [](const LabelList& labels, const LabelList& names) {
    return LabelMatcher::one_to_one(labels, names).has_value();
  };
  EXPECT_TRUE(matches({"1", "0"}, {"no", "yes"}));
  EXPECT_TRUE(matches({"0", "1", "2"}, {"LABEL_0", "LABEL_1", "LABEL_2"}));
  EXPECT_FALSE(matches({"0", "1", "2"}, {"positive", "negative", "neutral"}));
  EXPECT_FALSE(matches({"0", "1", "yes"}, {"no", "yes"}));
  EXPECT_FALSE(matches({"yes", "YES"}, {"no", "yes"}));
}

TEST(Labels, RefusesANameThatOccursTwice) {
  const Config config(Json::parse(R"({"id2label": {"0": "POSITIVE", "1": "POSITIVE"}})"), "config.json");
  EXPECT_THAT([&] { return Labels(config, 2, false); }, fails_with("config.json", "\"POSITIVE\" twice"));
}

}  // namespace
}  // namespace attend::testing
