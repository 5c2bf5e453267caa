// embed, rerank, explain and --windows.
#include "cli/workspace.hpp"
#include "explain/page.hpp"

namespace attend::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class EncoderCommands : public Workspace {
 protected:
  static Json expected(const std::string& name) {
    return Json::parse(contents(fixture("tasks/" + name + ".json")));
  }
};

TEST_F(EncoderCommands, EmbedUsesTheFolderSettings) {
  const Json variant = expected("embeddings").at("prompt");
  std::filesystem::copy(fixture("models/bert"), folder / "model");
  for (const auto& [name, content] : variant.at("files").items()) write("model/" + name, content.dump());
  const auto first = [&](const std::string& arguments) {
    return shell("attend embed -m model --json " + arguments).json().at(0).at("embedding");
  };
  const Json found = first("'A great film!'");
  ASSERT_EQ(found.size(), 24);
  for (std::size_t i = 0; i < 24; ++i)
    EXPECT_NEAR(found[i].get<float>(), variant.at("values")[i].get<float>(), 1e-4);
  EXPECT_EQ(first("--prompt-name other good"), first("--prompt '' 'a good'"));
  expect_refusal(shell("attend embed -m model --prompt-name passage good"), "passage", "other, query");

  const Outcome plain = shell("attend embed -m $MODELS/bert good");
  EXPECT_THAT(plain.out, HasSubstr("(24 values)  good\n"));
  EXPECT_THAT(plain.err, HasSubstr("no modules.json"));
}

TEST_F(EncoderCommands, RerankPrintsTheBestFirst) {
  std::string lines;
  for (int i = 0; i < 5000; ++i)
    lines += i % 2 == 0 ? "a great film\n" : "so dull and slow\n";  // several batches
  write("texts.txt", lines);
  const auto rows =
      shell("attend rerank -m $MODELS/bert-linear-head --threads 1 --query plot -i texts.txt --json").json();
  ASSERT_EQ(rows.size(), 5000);
  EXPECT_GT(rows.front().at("logit"), rows.back().at("logit"));
  const int best = rows.front().at("index");
  for (int i = 0; i < 5000; ++i)
    ASSERT_EQ(rows[i].at("index"), i < 2500 ? best + 2 * i : 1 - best + 2 * (i - 2500));
  EXPECT_NEAR(rows[0].at("score").get<double>(), 1 / (1 + std::exp(-rows[0].at("logit").get<double>())),
              1e-6);
  expect_refusal(shell("attend rerank -m $MODELS/bert good"), "--query");
  expect_refusal(shell("attend rerank -m $MODELS/bert --query plot good"), "3 outputs");
}

TEST_F(EncoderCommands, ClassifyReadsInWindows) {
  const Json windows = expected("roberta").at("windows");
  write("text.jsonl", Json{{"text", windows.at("text")}}.dump());
  const Json found = shell("attend classify -m $MODELS/roberta -i text.jsonl --windows --json").json().at(0);
  EXPECT_EQ(found.at("windows"), windows.at("count"));
  EXPECT_NEAR(found.at("logits")[0].get<float>(), windows.at("logits")[0].get<float>(), 3e-5);
  expect_refusal(shell("attend classify -m $MODELS/roberta --windows --overlap 30 good"), "overlap of 30");
  expect_refusal(shell("attend classify -m $MODELS/roberta --overlap 3 good"), "--windows");
}

TEST_F(EncoderCommands, ExplainEscapesTokensLabelsAndTheModelName) {
  std::filesystem::copy(fixture("models/roberta"), folder / "<m>");
  Json config = Json::parse(contents(folder / "<m>/config.json"));
  config["id2label"] = {{"0", "<u>no"}, {"1", "\"yes\" & more"}};
  write("<m>/config.json", config.dump());
  ASSERT_EQ(shell("attend explain -m '<m>' 'a </script> film' --output page.html").status, 0);
  const std::string page = contents(folder / "page.html");
  EXPECT_THAT(page, ::testing::AllOf(HasSubstr("<button>&#60;</button>"), HasSubstr("<button> film</button>"),
                                     HasSubstr("&#60;u&#62;no"), HasSubstr("&#34;yes&#34; &#38; more"),
                                     HasSubstr("data-layers=2 data-heads=3")));
  for (const char* absent : {"<m>", "<u>", "<s>", "http:", "https:", "src="})
    EXPECT_THAT(page, Not(HasSubstr(absent)));
  expect_refusal(shell("attend explain -m $MODELS/bert a b -o page.html"), "one text");
  expect_refusal(shell("attend explain -m $MODELS/bert a -o absent/page.html"), "absent/page.html");
}

TEST_F(EncoderCommands, ExplainKeepsItsInput) {
  write("text.txt", "good\n");
  expect_refusal(shell("attend explain -m $MODELS/bert --input text.txt -o ./text.txt"), "is the input");
  expect_refusal(shell("attend explain -m $MODELS/bert -o text.txt < text.txt"), "is the input");
  EXPECT_EQ(contents(folder / "text.txt"), "good\n");
}

TEST_F(EncoderCommands, ExplainReadsAsTheEmbedderDoes) {
  std::filesystem::copy(fixture("models/roberta"), folder / "model");
  std::string weights = contents(folder / "model/model.safetensors");
  for (std::size_t at = 0; (at = weights.find("classifier.", at)) != std::string::npos;) weights[at] = '_';
  write("model/model.safetensors", weights);  // with no head
  write("model/modules.json", R"([{"type": "sentence_transformers.models.Transformer"}])");
  write("model/sentence_bert_config.json", R"({"max_seq_length": 5, "do_lower_case": true})");
  EXPECT_THAT(shell("attend explain -m model 'A FILM A FILM A FILM' -o -").out,
              ::testing::AllOf(HasSubstr("<button> film</button>"), HasSubstr("5 tokens, to which")));
  write("model/config_sentence_transformers.json", R"({"prompts": {"q": "a "}, "default_prompt_name": "q"})");
  EXPECT_EQ(shell("attend explain -m model film -o -").out,
            shell("attend explain -m model --prompt '' 'a film' -o -").out);
}

TEST_F(EncoderCommands, ExplainLabelsBytesAndUnknownWords) {
  EXPECT_THAT(shell("attend explain -m $MODELS/roberta '\u2603' -o -").out,
              ::testing::AllOf(HasSubstr("\\xE2"), HasSubstr("\\x83"), Not(HasSubstr("\uFFFD"))));
  EXPECT_THAT(shell("attend explain -m $MODELS/bert '\u2603' -o -").out,
              ::testing::AllOf(HasSubstr("<button>[UNK]<"), HasSubstr("<button class=special>[SEP]<")));
}

TEST(AttentionPage, KeepsTheLargestWeightsOfALongText) {
  cli::Explanation explanation{.tokens = std::vector<cli::Explanation::Token>(512, {"a"}),
                               .weights = Tensor<float, 4>(2, 3, 512, 512)};
  explanation.weights(1, 2, 511, 300) = 1;
  const std::string page = cli::attention_page(explanation);
  EXPECT_LT(page.size(), 4'100'000);
  EXPECT_THAT(page, HasSubstr("Es//"));  // the key 300 = 4 * 64 + 44, with the weight 1
  EXPECT_THAT(page, HasSubstr("only the 243 largest"));
}

}  // namespace
}  // namespace attend::testing
