#include "data/reader.hpp"

#include "cli/workspace.hpp"
#include "data/names.hpp"

namespace attend::testing {
namespace {

using Rows = std::vector<std::string>;

class Reading : public Workspace {
 protected:
  /// Each record as "text", with "+pair" and "=label" if it has them.
  static Rows rows_at(const std::string& path, cli::InputOptions options = {}) {
    options.path = path;
    cli::Reader reader(options);
    Rows rows;
    for (std::vector<cli::Record> batch; !(batch = reader.next_batch(100)).empty();) {
      for (const auto& record : batch)
        rows.push_back(record.text + (record.pair ? '+' + *record.pair : "") +
                       (options.labelled ? '=' + record.label : ""));
    }
    return rows;
  }

  Rows rows(const std::string& name, const std::string& bytes, const cli::InputOptions& options = {}) const {
    return rows_at(write(name, bytes), options);
  }

  Rows labelled(const std::string& name, const std::string& bytes) const {
    return rows(name, bytes, {.labelled = true});
  }
};

TEST_F(Reading, LinesEndOnlyAtReturnsAndLineFeeds) {
  EXPECT_EQ(rows("a.txt", "\ufeffa\r\n\nb\u0085c\u2028d\re"), (Rows{"a", "", "b\u0085c\u2028d", "e"}));
  EXPECT_EQ(rows("a.txt", ""), Rows{});
}

TEST_F(Reading, TablesAsPeopleSaveThem) {
  for (const char* table : {
           "text,label\n\"good, really\",1\n,0\n5\" disk,0\n",
           "\ufefftext;label\r\ngood, really;1\r\n;0\r\n\"5\"\" disk\";0",
           "text\tlabel\rgood, really\t1\r\t0\r5\" disk\t0\r",
           "Our \"best\" reviews\n\n Text , LABEL \n\n\"good, really\", 1\n,\n\"\",0\n5\" disk,0\n,\n",
           "Review,,\nreview,sentiment,\n\"good, really\",1,\n,0,\n5\" disk,0,\n",
           "sep=;\n\"row\nnumber\";Label;Text\n7;1;good, really\n8;0;\n9;0;5\" disk\n",
       }) {
    EXPECT_EQ(labelled("a.csv", table), (Rows{"good, really=1", "=0", "5\" disk=0"})) << table;
  }
}

TEST_F(Reading, QuotedLineBreaksStayInTheirText) {
  EXPECT_EQ(labelled("a.csv", "text,label\r\n\"a\r\n\r\nb\",1\r\nc,0\r\n"), (Rows{"a\n\nb=1", "c=0"}));
  EXPECT_EQ(labelled("a.tsv", "text\tlabel\n\"a\n\"\"b\"\"\"\t1\nc\t0\n"), (Rows{"a\n\"b\"=1", "c=0"}));
  EXPECT_EQ(labelled("a.tsv", "label\ttext\n1\t\"a\nb\"\n0\tc\n"), (Rows{"a\nb=1", "c=0"}));
}

TEST_F(Reading, BareQuotesInTsvSwallowNoRows) {
  EXPECT_EQ(labelled("a.tsv", "sentence\tlabel\n\" opens\t1\nplain\t0\n\"a\" b\t1\n\"last\t0\nend\t1\n"),
            (Rows{"\" opens=1", "plain=0", "\"a\" b=1", "\"last=0", "end=1"}));
  std::string many = "text\tn\n\"opens\t1\n";
  for (int i = 0; i < 300; ++i) many += "a\t1\n";
  EXPECT_EQ(rows("a.tsv", many + "closes\"\t1\n").size(), 302);
  EXPECT_EQ(rows("a.tsv", "text\tn\n\"a\"\t1\n", {.quotes = false}), Rows{"\"a\""});
}

TEST_F(Reading, QuotedTabsAndLineBreaksInTsvSplitNoRows) {
  EXPECT_EQ(rows("a.tsv", "id\ttext\n1\t\"a\nb\tc\nd\"\n2\te\n"), (Rows{"a\nb\tc\nd", "e"}));
  const char* either = "text\tlabel\n\"a\t1\nb\"\t0\n";
  EXPECT_THAT([&] { rows("a.tsv", either); }, fails_with("a.tsv", "line 2", "--format csv", "--no-quotes"));
  EXPECT_EQ(rows("a.tsv", either, {.format = "csv"}), Rows{"a\t1\nb"});
  EXPECT_EQ(rows("a.tsv", either, {.quotes = false}), (Rows{"\"a", "b\""}));
}

TEST_F(Reading, AnEmptyLastCellHidesNoSplitText) {
  EXPECT_THAT([&] { rows("a.csv", "text,note\na,x\ngood, but dull,\n"); }, fails_with("line 3", "3 cells"));
  EXPECT_THAT([&] { rows("a.csv", "text,note\ngood, but dull,\na,x\n"); },
              fails_with("line 3", "first row has 3"));
  EXPECT_EQ(rows("a.csv", "text,note\na,x,\nb,,\n"), (Rows{"a", "b"}));
}

TEST_F(Reading, ColumnsNeedNoNames) {
  const std::string path = write("a.csv", "v1,v2,,,\nham,a,,,\nspam,b, c,d,\nham,e\n");
  EXPECT_EQ(rows_at(path, {.text_column = "v2", .label_column = "v1", .labelled = true}),
            (Rows{"a=ham", "b=spam", "e=ham"}));
  cli::Reader reader({.path = path, .text_column = "v2", .keep_cells = true});
  EXPECT_EQ(reader.next_batch(1000).at(1).cells, (Rows{"spam", "b"}));
  EXPECT_EQ(reader.columns(), (Rows{"v1", "v2"}));
  EXPECT_THAT(shell("attend tokenize -m $MODELS/bert -i a.csv --text-column v2").err,
              ::testing::HasSubstr("line 3"));
  EXPECT_THAT([&] { rows("a.csv", "text,label,\na,1,\nb,0,x,y\n"); }, fails_with("line 3", "4 cells"));
}

TEST_F(Reading, ABackslashEscapesAQuoteWhereDoublingCannotExplainARow) {
  EXPECT_EQ(rows("a.tsv", "id\ttext\n1\t\"Fine.\"\n2\t\"They call this \\\"art\\\".\"\n3\t\"Dull.\"\n"),
            (Rows{"Fine.", "They call this \"art\".", "Dull."}));
  EXPECT_EQ(rows("a.tsv", "id\ttext\n1\t\"a 5\\\"\"\n2\t\"b\"\n"), (Rows{"a 5\"", "b"}));
  EXPECT_EQ(rows("a.tsv", "id\ttext\n1\t\"a 5\\\"\"\n"), Rows{"a 5\""});
  EXPECT_EQ(labelled("a.csv", R"(text,label
"a \"b\",
c \"d\"",1
e\"f,0)"),
            (Rows{"a \"b\",\nc \"d\"=1", "e\\\"f=0"}));
  EXPECT_EQ(labelled("a.csv", R"(text,label
"C:\",1
"a\""b",0)"),
            (Rows{"C:\\=1", "a\\\"b=0"}));
}

TEST_F(Reading, OneFileIsQuotedInOneWay) {
  EXPECT_EQ(rows("a.tsv", "id\ttext\n1\t\"Art\" it is not\n2\t\"Fine.\"\n"),
            (Rows{"\"Art\" it is not", "\"Fine.\""}));
  for (const std::string bare : {"\"Art\" it is not", "\"Art it is not"}) {
    const std::string table = "id\ttext\n1\t\"Fine.\"\n2\t" + bare + '\n';
    EXPECT_THAT([&] { rows("a.tsv", table); },
                fails_with("line 3", "line 2 has a cell in quotes", "--no-quotes"));
    EXPECT_EQ(rows("a.tsv", table, {.quotes = false}), (Rows{"\"Fine.\"", bare}));
  }
}

TEST_F(Reading, AnEmptyRowSetsTitlesApart) {
  for (const std::string titles : {"Reviews, May\n\n", "Reviews, May\r\n,\r\n", "Review, May\n\n",
                                   "Reviews, May, 2024\nBy,Ann\n,,\nDraft\n"})
    EXPECT_EQ(labelled("a.csv", titles + "text,label\ngood,1\n"), Rows{"good=1"}) << titles;
  EXPECT_EQ(rows("a.csv", "Reviews, May\n\nid,text\n7,good\n"), Rows{"good"});
  EXPECT_EQ(rows("a.csv", "Reviews\n\ntext\ngood\n"), Rows{"good"});
  for (const char* spaced :
       {"kind,body\n\ntext,great film\n\nimage,dull\n", "great film\n\nreview\n\ndull\n"})
    EXPECT_THAT([&] { rows("a.csv", spaced); }, fails_with("line 3", "--text-column")) << spaced;
}

TEST_F(Reading, ALaterHeaderWithOtherColumnsIsAnError) {
  for (const std::string header : {"text,id,label", "label,text,id", "\ufeff\"Text\",\"ID\",\"Label\"",
                                   "text,date,label", "n,review,sentiment", "n,sentiment,review"}) {
    EXPECT_THAT([&] { rows("a.csv", "id,text,label\n1,a,1\n" + header + "\nb,2,0\n"); },
                fails_with("a.csv, line 3", "another header"))
        << header;
  }
  EXPECT_THAT([&] { rows("a.csv", "id,text\n1,a\nreview,id\nb,2\n"); },
              fails_with("line 3", "another header"));
  EXPECT_EQ(rows("a.csv", "user,role,type,text\n7,user,text,a\n"), Rows{"a"});
  EXPECT_EQ(rows("a.csv", "kind,text,source,task\ntext,a,review,sentiment\n"), Rows{"a"});
}

TEST_F(Reading, ASecondText) {
  const char* table = "text,Text Pair,other\na,b,c\nd,,e\n";
  EXPECT_EQ(rows("a.csv", table), (Rows{"a", "d"}));
  EXPECT_EQ(rows("a.csv", table, {.paired = true}), (Rows{"a+b", "d+"}));
  EXPECT_EQ(rows("a.csv", table, {.pair_column = "other", .paired = true}), (Rows{"a+c", "d+e"}));
  EXPECT_EQ(rows("a.csv", table, {.text_column = "text_pair", .paired = true}), (Rows{"b", ""}));
  EXPECT_EQ(rows("a.jsonl", "{\"text\":\"a\",\"text_pair\":\"b\"}\n{\"text\":\"c\"}", {.paired = true}),
            (Rows{"a+b", "c"}));
  const cli::InputOptions named{.pair_column = "second", .paired = true};
  EXPECT_THAT([&] { rows("a.csv", table, named); }, fails_with("second", "--pair-column"));
  EXPECT_THAT([&] { rows("a.jsonl", R"({"text":"a"})", named); }, fails_with("second", "--pair-column"));
  EXPECT_THAT([&] { rows("a.txt", "a", named); }, fails_with("--format"));
  EXPECT_THAT([&] { rows_at(folder, named); }, fails_with("--pair-column"));
}

TEST_F(Reading, ASepLineGivesTheDelimiter) {
  EXPECT_EQ(rows("a.csv", "sep=;\r\ntext\r\na, b\r\n"), Rows{"a, b"});
  EXPECT_EQ(rows("a.csv", "sep=;\na, b;1\n", {.header = {"text", "label"}}), Rows{"a, b"});
  EXPECT_EQ(rows("a.csv", "sep=^\nid^text\n1^a\n"), Rows{"a"});
}

TEST_F(Reading, AFlagConfirmsATitleAsWideAsTheHeader) {
  for (const char* table : {"Films, 2024\ntext,label\ngood,1\n", "Films\ntext\ngood\n"}) {
    EXPECT_THAT([&] { rows("a.csv", table); }, fails_with("a.csv, line 2", "--text-column"));
    EXPECT_EQ(rows("a.csv", table, {.text_column = "text"}), Rows{"good"});
  }
}

TEST_F(Reading, OneColumnKeepsCommasAndEmptyTexts) {
  EXPECT_EQ(rows("a.csv", "text\na, b\n\n\"\"\nc\n\n\n"), (Rows{"a, b", "", "", "c"}));
}

TEST_F(Reading, FlagsNameTheColumns) {
  EXPECT_EQ(
      rows("a.csv", "text,Body,y\na,b,c\n", {.text_column = "body", .label_column = "y", .labelled = true}),
      Rows{"b=c"});
  EXPECT_EQ(
      rows("a.txt", "1\ta, b\n0\tc\n", {.format = "tsv", .header = {"label", "text"}, .labelled = true}),
      (Rows{"a, b=1", "c=0"}));
}

TEST_F(Reading, AmbiguousTablesNameTheLineAndTheWayOut) {
  const auto reading = [&](const char* table) { return [=, this] { labelled("a.csv", table); }; };
  EXPECT_THAT(reading("text,label\na,1\nb, c,0\n"), fails_with("a.csv, line 3", "3 cells", "quotes"));
  EXPECT_THAT(reading("text,label\na\nb,0\n"), fails_with("a.csv, line 2", "1 cell"));
  EXPECT_THAT(reading("text,label\n\"a\" b,1\n\"c\",0\n"), fails_with("a.csv, line 2", "--no-quotes"));
  EXPECT_THAT(reading("text,label\n\"a,1\nb,0\n"), fails_with("line 2", "never closed"));
  EXPECT_THAT(reading("good,1\nbad,0\n"), fails_with("good,1", "--text-column", "--header"));
  EXPECT_THAT(reading("review,comment,label\na,b,1\n"), fails_with("line 1", "both", "--text-column"));
  EXPECT_THAT(reading("text,stars\na,1\n"), fails_with("text, stars", "--label-column"));
  EXPECT_THAT([&] { labelled("a.txt", "a\n"); }, fails_with("--format"));
}

TEST_F(Reading, ARowOfDataNeverBecomesTheHeader) {
  const char* unknown_header = "id,type,body,label\n1,comment,great film,1\n2,comment,dull,0\n";
  for (const char* table : {unknown_header, "id,type,body\n1,text,great film\n", "id;body\n1;good, review\n",
                            "great film\nreview\ndull\n", "review\ngood film, comment\nbad film, dull\n"}) {
    EXPECT_THAT([&] { rows("a.csv", table); }, fails_with("a.csv, line 2", "--text-column")) << table;
  }
  EXPECT_EQ(rows("a.csv", unknown_header, {.text_column = "body"}), (Rows{"great film", "dull"}));
  EXPECT_EQ(rows("a.csv", "text\ngood film, review\nbad film, dull\n"),
            (Rows{"good film, review", "bad film, dull"}));
  EXPECT_EQ(rows("a.csv", "Films, 2024\ntext;label\ngood;1\n"), Rows{"good"});
  EXPECT_EQ(rows("a.csv", "Review\nreview,sentiment\ngood,1\n"), Rows{"good"});
}

TEST_F(Reading, AFirstRowThatCouldBeDataIsNotTakenForTheHeader) {
  for (const char* table : {"1,comment,great film\n2,post,dull\n", "a,comment,great film\nb,review,dull\n",
                            "a,comment,great film\nb,post,dull\n"}) {
    EXPECT_THAT([&] { rows("a.csv", table); }, fails_with("a.csv", "line 1", "--text-column", "--header"));
    EXPECT_EQ(rows("a.csv", table, {.header = {"id", "kind", "text"}}), (Rows{"great film", "dull"}));
  }
  EXPECT_EQ(rows("a.csv", "id,review\n7,good\n"), Rows{"good"});
  EXPECT_EQ(rows("a.csv", "user,comment\nann,good\n", {.text_column = "comment"}), Rows{"good"});
  EXPECT_EQ(rows("a.csv", "comment,2024\ngood,1\n", {.text_column = "comment"}), Rows{"good"});
  EXPECT_EQ(rows("a.csv", "review,sentiment,2024\nreview,1,1\n"), Rows{"review"});
}

TEST_F(Reading, ARepeatedHeaderIsNoText) {
  EXPECT_EQ(labelled("a.csv", "text,label\na,1\n\ufeffText,Label\ntext,0\n"), (Rows{"a=1", "text=0"}));
  EXPECT_EQ(rows("a.csv", "text,label\na,1\n", {.header = {"text", "label"}}), Rows{"a"});
}

TEST_F(Reading, AFlagSettlesTheDelimiter) {
  const Rows header{"text", "label"};
  EXPECT_THAT([&] { rows("a.csv", "a, b;1\n", {.header = header}); }, fails_with("line 1", "--delimiter"));
  EXPECT_EQ(rows("a.csv", "a, b;1\n", {.header = header, .delimiter = ';'}), Rows{"a, b"});
  EXPECT_EQ(rows("a.txt", "id^text\n1^a\n", {.delimiter = '^'}), Rows{"a"});
}

TEST_F(Reading, OtherFormatsGetTheWayOut) {
  EXPECT_THAT([&] { rows("a.xlsx", "PK"); }, fails_with("a.xlsx", "CSV"));
  EXPECT_THAT([&] { rows("a.json", "[\n{}\n]"); }, fails_with("a.json, line 1", "jq"));
}

TEST_F(Reading, GzipBombsMeetTheLimits) {
  ASSERT_EQ(shell(R"(head -c 12000000 /dev/zero | gzip >a.gz
    { echo text,label; yes '' | head -n 2200000; } | gzip >a.csv.gz
    yes "`printf %999s`" | head -n 68000 | gzip -1 >a.jsonl.gz
    { echo text,label; yes , | head -n 70000 | tr -d '\n'; } | gzip >b.csv.gz)")
                .status,
            0);
  EXPECT_THAT([&] { rows_at(folder / "a.gz"); }, fails_with("11 MiB"));
  EXPECT_THAT([&] { rows_at(folder / "a.csv.gz"); }, fails_with("2100000 rows"));
  EXPECT_THAT([&] { rows_at(folder / "a.jsonl.gz"); }, fails_with("64 MiB"));
  EXPECT_THAT([&] { rows_at(folder / "b.csv.gz"); }, fails_with("65536 cells"));
}

TEST_F(Reading, BlankLinesComeInBatchesAndKeepTheirNumbers) {
  cli::Reader reader({.path = write("a.csv", "text\n" + std::string(1000, '\n') + "a\n")});
  std::size_t line = 1;
  for (std::vector<cli::Record> batch; !(batch = reader.next_batch(100)).empty();) {
    EXPECT_LT(batch.size(), 10);
    for (const cli::Record& record : batch) {
      EXPECT_EQ(record.line, ++line);
      EXPECT_EQ(record.text, line == 1002 ? "a" : "");
    }
  }
  EXPECT_EQ(line, 1002);
}

TEST_F(Reading, JsonLinesPassOverOtherValues) {
  EXPECT_EQ(
      labelled("a.jsonl", R"({"a": [1, {"text": "x"}], "text": "y", "b": {"label": 0}, "label": true})"),
      Rows{"y=true"});
  const auto reading = [&](const std::string& line) { return [=, this] { labelled("a.jsonl", line); }; };
  EXPECT_THAT(reading(R"({"text": ["a"], "label": 1})"), fails_with("\"text\" is an array"));
  EXPECT_THAT(reading(R"({"text": "a", "label": 1, "b": [1,,]})"), fails_with("not valid JSON"));
  EXPECT_THAT(reading(R"(["text"])"), fails_with("JSON object"));
  EXPECT_THAT(reading("{\"a\":" + std::string(100, '[') + '}'), fails_with("deeper than 64"));
  EXPECT_THAT(reading(R"({"text": "a", "label": ")" + std::string(5000, 'a') + "\"}"),
              fails_with("--label-column"));
}

TEST_F(Reading, JsonLines) {
  EXPECT_EQ(labelled("a.jsonl", "{\"text\":\"a\\nb\",\"label\":1}\n\n{\"Label\":\"neg\",\"Text\":null}\n"),
            (Rows{"a\nb=1", "=neg"}));
  EXPECT_THAT([&] { rows("a.jsonl", "{\"text\":\"a\"}\n{\"text\"\n"); },
              fails_with("a.jsonl, line 2", "JSON"));
  EXPECT_THAT([&] { rows("a.jsonl", "{\"words\":\"a\"}"); }, fails_with("line 1", "words", "--text-column"));
}

TEST_F(Reading, JsonAsPythonWritesIt) {
  EXPECT_EQ(rows("a.jsonl", R"({"text": "NaN \" Infinity", "a": NaN, "b": [Infinity, -Infinity]}
{"text": NaN}
{"text": "a\ud83d \ude00\ud83d\ud83d\ude00 \\ud83d\uD83D"})"),
            (Rows{"NaN \" Infinity", "", "a\ufffd \ufffd\ufffd😀 \\ud83d\ufffd"}));
  EXPECT_THAT([&] { rows("a.jsonl", R"({"text": "a", "b": NaNa})"); }, fails_with("not valid JSON"));
}

