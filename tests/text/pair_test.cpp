#include "attend/text.hpp"
#include "support/expect.hpp"

namespace attend::testing {
namespace {

TEST(Pairs, AreJoinedAndCutAsInTokenizers) {
  // One of each source of templates: vocab.txt, TemplateProcessing and RobertaProcessing.
  for (const std::string family : {"distilbert", "bert", "roberta"}) {
    const std::string name = family == "distilbert" ? "vocab.txt" : "tokenizer.json";
    const File file = File::open(fixture("models/" + family) / name);
    const Json cases = Json::parse(File::open(fixture("tasks/" + family + ".json")).bytes()).at("cut_pairs");
    ASSERT_EQ(cases.size(), 64);
    for (const Json& one : cases) {
      const auto [side, limit, first, second] =
          one.at("case").get<std::tuple<std::string, Index, std::string, std::string>>();
      const std::string settings = Json{{"truncation_side", side}}.dump();
      const auto tokenizer = Tokenizer::load(
          ModelFiles::from_memory({{name, file.bytes()}, {"tokenizer_config.json", settings}}));
      const Encoding found = tokenizer.encode_pair({first, second}, {.max_length = limit});
      EXPECT_EQ(Json(found.ids), one.at("ids")) << family << one;
      EXPECT_EQ(Json(found.types), one.at("types")) << family << one;
      EXPECT_EQ(found.truncated, tokenizer.encode_pair({first, second}).ids != found.ids);
    }
  }
}

TEST(Pairs, NeedRoomForTheSpecialTokens) {
  const auto tokenizer = Tokenizer::load(fixture("models/bert"));
  EXPECT_EQ(tokenizer.encode_pair({"a a", "a a"}, {.max_length = 3}).ids, (std::vector<TokenId>{2, 3, 3}));
  EXPECT_EQ(tokenizer.encode_pair({"a", "a"}, {.special_tokens = false}).types, (std::vector<TokenId>{0, 1}));
  EXPECT_THAT([&] { tokenizer.encode_pair({"a", "a"}, {.max_length = 2}); }, fails_with("3 special tokens"));
}

TEST(Windows, CoverTheTextAndOverlap) {
  const auto tokenizer = Tokenizer::load(fixture("models/bert"));
  std::vector<std::string> texts;
  for (const Encoding& window : tokenizer.encode_windows("a b c d e f g h", 6, 1))
    texts.push_back(tokenizer.decode(window.ids, false));
  EXPECT_THAT(texts, ::testing::ElementsAre("[CLS] a b c d [SEP]", "[CLS] d e f g [SEP]", "[CLS] g h [SEP]"));
  EXPECT_EQ(tokenizer.encode_windows("a b c d", 6, 2).size(), 1);
  EXPECT_THAT([&] { tokenizer.encode_windows("a", 6, 3); }, fails_with("overlap of 3", "half"));
}

TEST(Windows, OfAPairRepeatTheFirstTextAndPointIntoTheSecond) {
  const auto tokenizer = Tokenizer::load(fixture("models/bert"));
  const TextPair pair{"x y", "a b  c d e f"};
  std::vector<std::string> texts, parts;
  for (const Encoding& window : tokenizer.encode_pair_windows(pair, {.max_length = 8, .offsets = true}, 1)) {
    texts.push_back(tokenizer.decode(window.ids, false));
    const Index start = window.offsets[window.second.start].start,
                end = window.offsets[window.second.end - 1].end;
    parts.emplace_back(pair.second.substr(start, end - start));
    EXPECT_EQ(window.types[window.second.start], 1);
  }
  EXPECT_THAT(texts, ::testing::ElementsAre("[CLS] x y [SEP] a b c [SEP]", "[CLS] x y [SEP] c d e [SEP]",
                                            "[CLS] x y [SEP] e f [SEP]"));
  EXPECT_THAT(parts, ::testing::ElementsAre("a b  c", "c d e", "e f"));
  EXPECT_THAT([&] { tokenizer.encode_pair_windows(pair, {.max_length = 5}, 0); },
              fails_with("first text", "5"));
}

}  // namespace
}  // namespace attend::testing
