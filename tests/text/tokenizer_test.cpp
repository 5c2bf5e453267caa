#include <random>

#include "text/support.hpp"

namespace attend::testing {
namespace {

class TinyTokenizer : public ::testing::TestWithParam<std::string> {
 protected:
  const Tokenizer tokenizer = tiny_tokenizer(GetParam());
  const Json expected = text_fixture(GetParam() + "/expected.json");
  const std::vector<std::string> texts = text_fixture("texts.json")["texts"];
};

INSTANTIATE_TEST_SUITE_P(Text, TinyTokenizer,
                         ::testing::Values("uncased", "cased", "vocab", "vocab_cased", "vocab_legacy",
                                           "disagreeing", "bpe_digits", "bpe_roberta", "bpe_files",
                                           "bpe_nfkc", "unigram", "unigram_replacing"),
                         [](const auto& test) { return test.param; });

TEST_P(TinyTokenizer, EncodesAndDecodesLikeTheReference) {
  EXPECT_EQ(tokenizer.size(), expected["size"].get<Index>());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const Encoding encoding = tokenizer.encode(texts[i]);
    EXPECT_EQ(encoding.ids, expected["ids"][i].get<Ids>()) << texts[i];
    EXPECT_FALSE(encoding.truncated);
    // The reference decodes an added token in its normalized form; attend keeps its own spelling.
    if (!texts[i].contains("YORK") && !texts[i].contains("Café")) {
      EXPECT_EQ(tokenizer.decode(encoding.ids), expected["decoded"][i].get<std::string>());
    }
  }
}

/// The start, the end and the word of each token, in code points.
std::vector<Index> places(const Encoding& encoding, const TextPair& texts) {
  CodePointCounter in_first(texts.first), in_second(texts.second);
  std::vector<Index> values;
  for (Index i = 0; i < std::ssize(encoding.ids); ++i) {
    const bool second = i >= encoding.second.start && i < encoding.second.end;
    const Span span = (second ? in_second : in_first)(encoding.offsets.at(i));
    values.insert(values.end(), {span.start, span.end, encoding.word_ids.at(i)});
  }
  return values;
}

TEST_P(TinyTokenizer, GivesTheOffsetsAndWordsOfTheReference) {
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const Encoding encoding = tokenizer.encode(texts[i], {.offsets = true});
    EXPECT_EQ(encoding.ids, expected["ids"][i].get<Ids>()) << texts[i];
    EXPECT_EQ(Json(places(encoding, {texts[i], ""})), expected["places"][i]) << texts[i];
    EXPECT_TRUE(tokenizer.encode(texts[i]).offsets.empty());
  }
  const std::vector<std::string> both = text_fixture("texts.json")["pair"];
  const TextPair pair{both[0], both[1]};
  EXPECT_EQ(Json(places(tokenizer.encode_pair(pair, {.offsets = true}), pair)), expected["pair_places"]);
}

TEST_P(TinyTokenizer, FindsEveryTokenByName) {
  for (TokenId id = 0; id < tokenizer.size(); ++id) EXPECT_EQ(tokenizer.id(tokenizer.token(id)), id);
  EXPECT_EQ(tokenizer.id("no such token"), std::nullopt);
  EXPECT_EQ(tokenizer.id(""), std::nullopt);
}

// The limit sets the size of the chunks, so this also moves their ends over every kind of place.
TEST_P(TinyTokenizer, ACutTextIsTheStartOfTheWholeOne) {
  std::mt19937 random(1);
  for (int round = 0; round < 12; ++round) {
    std::string text;
    while (text.size() < 400) {
      const std::string& source = texts[random() % texts.size()];
      text += source.substr(random() % (source.size() + 1));  // often inside a character
    }
    const Encoding traced = tokenizer.encode(text, {.special_tokens = false, .offsets = true});
    const Ids& whole = traced.ids;
    for (Index limit = 1; limit <= std::ssize(whole) + 1; ++limit) {
      const Encoding cut = tokenizer.encode(text, {.max_length = limit, .special_tokens = false});
      ASSERT_EQ(cut.ids, Ids(whole.begin(), whole.begin() + std::min(limit, std::ssize(whole)))) << text;
      ASSERT_EQ(cut.truncated, limit < std::ssize(whole));
      if (limit % 4 != 0) continue;
      const Encoding start =
          tokenizer.encode(text, {.max_length = limit, .special_tokens = false, .offsets = true});
      ASSERT_TRUE(std::equal(start.offsets.begin(), start.offsets.end(), traced.offsets.begin())) << text;
      ASSERT_TRUE(std::equal(start.word_ids.begin(), start.word_ids.end(), traced.word_ids.begin())) << text;
    }
  }
}

