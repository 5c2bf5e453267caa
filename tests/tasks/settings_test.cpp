// Each setting that changes an answer in Python is followed, or refused by name.
#include "attend/models/check_settings.hpp"
#include "attend/tasks/reranker.hpp"
#include "attend/tasks/text_generator.hpp"
#include "attend/tasks/token_encoder.hpp"
#include "tasks/encoder_cases.hpp"

namespace attend::testing {
namespace {

/// `patches` has a JSON merge patch for each file, which need not exist.
EditableModel patched(EditableModel model, const Json& patches) {
  for (const auto& [file, patch] : patches.items()) {
    if (file == "config.json") {
      model.config.merge_patch(patch);
      continue;
    }
    Json json = Json::parse(model.other_files.try_emplace(file, "{}").first->second);
    json.merge_patch(patch);
    model.other_files[file] = json.dump();
  }
  return model;
}

EditableModel patched(const std::string& name, const char* file, const char* patch) {
  return patched(EditableModel(name), {{file, Json::parse(patch)}});
}

void load_for(Task task, const ModelFiles& files) {
  if (task == Task::classify) TextClassifier::load(files);
  if (task == Task::rerank) Reranker::load(files);
  if (task == Task::embed) TextEmbedder::load(files);
  if (task == Task::encode) TokenEncoder::load(files);
  if (task == Task::generate) TextGenerator::load(files);
  if (task == Task::tokenize) Tokenizer::load(files);
}

/// Both by loading, and from the small files alone.
template <class... Parts>
void expect_refusal(EditableModel model, Task task, const Parts&... parts) {
  EXPECT_THAT([&] { load_for(task, model.files()); }, fails_with(parts...));
  model.tensors.clear();
  EXPECT_THAT([&] { check_settings(model.files(), task); }, fails_with(parts...));
}

void expect_loading(EditableModel model, Task task) {
  EXPECT_NO_THROW(load_for(task, model.files()));
  EXPECT_NO_THROW(check_settings(model.files(), task));
  model.tensors.clear();
  EXPECT_NO_THROW(check_settings(model.files(), task));
}

EditableModel normalizing_model() {
  EditableModel model = sentence_model("mean");
  model.other_files["modules.json"] =
      R"([{"type": "Transformer"}, {"type": "Pooling", "path": "1_Pooling"}, {"type": "Normalize", "path": "2"}])";
  return model;
}

TEST(Settings, GiveTheAnswersOfPython) {
  const Json cases = task_cases("settings");
  ASSERT_FALSE(cases.empty());
  for (const auto& [name, one] : cases.items()) {
    SCOPED_TRACE(name);
    EditableModel model = patched(EditableModel(one.at("model").get<std::string>()), one.at("files"));
    model.tensors.erase(one.value("without", ""));
    const auto texts = one.at("texts").get<std::vector<std::string>>();
    if (one.at("task") == "generate") {
      EXPECT_EQ(Json(TextGenerator::load(model.files()).generate(texts[0], {.max_tokens = 24}).ids),
                one.at("answer"));
    } else if (one.at("task") == "embed") {
      EXPECT_THAT(TextEmbedder::load(model.files()).embed(texts[0]).values, values_near(one.at("answer")));
    } else {
      const auto classifier = TextClassifier::load(model.files());
      const Prediction got =
          texts.size() == 1 ? classifier.classify(texts[0]) : classifier.classify_pair(texts[0], texts[1]);
      EXPECT_THAT(got.logits, values_near(one.at("answer")));
    }
  }
}

TEST(Settings, EachFixedOneIsRefusedByNameAndTakenAtItsNeutralValue) {
  const auto expect_fixed = [](const EditableModel& model, Task task, const char* file,
                               std::span<const FixedSetting> settings) {
    Json neutral;
    for (const FixedSetting& setting : settings) {
      expect_refusal(patched(model, {{file, {{setting.key, 7}}}}), task, file, setting.key);
      neutral[setting.key] = Json::parse(setting.only);
    }
    expect_loading(patched(model, {{file, neutral}}), task);
  };
  const EditableModel bert("bert"), llama("llama");
  expect_fixed(bert, Task::classify, "config.json", fixed_settings::model);
  expect_fixed(bert, Task::encode, "config.json", fixed_settings::encoder);
  expect_fixed(bert, Task::tokenize, "tokenizer_config.json", fixed_settings::tokenizer);
  expect_fixed(llama, Task::generate, "config.json", fixed_settings::model);
  expect_fixed(llama, Task::generate, "config.json", fixed_settings::llama);
  expect_fixed(llama, Task::generate, "generation_config.json", fixed_settings::generation);
  expect_fixed(normalizing_model(), Task::embed, "sentence_bert_config.json",
               fixed_settings::sentence_encoder);
  expect_fixed(normalizing_model(), Task::embed, "2/config.json", fixed_settings::normalize);
}

TEST(Settings, OfAnEmbedderThatChangeItsInputAreRefused) {
  expect_refusal(patched(normalizing_model(), {{"sentence_bert_config.json", {{"query_length", 4}}}}),
                 Task::embed, "query_length");
  expect_refusal(
      patched(normalizing_model(), {{"2/config.json", {{"module_input_name", "token_embeddings"}}}}),
      Task::embed, "module_input_name");
}

TEST(Settings, TheManualListsEachFixedOne) {
  const std::filesystem::path page = fixture("../../docs/loading.md");
  if (!exists(page)) GTEST_SKIP() << "the manual is not beside the fixtures";
  const std::string manual(File::open(page).bytes());
  namespace fixed = fixed_settings;
  for (const auto settings : std::initializer_list<std::span<const FixedSetting>>{
           fixed::model, fixed::encoder, fixed::llama, fixed::generation, fixed::sampling, fixed::tokenizer,
           fixed::sentence_encoder, fixed::normalize}) {
    for (const FixedSetting& setting : settings)
      EXPECT_NE(manual.find(concat('`', setting.key, '`')), manual.npos) << setting.key;
  }
}

TEST(Settings, OfSamplingStopOnlyACallThatSamples) {
  for (const FixedSetting& setting : fixed_settings::sampling) {
    EditableModel model = patched(EditableModel("llama"), {{"generation_config.json", {{setting.key, 0.5}}}});
    const auto generator = TextGenerator::load(model.files());
    EXPECT_NO_THROW(generator.generate("a", {.max_tokens = 1}));
    EXPECT_THAT([&] { generator.generate("a", {.temperature = 1}); }, fails_with(setting.key));
  }
}

TEST(Settings, OfAGeneratorThatNeedOtherAttentionAreRefused) {
  const auto with = [](const char* patch) { return patched("llama", "config.json", patch); };
  expect_refusal(with(R"({"sliding_window": 4})"), Task::generate, "sliding_window");
  expect_loading(with(R"({"sliding_window": 4096, "layer_types": ["full_attention"]})"), Task::generate);
  expect_refusal(with(R"({"layer_types": ["full_attention", "sliding_attention"]})"), Task::generate,
                 "layer_types");
  EditableModel older = with(R"({"num_beams": 4})");
  expect_loading(older, Task::generate);
  older.other_files.erase("generation_config.json");
  expect_refusal(older, Task::generate, "config.json", "num_beams");
}

TEST(Settings, AnotherTasksHeadIsRefusedAndItsEncoderTaken) {
  const std::pair<const char*, const char*> tasks[] = {{"BertForTokenClassification", "tagging"},
                                                       {"BertForQuestionAnswering", "answering"},
                                                       {"BertForMultipleChoice", "choosing"}};
  for (const auto& [architecture, purpose] : tasks) {
    EditableModel model("bert");
    model.config["architectures"] = {architecture};
    for (const Task task : {Task::classify, Task::rerank})
      expect_refusal(model, task, architecture, purpose, "attend embed");
    for (const Task task : {Task::embed, Task::encode}) expect_loading(model, task);
    EXPECT_FALSE(StoredEncoder(model.files()).has_head());
  }
  expect_refusal(patched("llama", "config.json", R"({"architectures": ["LlamaForSequenceClassification"]})"),
                 Task::generate, "LlamaForSequenceClassification", "classifying");
  expect_refusal(EditableModel("bert"), Task::rerank, "3 outputs");
}

TEST(Settings, APretrainingNameIsRefusedOnlyWithoutAHead) {
  EditableModel model = patched("bert", "config.json", R"({"architectures": ["BertForMaskedLM"]})");
  expect_loading(model, Task::classify);
  model.config.erase("id2label");
  EXPECT_NO_THROW(check_settings(model.files(), Task::classify));
  model.erase("classifier");
  expect_refusal(model, Task::classify, "BertForMaskedLM", "no trained head");
  expect_loading(EditableModel("bert-linear-head"), Task::rerank);
}

TEST(Settings, AnUnknownTokenizerClassIsRefusedWhereverItIsNamed) {
  for (const char* model : {"bert", "distilbert"}) {  // with tokenizer.json, and with vocab.txt
    for (const char* name : {"BertJapaneseTokenizer", "BertweetTokenizer"}) {
      const Json named = {{"tokenizer_class", name}}, unnamed = {{"tokenizer_class", nullptr}};
      expect_refusal(patched(EditableModel(model), {{"tokenizer_config.json", named}}), Task::classify, name);
      expect_refusal(
          patched(EditableModel(model), {{"tokenizer_config.json", unnamed}, {"config.json", named}}),
          Task::tokenize, name);
    }
  }
  expect_refusal(patched("distilbert", "config.json", R"({"model_type": "roformer"})"), Task::tokenize,
                 "roformer");
}

TEST(Settings, AnAdapterIsRefusedWithOrWithoutWeightsBesideIt) {
  expect_refusal(patched("llama", "adapter_config.json", "{}"), Task::generate, "adapter_config.json");
  EditableModel model = patched("bert", "adapter_config.json", "{}");
  expect_refusal(model, Task::embed, "adapter_config.json", "merge_and_unload");
  model.config = nullptr;
  expect_refusal(model, Task::classify, "adapter_config.json");
}

TEST(Settings, OfAnotherClassOfSentenceTransformersAreRefused) {
  expect_refusal(
      patched(sentence_model("mean"), {{sentence_prompts_file, {{"model_type", "SparseEncoder"}}}}),
      Task::embed, "SparseEncoder");
  const auto with = [](const char* patch) { return patched("bert-linear-head", "config.json", patch); };
  expect_refusal(with(R"({"sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"}})"),
                 Task::rerank, "activation_fn", "Tanh");
  expect_loading(with(R"({"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"})"),
                 Task::rerank);
}

}  // namespace
}  // namespace attend::testing
