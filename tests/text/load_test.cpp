#include <set>

#include "text/support.hpp"

namespace attend::testing {
namespace {

/// A fixture's tokenizer.json with the value at a JSON pointer replaced.
Tokenizer edited_tokenizer(const std::string& name, const std::string& pointer, const Json& value) {
  Json json = text_fixture(name + "/tokenizer.json");
  json[Json::json_pointer(pointer)] = value;
  return tokenizer_from({{"tokenizer.json", json.dump()}});
}

auto loading_edited(const std::string& name, const std::string& pointer, const Json& value) {
  return [=] { edited_tokenizer(name, pointer, value); };
}

auto loading_files(const std::map<std::string, std::string_view>& files) {
  return [=] { tokenizer_from(files); };
}

TEST(VocabTxt, OnlyLineFeedEndsALine) {
  for (const char* lines : {"[UNK]\n\u2028\na\n", "[UNK]\r\n\u2028\r\na\r\n", "\uFEFF[UNK]\n\na \t"}) {
    const Tokenizer tokenizer = tokenizer_from({{"vocab.txt", lines}});
    EXPECT_EQ(bare_ids(tokenizer, "a b"), (Ids{2, 0}));
  }
}

TEST(VocabTxt, TheLastDuplicateWins) {
  EXPECT_EQ(bare_ids(tokenizer_from({{"vocab.txt", "[UNK]\na\nb\na\n"}}), "a b"), (Ids{3, 2}));
}

TEST(VocabTxt, BlankLinesAtTheEndAreNoTokens) {
  EXPECT_EQ(tokenizer_from({{"vocab.txt", "[UNK]\n[CLS]\n[SEP]\n[PAD]\n[MASK]\n\n \r\n"}}).size(), 5);
}

TEST(VocabTxt, AWordOfManyChunksIsOneUnknownToken) {
  const Tokenizer tokenizer = tokenizer_from({{"vocab.txt", "[UNK]\na\n##a\n\U00010330\n##\U00010330\n"}});
  for (const char* letter : {"a", "\U00010330"}) {
    for (int size = 101; size < 20000; size += 97) {
      const std::string text = "a " + repeated(letter, size) + " a";
      ASSERT_EQ(tokenizer.encode(text, {.max_length = 8, .special_tokens = false}).ids, (Ids{1, 0, 1}))
          << size;
    }
  }
}

TEST(TruncationSide, LeftKeepsTheEnd) {
  const auto with = [](std::string_view config) {
    return tokenizer_from({{"vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nb\n"}, {"tokenizer_config.json", config}});
  };
  const std::string text = repeated("a ", 5000) + "b";
  const Encoding left = with(R"({"truncation_side": "left"})").encode(text, {.max_length = 4});
  EXPECT_EQ(left.ids, (Ids{1, 3, 4, 2}));
  EXPECT_TRUE(left.truncated);
  EXPECT_EQ(with("{}").encode(text, {.max_length = 4}).ids, (Ids{1, 3, 3, 2}));
  EXPECT_THAT([&] { with(R"({"truncation_side": "both"})"); }, fails_with("truncation_side", "both"));
}

TEST(VocabTxt, RefusesWhatItCannotRead) {
  EXPECT_THAT(loading_files({}), fails_with("tokenizer.json", "vocab.txt"));
  EXPECT_THAT(loading_files({{"vocab.txt", ""}}), fails_with("vocab.txt", "[UNK]"));
  EXPECT_THAT(loading_files({{"vocab.txt", std::string(1 << 22, '\n')}}),
              fails_with("more than 4194303 lines"));
  const auto with = [](std::string_view config) {
    return loading_files({{"vocab.txt", "[UNK]"}, {"tokenizer_config.json", config}});
  };
  EXPECT_THAT(with(R"({"tokenizer_class": "BertJapaneseTokenizer"})"),
              fails_with("BertJapaneseTokenizer", "DistilBertTokenizer"));
  EXPECT_THAT(with(R"({"do_lower_case": "yes"})"), fails_with("tokenizer_config.json", "do_lower_case"));
  EXPECT_THAT(with(R"({"added_tokens_decoder": {"x": "a"}})"), fails_with("tokenizer_config.json", "id"));
  EXPECT_THAT(with(R"({"cls_token": ""})"), fails_with("cls_token"));
}

TEST(VocabTxt, RefusesAnotherEncoding) {
  EXPECT_THAT(loading_files({{"vocab.txt", "[UNK]\ncaf\xE9\n"}}),
              fails_with("vocab.txt: line 2 is not UTF-8"));
  EXPECT_THAT(loading_files({{"vocab.txt", "\xFF\xFE["}}), fails_with("line 1 is not UTF-8"));
  EXPECT_EQ(tokenizer_from({{"vocab.txt", "[UNK]\n\uFFFD\n"}}).id("\uFFFD"), 1);
}

TEST(TokenizerFiles, BoundTheSizeOfATokenAndOfATemplate) {
  const std::string longest(text::max_token_bytes, 'a');
  EXPECT_EQ(tokenizer_from({{"vocab.txt", "[UNK]\n" + longest}}).id(longest), 1);
  const auto too_long = fails_with("token of 4097 bytes", "limit is 4096");
  EXPECT_THAT([&] { tokenizer_from({{"vocab.txt", "[UNK]\na" + longest}}); }, too_long);
  EXPECT_THAT(loading_edited("cased", "/model/vocab/a" + longest, 999), too_long);
  EXPECT_THAT(loading_edited("cased", "/added_tokens/0/content", "a" + longest), too_long);
  EXPECT_THAT(loading_edited("cased", "/post_processor/special_tokens/[CLS]/ids", Ids(65, 2)),
              fails_with("more than 64"));
}

TEST(VocabJson, ReadsMergesWithAnyLineEndAndRefusesCutOnes) {
  const File vocabulary = File::open(fixture("text/bpe_files/vocab.json"));
  const std::string merges(File::open(fixture("text/bpe_files/merges.txt")).bytes());
  const auto with = [&](std::string_view lines, std::string_view config = "{}") {
    return tokenizer_from(
        {{"vocab.json", vocabulary.bytes()}, {"merges.txt", lines}, {"tokenizer_config.json", config}});
  };
  std::string windows = "\uFEFF";
  for (const char c : merges) windows += c == '\n' ? "\r\n" : std::string(1, c);
  const Tokenizer plain = tiny_tokenizer("bpe_files");
  EXPECT_EQ(with(windows + "\r\n").encode("the good film").ids, plain.encode("the good film").ids);
  EXPECT_EQ(with(merges, R"({"add_prefix_space": true})").encode("film").ids, plain.encode(" film").ids);
  for (std::size_t size = 0; size + 1 < merges.size(); ++size)
    ASSERT_THAT([&] { with(merges.substr(0, size)); }, fails_with("merges.txt", "again")) << size;
  EXPECT_THAT([&] { with(merges, R"({"tokenizer_class": "GPT2Tokenizer"})"); },
              fails_with("GPT2Tokenizer", "tokenizer.json"));
  EXPECT_THAT(loading_files({{"vocab.json", vocabulary.bytes()}}), fails_with("has no merges.txt"));
}

TEST(TokenizerJson, AGenericClassLeavesTheNormalizerAlone) {
  const Tokenizer tokenizer =
      tokenizer_from({{"tokenizer.json", text_fixture("cased/tokenizer.json").dump()},
                      {"tokenizer_config.json",
                       R"({"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": true})"}});
  EXPECT_EQ(tokenizer.decode(bare_ids(tokenizer, "The")), "The");
}

TEST(TokenizerJson, ReadsOlderForms) {
  Json model = text_fixture("bpe_digits/tokenizer.json")["model"];
  model.erase("type");
  for (Json& merge : model["merges"]) merge = merge[0].get<std::string>() + " " + merge[1].get<std::string>();
  EXPECT_EQ(bare_ids(edited_tokenizer("bpe_digits", "/model", model), "the good film"),
            bare_ids(tiny_tokenizer("bpe_digits"), "the good film"));

  const Json bert = {{"type", "BertProcessing"}, {"cls", {"[MASK]", 4}}, {"sep", {"[PAD]", 0}}};
  EXPECT_EQ(edited_tokenizer("cased", "/post_processor", bert).encode("").ids, (Ids{4, 0}));
  EXPECT_EQ(edited_tokenizer("cased", "/model/type", nullptr).encode("").ids, (Ids{2, 3}));
}

TEST(TokenizerJson, FollowsTheModelsSettings) {
  EXPECT_EQ(bare_ids(edited_tokenizer("cased", "/model/max_input_chars_per_word", 3), "film the"),
            (Ids{1, 6}));
  const Tokenizer unmarked = edited_tokenizer("cased", "/model/continuing_subword_prefix", "");
  EXPECT_EQ(bare_ids(unmarked, "thefilm"), bare_ids(unmarked, "the film"));
  EXPECT_EQ(bare_ids(edited_tokenizer("bpe_digits", "/model/unk_token", "</s>"), "\x04"), Ids{1});
}

TEST(TokenizerJson, NamesAStepThatIsNotSupported) {
  EXPECT_THAT(loading_edited("cased", "/model/type", "WordLevel"),
              fails_with("WordLevel", "WordPiece, BPE, Unigram"));
  EXPECT_THAT(loading_edited("cased", "/normalizer/type", "Nmt"), fails_with("Nmt", "BertNormalizer"));
  EXPECT_THAT(loading_edited("unigram_replacing", "/normalizer/normalizers/0/pattern/Regex", "a+"),
              fails_with("regular expression", "a+"));
  EXPECT_THAT(loading_edited("unigram_replacing", "/pre_tokenizer/pretokenizers/0/behavior", "Removed"),
              fails_with("behavior", "Removed"));
  EXPECT_THAT(loading_edited("unigram", "/pre_tokenizer/pretokenizers/1/prepend_scheme", "first"),
              fails_with("prepend_scheme", "first"));
  EXPECT_THAT(loading_edited("unigram", "/pre_tokenizer/pretokenizers/1/split", false), fails_with("split"));
  EXPECT_THAT(loading_edited("unigram", "/model/byte_fallback", true), fails_with("byte_fallback"));
  EXPECT_THAT(loading_edited("cased", "/pre_tokenizer/type", "Metaspace"),
              fails_with("Metaspace", "BertPreTokenizer"));
  EXPECT_THAT(loading_edited("cased", "/post_processor/type", "Other"),
              fails_with("Other", "TemplateProcessing"));
  EXPECT_THAT(loading_edited("bpe_digits", "/pre_tokenizer/pretokenizers/0/type", "Split"),
              fails_with("Split + ByteLevel", "Digits + ByteLevel"));
  EXPECT_THAT(loading_edited("bpe_digits", "/model/byte_fallback", true), fails_with("byte_fallback"));
  EXPECT_THAT(loading_edited("bpe_digits", "/model/dropout", 0.1), fails_with("dropout"));
}

TEST(TokenizerJson, NamesDamage) {
  EXPECT_THAT(loading_files({{"tokenizer.json", R"({"model": {"vocab": {"a")"}}),
              fails_with("tokenizer.json is not valid JSON"));
  EXPECT_THAT(loading_files({{"tokenizer.json", "[]"}}), fails_with("expected an object"));
  EXPECT_THAT(loading_files({{"tokenizer.json", std::string(100'000, '[')}}), fails_with("deeper"));
  for (const Json& id : {Json(-1), Json(1.5), Json("1"), Json(1'000'000'000), Json::array()}) {
    EXPECT_THAT(loading_edited("cased", "/model/vocab/film", id), fails_with("the id of \"film\""));
  }
  EXPECT_THAT(loading_edited("cased", "/model/vocab/film", 0), fails_with("id 0 to two tokens"));
  EXPECT_THAT(loading_edited("cased", "/model/unk_token", "<unk>"), fails_with("<unk>"));
  EXPECT_THAT(loading_edited("bpe_roberta", "/post_processor/cls/1", 9999), fails_with("id 9999"));
  EXPECT_THAT(loading_edited("bpe_digits", "/model/merges/0", "q z"), fails_with("missing token \"qz\""));
  EXPECT_THAT(loading_edited("bpe_digits", "/model/merges/0", {"a", "a", "a", "a"}), fails_with("merge"));
}

TEST(TokenizerJson, NamesDamageToUnigram) {
  for (const Json& piece : {Json("a"), Json({"a", "b"}), Json({1, 1}), Json({"a", 1, 1})})
    EXPECT_THAT(loading_edited("unigram", "/model/vocab/5", piece),
                fails_with("tokenizer.json", "[\"piece\", score]"));
  EXPECT_THAT(loading_edited("unigram", "/model/vocab", Json::array()), fails_with("no list of pieces"));
  EXPECT_THAT(loading_edited("unigram", "/model/unk_id", 999), fails_with("unk_id", "999"));
  const std::string table = "/normalizer/normalizers/0/precompiled_charsmap";
  EXPECT_THAT(loading_edited("unigram", table, "a b"), fails_with("precompiled_charsmap", "base64"));
  EXPECT_THAT(loading_edited("unigram", table, "CAAAAAAAAAA="),
              fails_with("precompiled_charsmap", "cut short"));
  const std::string whole = text_fixture("unigram_replacing/tokenizer.json").dump();
  for (std::size_t size = whole.find("\"vocab\""); size < whole.size(); size += 7)
    ASSERT_THAT([&] { tokenizer_from({{"tokenizer.json", whole.substr(0, size)}}); },
                fails_with("tokenizer.json"));
}

TEST(TokenizerJson, ReadsUnigramInAnyLayout) {
  Json json = text_fixture("unigram/tokenizer.json");
  json["model"].erase("type");
  json["model"]["vocab"].push_back({"▁bad", -1e-30});
  json["model"]["vocab"].push_back({"▁dab", -1e30});
  json["pre_tokenizer"] = {{"type", "Metaspace"}, {"replacement", "▁"}, {"add_prefix_space", true}};
  for (const std::string& written : {json.dump(), json.dump(2, ' ', true)}) {
    const Tokenizer tokenizer = tokenizer_from({{"tokenizer.json", written}});
    std::string pieces;
    for (const TokenId id : bare_ids(tokenizer, "bad dab\"")) pieces.append(tokenizer.token(id)) += '|';
    EXPECT_EQ(pieces, "▁bad|▁|d|ab|\"|");
  }
}

TEST(TokenizerJson, LowercasesOnRequestWhateverItsNormalizers) {
  for (const char* name : {"cased", "bpe_nfkc", "unigram"}) {
    EXPECT_EQ(Tokenizer::load(fixture("text") / name, true).encode("The FILM É").ids,
              tiny_tokenizer(name).encode("the film é").ids);
  }
}

TEST(TokenizerFiles, SayWhatToDoWithSentencePiece) {
  EXPECT_THAT(loading_files({{"spm.model", "?"}}),
              fails_with("SentencePiece", "spm.model", "save_pretrained"));
}

TEST(TokenizerJson, AValueOfTheWrongTypeLoadsOrGivesAFileError) {
  for (const std::string name : {"cased", "bpe_digits", "bpe_roberta", "unigram_replacing"}) {
    const Json leaves = text_fixture(name + "/tokenizer.json").flatten();
    std::set<std::string> places;
    for (const auto& leaf : leaves.items()) {
      for (Json::json_pointer at(leaf.key()); !at.empty(); at = at.parent_pointer())
        places.insert(at.to_string());
    }
    for (const std::string& place : places) {
      const bool repeats = place.starts_with("/model/vocab/") || place.starts_with("/model/merges/") ||
                           (place.starts_with("/added_tokens/") && !place.starts_with("/added_tokens/0"));
      if (repeats) continue;
      for (const Json& value : {Json(), Json(-7), Json("x"), Json::array({1})}) {
        try {
          const Tokenizer tokenizer = edited_tokenizer(name, place, value);
          EXPECT_THAT(tokenizer.encode("the x").ids, ::testing::Each(::testing::Lt(tokenizer.size())));
        } catch (const FileError& error) {
          EXPECT_THAT(error.what(), ::testing::HasSubstr("tokenizer.json")) << place;
        }
      }
    }
  }
}

}  // namespace
}  // namespace attend::testing
