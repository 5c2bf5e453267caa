// What a trainer keeps of its base model, and what it saves.
#include "tasks/editable_model.hpp"
#include "tasks/training_run.hpp"

namespace attend::testing {
namespace {

std::vector<float> floats_in(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

TEST(ClassifierWeights, ASavedFolderLoadsAndTrainsOnFromWhereItWas) {
  for (const char* name : {"distilbert", "bert"}) {
    for (const Head head : {Head::standard, Head::linear}) {
      const TempDir dir;
      TrainingRun run(name);
      run.options.head = head;
      const ClassifierTrainer first = run.finish();
      first.save(dir.path());
      const TextClassifier loaded = TextClassifier::load(dir.path());
      const std::vector<float> logits = all_logits(first.classify(run.data.texts));
      EXPECT_EQ(loaded.labels(), run.data.label_names);
      EXPECT_EQ(all_logits(loaded.classify(run.data.texts)), logits);

      run.base = dir.path();
      run.options.batch_size = 10;
      EXPECT_TRUE(saved_weights(run.start()) == saved_weights(first));
      const ClassifierTrainer second = run.finish();
      const Tensor<float, 2> rows(
          TensorView<const float, 2>(logits.data(), {10, std::ssize(loaded.labels())}));
      EXPECT_NEAR(second.losses().front(), cross_entropy(rows, run.data.labels).value, 1e-4);

      EXPECT_THAT([&] { ClassifierTrainer::check_output(dir.path(), false); }, fails_with("already holds"));
      EXPECT_THAT([&] { second.save(dir.path()); }, fails_with("already holds"));
      second.save(dir.path(), true);
      EXPECT_EQ(all_logits(loaded.classify(run.data.texts)), logits);
      EXPECT_EQ(all_logits(TextClassifier::load(dir.path()).classify(run.data.texts)),
                all_logits(second.classify(run.data.texts)));
    }
  }
}

TEST(ClassifierWeights, AKeptHeadFollowsItsLabelsNames) {
  for (const char* name : {"distilbert", "bert", "distilbert-linear-head", "bert-linear-head"}) {
    TrainingRun run(name);
    const std::vector<Prediction> expected = TextClassifier::load(run.base).classify(run.data.texts);
    auto& names = run.data.label_names;
    std::rotate(names.begin(), names.begin() + 1, names.end());
    const std::vector<Prediction> rotated = run.start().classify(run.data.texts);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(rotated[i].label, expected[i].label) << name;
      EXPECT_NEAR(rotated[i].score, expected[i].score, 1e-5) << name;
    }
  }
}

TEST(ClassifierWeights, AHeadIsKeptOnlyForLabelsThatMatchIt) {
  // For each label, the row of the base's head that it starts from, or -1.
  const auto rows_for = [](const char* model, std::vector<std::string> names) {
    TrainingRun run(model);
    run.data.label_names = std::move(names);
    const ClassifierTrainer trainer = run.start();
    const std::string ours = saved_weights(trainer).at("classifier.weight");
    const std::string stored = EditableModel(model).tensors.at("classifier.weight").bytes;
    const std::size_t size = ours.size() / run.data.label_names.size();
    std::vector<int> rows;
    for (std::size_t at = 0; at < ours.size(); at += size) {
      const std::size_t found = stored.find(ours.substr(at, size));
      rows.push_back(found == std::string::npos ? -1 : static_cast<int>(found / size));
    }
    EXPECT_EQ(trainer.kept_labels().empty(), rows.front() < 0);
    return rows;
  };
  using Rows = std::vector<int>;
  EXPECT_EQ(rows_for("distilbert", {"positive", "negative"}), (Rows{1, 0}));
  EXPECT_EQ(rows_for("distilbert", {"pos", "neg"}), (Rows{1, 0}));
  EXPECT_EQ(rows_for("distilbert", {"1", "0"}), (Rows{1, 0}));
  EXPECT_EQ(rows_for("distilbert", {"happy", "sad"}), (Rows{-1, -1}));
  EXPECT_EQ(rows_for("distilbert", {"positive", "other"}), (Rows{-1, -1}));
  EXPECT_EQ(rows_for("distilbert", {"1", "2"}), (Rows{-1, -1}));
  EXPECT_EQ(rows_for("bert", {"good", "bad", "mix"}), (Rows{2, 0, 1}));
  EXPECT_EQ(rows_for("bert", {"0", "1", "2"}), (Rows{-1, -1, -1}));
}

TEST(ClassifierWeights, ALinearHeadIsNewForOtherLabels) {
  TrainingRun run("distilbert-linear-head");
  const auto kept = saved_weights(run.start());
  run.data.label_names = {"happy", "sad"};
  EXPECT_FALSE(saved_weights(run.start()) == kept);
}

TEST(ClassifierWeights, AnotherTasksHeadIsNeverKept) {
  const TrainingRun run("bert");
  for (const char* other : {"BertForTokenClassification", "BertForQuestionAnswering"}) {
    EditableModel base("bert");
    base.config["architectures"] = {other};
    const ClassifierTrainer trainer(base.files(), run.data);
    EXPECT_EQ(floats_in(saved_weights(trainer).at("classifier.bias")), std::vector<float>(3));
    const TempDir dir;
    trainer.save(dir.path());
    EXPECT_EQ(Config(File::open(dir.path() / "config.json")).list<std::string>("architectures"),
              std::vector<std::string>{"BertForSequenceClassification"});
  }
}

TEST(ClassifierWeights, ANewHeadIsSeededAndBertKeepsItsPooler) {
  const TrainingRun run("distilbert");
  for (const std::string family : {"distilbert", "bert"}) {
    EditableModel base(family);
    base.erase("classifier");
    base.rename("^" + family + "\\.", "");
    const auto weights = saved_weights(ClassifierTrainer(base.files(), run.data));
    EXPECT_TRUE(weights == saved_weights(ClassifierTrainer(base.files(), run.data)));
    EXPECT_FALSE(weights == saved_weights(ClassifierTrainer(base.files(), run.data, {.seed = 1})));
    EXPECT_EQ(floats_in(weights.at("classifier.bias")), std::vector<float>(2));
    if (family == "bert") {
      EXPECT_EQ(weights.at("bert.pooler.dense.weight"), base.tensors.at("pooler.dense.weight").bytes);
    } else {
      const std::vector<float> pooler = floats_in(weights.at("pre_classifier.weight"));
      EXPECT_NEAR(std::sqrt(std::inner_product(pooler.begin(), pooler.end(), pooler.begin(), 0.0)) / 24, 0.02,
                  0.002);
    }
  }
}

TEST(ClassifierWeights, AHeadOfAnotherSizeIsReplaced) {
  TrainingRun run("bert");
  run.base = fixture("models/distilbert-f16-sharded");
  run.options.epochs = 60;
  run.options.max_steps = 0;
  run.options.learning_rate = 1e-2;
  const std::vector<Prediction> predictions = run.finish().classify(run.data.texts);
  for (std::size_t i = 0; i < predictions.size(); ++i) EXPECT_EQ(predictions[i].index, run.data.labels[i]);
}

TEST(ClassifierWeights, AFrozenEncoderStaysAsItWas) {
  TrainingRun run("distilbert");
  run.options.freeze_encoder = true;
  const EditableModel base("distilbert");
  for (const auto& [name, bytes] : saved_weights(run.finish()))
    EXPECT_EQ(bytes == base.tensors.at(name).bytes, name.starts_with("distilbert.")) << name;
}

TEST(ClassifierWeights, Bf16KeepsStepsThatItCouldNotHold) {
  TrainingRun run("distilbert");
  run.options.load.precision = Precision::bf16;
  EXPECT_THAT(run.finish().losses(), ::testing::Pointwise(::testing::DoubleNear(0.1), run.losses));
  run.options.learning_rate = 5e-5;
  run.options.max_steps = 1;
  const std::string name = "distilbert.embeddings.LayerNorm.weight";  // near 1, where bf16 is 2^-8 apart
  const std::vector<float> before = floats_in(saved_weights(run.start()).at(name));
  const std::vector<float> after = floats_in(saved_weights(run.finish()).at(name));
  for (std::size_t i = 0; i < before.size(); ++i) EXPECT_NEAR(std::abs(after[i] - before[i]), 5e-5, 2e-6);
}

}  // namespace
}  // namespace attend::testing