TEST_F(Reading, AListOfOneLabelIsThatLabel) {
  const auto label = [&](const std::string& json) {
    return labelled("a.jsonl", R"({"text": "a", "label": )" + json + '}');
  };
  EXPECT_EQ(label(R"(["a \"b\", c"])"), Rows{"a=a \"b\", c"});
  EXPECT_EQ(label("[1.10]"), Rows{"a=1.10"});
  EXPECT_EQ(label("[]"), Rows{"a="});
  for (const char* json : {R"(["a", "b"])", R"([[0, 4, "PER"]])", R"({"a": 1})"})
    EXPECT_THAT([&] { label(json); }, fails_with("line 1", "not one label")) << json;
}

TEST_F(Reading, JoinedFilesKeepNoByteOrderMarks) {
  EXPECT_EQ(rows("a.jsonl", "\ufeff{\"text\":\"a\"}\n\ufeff{\"text\":\"b\"}"), (Rows{"a", "b"}));
  EXPECT_EQ(rows("a.csv", "\ufeff\"text\",n\na,1\n\ufeff\"text\",n\nb,2\n"), (Rows{"a", "b"}));
  write("texts/a.txt", "\ufeffa");
  EXPECT_EQ(rows_at(folder / "texts"), Rows{"a"});
}

TEST_F(Reading, ZerosMayFollowGzipData) {
  ASSERT_EQ(shell(R"({ echo a | gzip; head -c 40000 /dev/zero; echo b | gzip; head -c 1 /dev/zero; } >a.gz
    { cat a.gz; echo more; } >b.gz)")
                .status,
            0);
  EXPECT_EQ(rows_at(folder / "a.gz"), (Rows{"a", "b"}));
  EXPECT_THAT([&] { rows_at(folder / "b.gz"); }, fails_with("damaged"));
}