TEST_P(TinyTokenizer, ABatchEqualsItsTextsAlone) {
  std::vector<std::string_view> batch;
  for (int copy = 0; copy < 60; ++copy) batch.insert(batch.end(), texts.begin(), texts.end());
  ThreadPool pool(3);
  const std::vector<Encoding> encodings = tokenizer.encode(batch, {.max_length = 12}, pool);
  ASSERT_EQ(encodings.size(), batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Encoding alone = tokenizer.encode(batch[i], {.max_length = 12});
    EXPECT_EQ(encodings[i].ids, alone.ids);
    EXPECT_EQ(encodings[i].truncated, alone.truncated);
  }
  EXPECT_TRUE(tokenizer.encode(std::span<const std::string_view>()).empty());
}

TEST_P(TinyTokenizer, ReadsInvalidBytesAsReplacementCharacters) {
  // How many replace each sequence is what Python's errors="replace" gives.
  const std::pair<std::string, int> broken[] = {
      {"\x80", 1},         {"\xC3", 1},         {"\xC0\xAF", 2},         {"\xE2\x82", 1}, {"\xED\xA0\x80", 3},
      {"\xE0\x80\x80", 3}, {"\xF0\x9F\x98", 1}, {"\xF4\x90\x80\x80", 4}, {"\xFF", 1}};
  for (const auto& [bytes, count] : broken) {
    const std::string replaced = repeated("\uFFFD", count);
    EXPECT_EQ(bare_ids(tokenizer, "a" + bytes + "b " + bytes),
              bare_ids(tokenizer, "a" + replaced + "b " + replaced));
  }
}

TEST(Tokenizer, TheLimitCountsSpecialTokens) {
  const Tokenizer tokenizer = tiny_tokenizer("vocab");
  const auto spelled = [&](Index limit) {
    return tokenizer.decode(tokenizer.encode("the good film", {.max_length = limit}).ids, false);
  };
  EXPECT_EQ(spelled(5), "[CLS] the good film [SEP]");
  EXPECT_EQ(spelled(4), "[CLS] the good [SEP]");
  EXPECT_EQ(spelled(2), "[CLS] [SEP]");
  EXPECT_THAT([&] { spelled(1); }, fails_with("max_length is 1", "2 special tokens"));
  EXPECT_THAT([&] { spelled(-1); }, fails_with("max_length is -1"));
  EXPECT_FALSE(tokenizer.encode("film" + std::string(9999, ' '), {.max_length = 3}).truncated);
}

TEST(Tokenizer, OffsetsCountBytes) {
  const Encoding encoding = tiny_tokenizer("uncased").encode("Café \xFF 中", {.offsets = true});
  EXPECT_EQ(encoding.offsets, (std::vector<Span>{{0, 0}, {0, 5}, {8, 11}, {0, 0}}));
  EXPECT_EQ(encoding.word_ids, (std::vector<Index>{Encoding::no_word, 0, 1, Encoding::no_word}));
}

TEST(Tokenizer, RefusesAnIdOutOfRange) {
  const Tokenizer tokenizer = tiny_tokenizer("vocab");
  EXPECT_THAT([&] { tokenizer.token(-1); }, fails_with("id -1"));
  EXPECT_THAT([&] { tokenizer.decode(Ids{9999}); }, fails_with("id 9999"));
}

