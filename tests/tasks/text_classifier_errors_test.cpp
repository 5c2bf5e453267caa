#include "attend/tasks/text_classifier.hpp"
#include "support/expect.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {
namespace {

/// Loads the fixture `name` after `edit` has changed it.
template <class Edit>
auto loading_edited(const std::string& name, const Edit& edit) {
  return [=] {
    EditableModel model(name);
    edit(model);
    TextClassifier::load(model.files());
  };
}

auto loading_with_setting(const std::string& name, const std::string& key, const Json& value) {
  return loading_edited(name, [=](EditableModel& model) { model.config[key] = value; });
}

auto loading_without_tensors(const std::string& name, const std::string& pattern) {
  return loading_edited(name, [=](EditableModel& model) { model.erase(pattern); });
}

auto loading_with_file(const std::string& name, const std::string& file, const std::string& bytes) {
  return loading_edited(name, [=](EditableModel& model) { model.other_files[file] = bytes; });
}

TEST(TextClassifierErrors, MissingFiles) {
  EXPECT_THAT([] { TextClassifier::load(fixture("models/absent")); }, fails_with("models/absent"));
  EXPECT_THAT(loading_edited("bert", [](auto& model) { model.config = nullptr; }),
              fails_with("no config.json"));
  EXPECT_THAT(loading_without_tensors("bert", "."), fails_with("no model.safetensors"));
  EXPECT_THAT(loading_edited("bert", [](auto& model) { model.other_files.clear(); }),
              fails_with("tokenizer.json", "vocab.txt"));
}

TEST(TextClassifierErrors, DamagedFiles) {
  const std::string weights = safetensors_bytes(EditableModel("bert").tensors);
  EXPECT_THAT(loading_with_file("bert", "model.safetensors", weights.substr(0, weights.size() / 2)),
              fails_with("model.safetensors", "cut short"));
  EXPECT_THAT(loading_with_file("bert", "config.json", "{\"a\":"),
              fails_with("config.json", "not valid JSON"));
  EXPECT_THAT(loading_with_file("bert", "tokenizer.json", "<html>"),
              fails_with("tokenizer.json is a web page"));
  EXPECT_THAT(loading_with_file("distilbert", "vocab.txt", ""), fails_with("vocab.txt"));
}

TEST(TextClassifierErrors, MissingTensors) {
  EXPECT_THAT(loading_without_tensors("distilbert", "classifier"), fails_with("classifier.weight"));
  EXPECT_THAT(loading_without_tensors("bert", "classifier"), fails_with("classifier.weight"));
  EXPECT_THAT(loading_without_tensors("bert", "pooler"), fails_with("pooler.dense"));
  EXPECT_THAT(loading_without_tensors("bert", "token_type"), fails_with("token_type_embeddings.weight"));
  EXPECT_THAT(loading_without_tensors("distilbert-linear-head", "linear.bias"), fails_with("linear.bias"));
  EXPECT_THAT(loading_without_tensors("distilbert", "layer.1.ffn.lin2.bias"),
              fails_with("model.safetensors", "distilbert.transformer.layer.1.ffn.lin2.bias"));
  EXPECT_THAT(loading_with_setting("distilbert", "n_layers", 1 << 24), fails_with("layer.3."));
  EXPECT_THAT(loading_with_setting("distilbert", "n_layers", 2), fails_with("layer.2.", "after 2 layers"));
}

TEST(TextClassifierErrors, ShapesThatDisagree) {
  EXPECT_THAT(loading_with_setting("distilbert", "hidden_dim", 51), fails_with("ffn.lin", "50", "51"));
  EXPECT_THAT(loading_with_setting("bert", "hidden_size", 48), fails_with("model.safetensors", "24", "48"));
  EXPECT_THAT(loading_with_setting("bert", "num_attention_heads", 5), fails_with("24", "5"));
  EXPECT_THAT(loading_with_setting("bert", "id2label", {{"0", "a"}, {"1", "b"}}), fails_with("2", "3"));
  EXPECT_THAT(loading_edited("bert", [](auto& model) { model.tensors.at("classifier.weight").shape = {72}; }),
              fails_with("classifier.weight", "[72]"));
  EXPECT_THAT(loading_edited("bert", [](auto& model) { model.tensors.at("classifier.bias").dtype = "I32"; }),
              fails_with("classifier.bias", "I32"));
}

TEST(TextClassifierErrors, AVocabularyLargerThanTheEmbeddings) {
  const auto load_and_use = [] {
    EditableModel model("distilbert");
    model.other_files.at("vocab.txt") += "zebra\n";
    TextClassifier::load(model.files()).classify("zebra");
  };
  EXPECT_THAT(load_and_use, fails_with("103"));
}

TEST(TextClassifierErrors, AVocabularyThatIsCutShort) {
  const auto loading = [](Index tokens, Index rows) {
    return loading_edited("distilbert", [=](EditableModel& model) {
      std::string& lines = model.other_files.at("vocab.txt");
      std::size_t end = 0;
      for (Index i = 0; i < tokens; ++i) end = lines.find('\n', end) + 1;
      lines.resize(end);
      lines += "\n\r\n";
      model.config["vocab_size"] = rows;
      model.keep_rows("distilbert.embeddings.word_embeddings.weight", rows);
    });
  };
  EXPECT_THAT(loading(80, 103), fails_with("80", "103", "vocab.txt looks cut"));
  EXPECT_THAT(loading(103, 1024), fails_with("vocab.txt looks cut"));
  EXPECT_NO_THROW(loading(103, 103)());
  EXPECT_THAT(loading(102, 103), fails_with("vocab.txt looks cut", "If it is whole", "tokenizer.json"));
  EXPECT_THAT(loading(95, 104), fails_with("vocab.txt looks cut"));
  EXPECT_NO_THROW(loading(103, 104)());
  EXPECT_NO_THROW(loading(103, 128)());
  EXPECT_NO_THROW(loading(103, 500)());
}

TEST(TextClassifierErrors, ARoundTableDoesNotExcuseHalfALine) {
  const auto loading = loading_edited("distilbert", [](EditableModel& model) {
    std::string& lines = model.other_files.at("vocab.txt");
    lines.resize(lines.find('\n', lines.size() / 2));
    model.config["vocab_size"] = 500;
    model.keep_rows("distilbert.embeddings.word_embeddings.weight", 500);
  });
  EXPECT_THAT(loading, fails_with("vocab.txt looks cut"));
}

TEST(TextClassifierErrors, SpareRowsBesideTokenizerJson) {
  const auto loading = [](Index spare) {
    return loading_edited("bert", [=](EditableModel& model) {
      const Index rows = model.config["vocab_size"].get<Index>() + spare;
      model.config["vocab_size"] = rows;
      model.keep_rows("bert.embeddings.word_embeddings.weight", rows);
    });
  };
  EXPECT_NO_THROW(loading(6)());
  EXPECT_NO_THROW(loading(301)());
  EXPECT_THAT(loading(-1), fails_with("tokenizer.json belongs to another model"));
}

TEST(TextClassifierErrors, AnInfiniteLengthIsNoLimit) {
  for (const char* limit : {"Infinity", R"({"__float__": "Infinity"})", "1000000000000000019884624838656"}) {
    EditableModel model("bert");
    model.other_files["tokenizer_config.json"] = concat(R"({"model_max_length": )", limit, "}");
    EXPECT_EQ(TextClassifier::load(model.files()).max_length(), model.config["max_position_embeddings"]);
  }
}

TEST(TextClassifierErrors, AnOldRobertaIsNotTakenForBert) {
  EditableModel model("roberta");
  model.config.erase("model_type");
  EXPECT_EQ(TextClassifier::load(model.files()).classify("good").logits,
            TextClassifier::load(fixture("models/roberta")).classify("good").logits);
}

TEST(TextClassifierErrors, AWeightThatIsNotANumber) {
  for (const char* name :
       {"distilbert.embeddings.LayerNorm.bias", "distilbert.transformer.layer.1.ffn.lin1.weight",
        "pre_classifier.weight", "classifier.bias"}) {
    EditableModel model("distilbert");
    model.tensors.at(name).bytes.replace(0, 4, bytes_of<float>({std::nanf("")}));
    EXPECT_THAT([&] { TextClassifier::load(model.files()).classify("good"); }, fails_with("not finite"))
        << name;
  }
}

TEST(TextClassifierErrors, BadSettings) {
  EXPECT_THAT(loading_with_setting("distilbert", "dim", nullptr), fails_with("config.json", "dim"));
  EXPECT_THAT(loading_with_setting("distilbert", "n_heads", 0), fails_with("config.json", "n_heads"));
  EXPECT_THAT(loading_with_setting("bert", "layer_norm_eps", "small"),
              fails_with("config.json", "layer_norm_eps"));
  EXPECT_THAT(loading_with_setting("bert", "hidden_dropout_prob", -0.1),
              fails_with("hidden_dropout_prob", "0 to below 1"));
  EXPECT_THAT(loading_with_setting("roberta", "pad_token_id", 4294967297),
              fails_with("pad_token_id", "4294967297"));
  EXPECT_THAT(loading_with_setting("distilbert", "id2label", {{"0", "a"}, {"x", "b"}}),
              fails_with("config.json", "id2label"));
}

TEST(TextClassifierErrors, UnsupportedModels) {
  EXPECT_THAT(loading_with_setting("bert", "model_type", "t5"), fails_with("config.json", "t5"));
  EXPECT_THAT(loading_with_setting("bert", "hidden_act", "mish"), fails_with("config.json", "mish"));
  EXPECT_THAT(loading_with_setting("bert", "is_decoder", true), fails_with("config.json", "is_decoder"));
  EXPECT_THAT(loading_with_setting("bert", "position_embedding_type", "relative_key"),
              fails_with("config.json", "position_embedding_type"));
  EXPECT_THAT(loading_with_setting("bert", "pruned_heads", {{"0", {1}}}),
              fails_with("config.json", "pruned"));
  EXPECT_NO_THROW(loading_with_setting("bert", "pruned_heads", Json::object())());
}

TEST(TextClassifierErrors, ANegativeThreadCount) {
  EXPECT_THAT([] { TextClassifier::load(fixture("models/bert"), {.threads = -1}); },
              fails_with("-1", "threads"));
}

}  // namespace
}  // namespace attend::testing