TEST_F(Reading, ADecoderKeepsNoLetterBack) {
  EXPECT_EQ(rows("a.txt", "good film", {.encoding = "windows-1258"}), Rows{"good film"});
  EXPECT_EQ(rows("a.txt", "\xf9\xec\xe5\xed", {.encoding = "windows-1255"}),
            Rows{"\u05e9\u05dc\u05d5\u05dd"});
  write("texts/a.txt", "good film");
  EXPECT_EQ(rows_at(folder / "texts", {.encoding = "windows-1258"}), Rows{"good film"});
  EXPECT_EQ(rows("a.txt", std::string(20000, '\x80'), {.encoding = "windows-1252"}).at(0).size(), 60000);
}

TEST_F(Reading, Encodings) {
  EXPECT_EQ(rows("a.txt", "caf\xe9\n", {.encoding = "windows-1252"}), Rows{"café"});
  EXPECT_EQ(rows("a.txt", std::string("\xff\xfe\xe9\0\n\0a\0", 8), {.encoding = "UTF-16"}), (Rows{"é", "a"}));
  for (const char* bad : {"a\ncaf\xe9\nb\n", "a\n\xed\xa0\x80\n", "a\n\xe2\x82"}) {
    EXPECT_THAT([&] { rows("a.txt", bad); }, fails_with("a.txt, line 2", "not valid UTF-8", "--encoding"));
  }
  EXPECT_THAT([&] { rows("a.txt", "a", {.encoding = "runes"}); }, fails_with("--encoding", "runes"));
  EXPECT_THROW(rows("a.txt", "a", {.encoding = "runes"}), cli::FlagError);
}

