
#include "attend/tasks/reranker.hpp"
#include "attend/tasks/token_encoder.hpp"
#include "support/real_model.hpp"
#include "tasks/encoder_cases.hpp"
#include "tasks/training_run.hpp"

namespace attend::testing {
namespace {

/// Loads the "mean" case with one of its files replaced, or removed.
auto embedding_with(const std::string& file, const std::string& content) {
  return [=] {
    EditableModel model = sentence_model("mean");
    model.other_files[file] = content;
    if (content.empty()) model.other_files.erase(file);
    TextEmbedder::load(model.files());
  };
}

TEST(TextEmbedder, RefusesWhatItWouldGetWrong) {
  const auto modules = [](const std::string& rest) {
    return embedding_with("modules.json",
                          R"([{"type": "sentence_transformers.models.Transformer"})" + rest + "]");
  };
  EXPECT_THAT(modules(R"(, {"type": "sentence_transformers.models.Dense"})"),
              fails_with("\"Dense\"", "Transformer, Pooling, Normalize"));
  EXPECT_THAT(modules(R"(, {"type": "custom.Pooling"})"), fails_with("custom.Pooling"));
  EXPECT_THAT(modules(""), fails_with("Transformer + Pooling"));
  EXPECT_THAT(modules(R"(, {"type": "sentence_transformers.models.Pooling", "path": "../x"})"),
              fails_with("plain folder"));
  EXPECT_THAT(embedding_with("modules.json", "{}"), fails_with("expected an array"));
  EXPECT_THAT(embedding_with("1_Pooling/config.json", ""), fails_with("1_Pooling/config.json"));
  EXPECT_THAT(embedding_with("1_Pooling/config.json", R"({"pooling_mode": "median"})"),
              fails_with("median", "cls, max, mean"));
  EXPECT_THAT(embedding_with("1_Pooling/config.json", R"({"pooling_mode_median": true})"),
              fails_with("median"));
  EXPECT_THAT(embedding_with("config_sentence_transformers.json", R"({"default_prompt_name": "query"})"),
              fails_with("prompts", "query"));
  EXPECT_THAT(embedding_with("config.json", R"({"model_type": "mpnet"})"),
              fails_with("mpnet", "distilbert, bert, roberta"));
  EXPECT_THAT(embedding_with("tokenizer.json", R"({"model": {"type": "WordLevel"}})"),
              fails_with("WordLevel", "WordPiece, BPE"));
}

TEST(TextEmbedder, RefusesArgumentsForTransformers) {
  const auto with = [](const std::string& key, const Json& value) {
    return embedding_with("sentence_bert_config.json", Json{{key, value}}.dump());
  };
  for (const char* key :
       {"tokenizer_args", "model_args", "config_args", "processor_kwargs", "model_kwargs", "config_kwargs"}) {
    EXPECT_THAT(with(key, {{"model_max_length", 8}}), fails_with("sentence_bert_config.json", key));
    EXPECT_NO_THROW(with(key, Json::object())());
  }
  const auto output = [&](const char* name) {
    return with("modality_config", {{"text", {{"method", "forward"}, {"method_output_name", name}}}});
  };
  EXPECT_THAT(output("pooler_output"), fails_with("modality_config", "pooler_output"));
  EXPECT_NO_THROW(output("last_hidden_state")());
}

TEST(TextEmbedder, ChoosesAPrompt) {
  EditableModel model = sentence_model("prompt");
  const auto embedder = TextEmbedder::load(model.files(), {.device = Device::cpu});
  const auto bare = [&](const char* text) { return embedder.embed(text, {.prompt = ""}).values; };
  EXPECT_EQ(embedder.embed("good").values, bare("so very good"));
  EXPECT_EQ(embedder.embed("good", {.prompt_name = "other"}).values, bare("a good"));
  EXPECT_EQ(embedder.embed("good", {.prompt = "not "}).values, bare("not good"));
  EXPECT_THAT([&] { embedder.embed("good", {.prompt_name = "passage"}); },
              fails_with("passage", "other, query"));
}

TEST(TextEmbedder, DependsOnNeitherBatchNorThreads) {
  const Json cases = cases_of("bert");
  std::vector<std::string_view> texts;
  while (texts.size() < 1100) texts.push_back(texts_of(cases)[texts.size() % cases.size()]);
  for (const Precision precision : {Precision::fp32, Precision::int8}) {
    const auto load = [&](int threads) {
      return TextEmbedder::load(fixture("models/bert"),
                                {.precision = precision, .device = Device::cpu, .threads = threads});
    };
    const auto alone = load(1);
    const std::vector<Embedding> together = load(2).embed(texts, {.prompt = "a "});
    ASSERT_EQ(together.size(), texts.size());
    for (std::size_t i = 0; i < texts.size(); i += 47)
      EXPECT_EQ(together[i].values, alone.embed(texts[i], {.prompt = "a "}).values);
  }
}

TEST(TokenEncoder, RefusesBadInput) {
  const auto encoder = TokenEncoder::load(fixture("models/roberta"));
  using Integers = Tensor<std::int64_t, 2>;
  const Integers one({1, 1}, {1});
  EXPECT_THAT([&] { encoder.hidden_states(one, Integers(1, 2)); }, fails_with("[1, 1]", "[1, 2]"));
  EXPECT_THAT([&] { encoder.hidden_states(Integers(1, 41), Integers(1, 41)); }, fails_with("41", "40"));
  EXPECT_THAT([&] { encoder.hidden_states(Integers({1, 1}, {9999}), one); }, fails_with("9999"));
  EXPECT_THAT([&] { encoder.hidden_states(Integers({1, 1}, {1LL << 32}), one); }, fails_with("too large"));
  EXPECT_THAT([&] { encoder.hidden_states(one, one, one); }, fails_with("table of 1 rows"));
  EXPECT_EQ(encoder.hidden_states(Integers(0, 5), Integers(0, 5)).size(), 0);
}

TEST(Reranker, RefusesAClassifierOfSeveralLabels) {
  EXPECT_THAT([] { Reranker::load(fixture("models/bert")); }, fails_with("3 outputs"));
}

TEST(Reranker, FollowsTheSentenceTransformersFiles) {
  EditableModel model("bert-linear-head");
  const auto load = [&] { return Reranker::load(model.files(), {.device = Device::cpu}); };
  const auto logit = [&](const char* query) { return load().score(query, {"a great film"}).at(0).logit; };
  const float bare = logit("good"), prompted = logit("so very good");
  ASSERT_NE(bare, prompted);

  const std::string transformer = R"([{"type": "sentence_transformers.models.Transformer"})";
  const std::string prompts = R"({"prompts": {"q": "so very "}, "default_prompt_name": "q")";
  model.other_files["modules.json"] = transformer + "]";
  model.other_files["config_sentence_transformers.json"] = prompts + "}";
  EXPECT_EQ(logit("good"), bare);  // another class saved it
  model.other_files["config_sentence_transformers.json"] = prompts + R"(, "model_type": "CrossEncoder"})";
  EXPECT_EQ(logit("good"), prompted);
  model.other_files["sentence_bert_config.json"] =
      R"({"transformer_task": "sequence-classification", "max_seq_length": 6})";
  EXPECT_EQ(load().classifier().max_length(), 6);
  EXPECT_TRUE(load().score("good", {"a great film"}).at(0).truncated);
  model.other_files["modules.json"] = transformer + R"(, {"type": "sentence_transformers.models.Dense"}])";
  EXPECT_THAT(load, fails_with("\"Dense\"", "Transformer"));
}

TEST(TextClassifier, GivesTokenTypesOnlyWhereTransformersDoes) {
  EditableModel model("bert");
  const auto logits = [&](const Json& settings) {
    model.other_files["tokenizer_config.json"] = settings.dump();
    return TextClassifier::load(model.files(), {.device = Device::cpu})
        .classify_pair("good", "a film")
        .logits;
  };
  const std::vector<float> typed = logits({{"tokenizer_class", "BertTokenizer"}});
  // One text has the type 0 throughout.
  const std::vector<float> untyped =
      TextClassifier::load(model.files(), {.device = Device::cpu}).classify("good [SEP] a film").logits;
  ASSERT_NE(typed, untyped);
  EXPECT_EQ(logits(Json::object()), typed);
  EXPECT_EQ(logits({{"model_input_names", Json::array({"input_ids", "attention_mask"})}}), untyped);
  for (const char* name : {"PreTrainedTokenizerFast", "DistilBertTokenizerFast"}) {
    EXPECT_EQ(logits({{"tokenizer_class", name}}), untyped);
    EXPECT_EQ(logits({{"tokenizer_class", name},
                      {"model_input_names", Json::array({"input_ids", "token_type_ids"})}}),
              typed);
  }
}

TEST(Labels, ScoresEveryLabel) {
  const std::vector logits{0.0F, std::log(3.0F)};
  const auto scores = [&](const char* problem) {
    return Labels(Config({{"problem_type", problem}}, ""), 2, false).predict(logits).scores;
  };
  EXPECT_THAT(scores("single_label_classification"), values_near({0.25, 0.75}));
  EXPECT_THAT(scores("multi_label_classification"), values_near({0.5, 0.75}));
  EXPECT_EQ(scores("regression"), logits);
}

TEST(Roberta, SavesEitherHeadUnderItsOwnNames) {
  for (const Head head : {Head::standard, Head::linear}) {
    TrainingRun run = TrainingRun::random("roberta");
    run.options.head = head;
    const ClassifierTrainer trainer = run.finish();
    const TempDir dir;
    trainer.save(dir.path());
    const auto names = [](const auto& tensors) {
      std::vector<std::string> found;
      for (const auto& [name, tensor] : tensors) found.push_back(name);
      return found;
    };
    const EditableModel base("roberta");
    EXPECT_EQ(names(saved_weights(trainer)), names(base.tensors));
    EXPECT_EQ(Config(File::open(dir.path() / "config.json")).get<Json>("architectures"),
              base.config.at("architectures"));
  }
}

TEST(Published, MiniLmEmbeds) {
  const auto folder = real_model("sentence-transformers/all-MiniLM-L6-v2");
  if (!folder) GTEST_SKIP() << "all-MiniLM-L6-v2 is not in $ATTEND_MODELS";
  const Json expected = task_cases("published");
  const auto texts = expected.at("texts").get<std::vector<std::string>>();
  const auto embedder = TextEmbedder::load(*folder);
  EXPECT_EQ(embedder.max_length(), 256);
  const std::vector<Embedding> exact = embedder.embed(texts);
  EXPECT_THAT(all_values(exact), values_near(expected.at("embeddings"), 1e-5F));
  const std::vector<Embedding> small =
      TextEmbedder::load(*folder, {.precision = Precision::int8}).embed(texts);
  for (std::size_t i = 0; i < texts.size(); ++i) EXPECT_GT(cosine_similarity(small[i], exact[i]), 0.998);
}

TEST(Published, MiniLmReranks) {
  const auto folder = real_model("cross-encoder/ms-marco-MiniLM-L6-v2");
  if (!folder) GTEST_SKIP() << "ms-marco-MiniLM-L6-v2 is not in $ATTEND_MODELS";
  const Json expected = task_cases("published");
  const auto results = Reranker::load(*folder).rerank(
      expected.at("query").get<std::string>(), expected.at("documents").get<std::vector<std::string>>());
  ASSERT_EQ(results.size(), 4);
  EXPECT_EQ(results.front().index, 1);
  for (const Relevance& result : results) {
    EXPECT_NEAR(result.logit, expected.at("logits")[result.index].get<float>(), 2e-4);
    EXPECT_EQ(result.truncated, result.index == 3);
  }
}

TEST(Published, RobertaGivesItsStates) {
  const auto folder = real_model("FacebookAI/roberta-base");
  if (!folder) GTEST_SKIP() << "roberta-base is not in $ATTEND_MODELS";
  const Json expected = task_cases("published");
  const std::vector<TokenId> ids =
      Tokenizer::load(*folder).encode(expected.at("texts")[1].get<std::string>()).ids;
  ASSERT_EQ(Json(ids), expected.at("roberta_ids"));
  const std::vector<TokenId> mask(ids.size(), 1);
  const auto row = [](const std::vector<TokenId>& x) {
    return TensorView<const TokenId, 2>(x.data(), {1, std::ssize(x)});
  };
  const Tensor<float, 3> states = TokenEncoder::load(*folder).hidden_states(row(ids), row(mask));
  EXPECT_THAT(std::vector(states.end() - 768, states.end()),
              values_near(expected.at("roberta_last_state"), 2e-4F));
}

}  // namespace
}  // namespace attend::testing
