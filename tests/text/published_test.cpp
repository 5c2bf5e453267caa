// Inputs that other tokenizers get wrong, on published vocabularies. The ids are those of `tokenizers`.
#include "support/real_model.hpp"
#include "text/support.hpp"

namespace attend::testing {
namespace {

class PublishedUncased : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const auto folder = real_model(GetParam());
    if (!folder) GTEST_SKIP() << GetParam() << " is not downloaded";
    tokenizer_ = Tokenizer::load(*folder);
  }

  void expect(std::string_view text, const Ids& ids) { EXPECT_EQ(bare_ids(*tokenizer_, text), ids) << text; }

  std::optional<Tokenizer> tokenizer_;
};

INSTANTIATE_TEST_SUITE_P(Text, PublishedUncased,
                         ::testing::Values("distilbert/distilbert-base-uncased-finetuned-sst-2-english",
                                           "google-bert/bert-base-uncased"),
                         [](const auto& test) { return test.index == 0 ? "vocab_txt" : "tokenizer_json"; });

TEST_P(PublishedUncased, ReducesAccentedLettersToTheirBase) {
  expect("Dvořák café", {1040, 14550, 4817, 7668});
  expect("cafe\u0301", {7668});
  expect("İstanbul", {9960});
  expect("한국", {1469, 30006, 30021, 29991, 30014, 30020});
  expect("ﬁlm", {1984, 13728});
}

TEST_P(PublishedUncased, KeepsLettersThatDoNotDecompose) {
  expect("Ærø Straße", {1097, 2099, 16415, 2358, 27807});
  expect("Łódź", {17814});
  expect("का", {1315, 29876});
  expect("ΟΔΟΣ", {1169, 29722, 29730, 29733});
}

TEST_P(PublishedUncased, SplitsHanCharacters) { expect("ab中文cd", {11113, 1746, 1861, 3729}); }

TEST_P(PublishedUncased, SplitsAtTabsAndDeletesFormFeeds) {
  expect("good\nbad\tfilm", {2204, 2919, 2143});
  expect("good\fbad", {2204, 9024});
}

TEST_P(PublishedUncased, KeepsSymbols) {
  expect("$5+3=8", {1002, 1019, 1009, 1017, 1027, 1022});
  expect("€5", {1574, 2629});
  expect("great😀", {100});
  expect("great 😀", {2307, 100});
}

TEST_P(PublishedUncased, SplitsAllPunctuation) {
  expect("“fine”—it’s ok…", {1523, 2986, 1524, 1517, 2009, 1521, 1055, 7929, 1529});
  expect("<br />", {1026, 7987, 1013, 1028});
}

TEST_P(PublishedUncased, KeepsUnassignedCodePoints) { expect("a\u0378b", {100}); }

TEST_P(PublishedUncased, CutsOutAddedTokens) { expect("a[SEP]b", {1037, 102, 1038}); }

TEST_P(PublishedUncased, CountsAWordsLengthAfterNormalizing) {
  EXPECT_EQ(bare_ids(*tokenizer_, repeated("é", 100)).size(), 50u);
  expect(repeated("a", 101), {100});
}

TEST_P(PublishedUncased, AddsSpecialTokens) {
  EXPECT_EQ(tokenizer_->encode("").ids, (Ids{101, 102}));
  EXPECT_EQ(tokenizer_->encode("I hate this so much!").ids,
            (Ids{101, 1045, 5223, 2023, 2061, 2172, 999, 102}));
}

TEST(PublishedBpe, SmolLM2) {
  const auto folder = real_model("HuggingFaceTB/SmolLM2-135M-Instruct");
  if (!folder) GTEST_SKIP() << "SmolLM2 is not downloaded";
  const Tokenizer tokenizer = Tokenizer::load(*folder);
  const auto pieces = [&](std::string_view text) {
    std::string joined;
    for (const TokenId id : tokenizer.encode(text).ids) joined.append(tokenizer.token(id)) += '|';
    return joined;
  };
  EXPECT_EQ(pieces("a  1"), "a|ĠĠ|1|");
  EXPECT_EQ(pieces("in 2024"), "in|Ġ|2|0|2|4|");
  EXPECT_EQ(pieces("a\004b"), "a|b|");
  EXPECT_EQ(tokenizer.encode("<|im_start|><|im_end|>").ids, (Ids{1, 2}));
}

TEST(PublishedBpe, RobertaIsTheSameWithoutTokenizerJson) {
  const auto folder = real_model("FacebookAI/roberta-base");
  if (!folder || !exists(*folder / "merges.txt")) GTEST_SKIP() << "RoBERTa's merges.txt is not downloaded";
  const File vocabulary = File::open(*folder / "vocab.json"), merges = File::open(*folder / "merges.txt");
  const Tokenizer older =
      tokenizer_from({{"vocab.json", vocabulary.bytes()}, {"merges.txt", merges.bytes()}});
  const Tokenizer newer = Tokenizer::load(*folder);
  EXPECT_EQ(older.size(), newer.size());
  for (const std::string& text : Config(File::open(fixture("text/texts.json"))).list<std::string>("texts")) {
    const TextPair pair{text, "A <mask> film</s> ## <pad>"};
    EXPECT_EQ(older.encode_pair(pair).ids, newer.encode_pair(pair).ids) << text;
  }
}

}  // namespace
}  // namespace attend::testing