TEST_F(Reading, GzipAndCharactersAcrossPieces) {
  Rows expected;
  std::string text;
  for (int i = 0; i < 20000; ++i) text += expected.emplace_back(concat("€😀", i)) + "\r\n";
  EXPECT_TRUE(rows("a.txt", text) == expected);

  ASSERT_EQ(shell("gzip <a.txt >a.gz; head -c 9000 a.gz >cut.gz; echo end | gzip >>a.gz").status, 0);
  expected.emplace_back("end");
  EXPECT_TRUE(rows_at(folder / "a.gz") == expected);
  EXPECT_THAT([&] { rows_at(folder / "cut.gz"); }, fails_with("cut.gz", "cut short"));
}

TEST_F(Reading, OneTextHasALimit) {
  EXPECT_EQ(rows("a.txt", std::string(cli::max_text_bytes, 'a')).size(), 1);
  EXPECT_THAT([&] { rows("a.txt", std::string(cli::max_text_bytes + 1, 'a')); },
              fails_with("line 1", "11 MiB"));
}

TEST_F(Reading, AFolderPerLabel) {
  for (const char* name : {"pos/2.txt", "pos/1.txt", "neg/3.txt", "unsup/4.txt", "urls.txt", "pos/.hidden"}) {
    write(std::string("imdb/train/") + name, name);
  }
  EXPECT_EQ(rows_at(folder / "imdb/train", {.labelled = true}),
            (Rows{"neg/3.txt=neg", "pos/1.txt=pos", "pos/2.txt=pos"}));
  EXPECT_EQ(rows_at(folder / "imdb/train/neg"), Rows{"neg/3.txt"});
  EXPECT_THAT([&] { rows_at(folder / "imdb"); }, fails_with("train holds folders"));
  EXPECT_THAT(shell("attend tokenize -m $MODELS/bert -i imdb/train").err,
              ::testing::HasSubstr("left out 1 file "));
}

TEST_F(Reading, FilesBesideOneFolderAreAnError) {
  for (const char* name : {"a.txt", "b.txt", "old/c.txt"}) write(std::string("texts/") + name, name);
  const auto refusal = fails_with("folder old", "2 files", "--input");
  EXPECT_THAT([&] { rows_at(folder / "texts"); }, refusal);
  std::filesystem::create_directory(folder / "texts/without");  // with no texts, it is no second label
  EXPECT_THAT([&] { rows_at(folder / "texts"); }, refusal);
}

}  // namespace
}  // namespace attend::testing