TEST(Tokenizer, StopsSoonAfterTheLimit) {
  for (const char* name : {"uncased", "bpe_digits"}) {
    const text::Pipeline pipeline = text::load_pipeline(fixture("text") / name);
    for (const char* unit : {"good film ", "a!", "中1", "[SEP]", "<|end|>", "new york "}) {
      const std::size_t made = text::TokenStream(pipeline).run(repeated(unit, 100'000), 100).size();
      EXPECT_THAT(made, ::testing::AllOf(::testing::Gt(100u), ::testing::Lt(600u))) << name << " " << unit;
    }
  }
}

TEST(Tokenizer, UnigramStopsSoonAfterTheLimit) {
  for (const char* name : {"unigram", "unigram_replacing"}) {
    const text::Pipeline pipeline = text::load_pipeline(fixture("text") / name);
    EXPECT_LT(text::TokenStream(pipeline).run(repeated("good film ", 100'000), 100).size(), 600) << name;
  }
}

TEST(Tokenizer, TakesAMegabyteWithoutABreak) {
  const Tokenizer word_piece = tiny_tokenizer("uncased"), bpe = tiny_tokenizer("bpe_digits");
  const std::string word(1 << 20, 'a');
  EXPECT_EQ(word_piece.decode(bare_ids(word_piece, word + " film"), false), "[UNK] film");
  EXPECT_EQ(word_piece.decode(bare_ids(word_piece, repeated("\U0001D16D\U0001D165", 1 << 17)), false),
            "[UNK]");
  EXPECT_EQ(bare_ids(bpe, word), Ids(1 << 19, bpe.id("aa").value()));
  const Tokenizer unigram = tiny_tokenizer("unigram_replacing");
  EXPECT_EQ(unigram.decode(bare_ids(unigram, word)), word);
  EXPECT_EQ(unigram.decode(bare_ids(unigram, "e" + repeated("\u0301\u0323", 1 << 16)), false),
            "e<unk>" + repeated("\u0301", 1 << 16));
  const Encoding traced = word_piece.encode(word + " film", {.special_tokens = false, .offsets = true});
  EXPECT_EQ(traced.offsets.front(), (Span{0, 1 << 20}));
}

TEST(Tokenizer, BoundsATextAndAWordOfBpe) {
  const Tokenizer tokenizer = tiny_tokenizer("bpe_digits");
  const std::string text(text::max_text_bytes + 1, 'a');
  EXPECT_THAT([&] { tokenizer.encode(text, {.max_length = 8}); }, fails_with("100000001 bytes", "limit"));
  EXPECT_THAT([&] { tokenizer.encode_pair({"a", text}); }, fails_with("100000001 bytes", "limit"));
  EXPECT_THAT([&] { tokenizer.encode(std::string_view(text).substr(0, text::max_word_bytes + 1)); },
              fails_with("a word", "limit of 16777216"));
}

TEST(Tokenizer, BpeAddsOnePrefixSpaceWhereverAChunkEnds) {
  const Tokenizer tokenizer = tiny_tokenizer("bpe_roberta");
  for (int spaces = 0; spaces < 80; ++spaces) {
    // <left> strips the spaces, which move the rest towards the end of the first chunk.
    const std::string text = std::string(spaces, ' ') + "<left>\n" + repeated("a ", 40);
    const Ids ids = tokenizer.encode(text, {.max_length = 4, .special_tokens = false}).ids;
    EXPECT_EQ(tokenizer.decode(ids), "<left> \na") << spaces;
  }
}

TEST(Tokenizer, BpeDecodesOneIdAtATime) {
  const Tokenizer tokenizer = tiny_tokenizer("bpe_digits");
  const std::string text = " the café\n\t中 😀<|end|>  2024";
  std::string streamed;
  for (const TokenId id : bare_ids(tokenizer, text)) streamed += tokenizer.decode({&id, 1}, false);
  EXPECT_EQ(streamed, text);
}

}  // namespace
}  // namespace attend::testing
