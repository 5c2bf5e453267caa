// int8 runs close calls again. The oracles are int16 and plain int8, one of which gives each answer.
#include <cstring>
#include <functional>

#include "attend/tasks/reranker.hpp"
#include "tasks/classifier_cases.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {
namespace {

TEST(Margins, GrowWithTheDistanceBetweenRows) {
  const Tensor<float, 2> rows({3, 2},
                              {3, 4, 3, 5, 0, -1});  // the first is 1 from the second, and 5 from zero
  const auto is_close = [&](const std::vector<float>& logits, bool thresholds) {
    return Margins(rows, 2, thresholds).is_close(logits);
  };
  EXPECT_TRUE(is_close({1.9F, 0, -20}, false));
  EXPECT_FALSE(is_close({2.1F, 0, -20}, false));
  EXPECT_TRUE(is_close({2.1F, 0, -9}, false));  // the last errs so differently that it could overtake both
  EXPECT_FALSE(is_close({30, 0, 0}, false));    // a tie for second place decides nothing
  EXPECT_TRUE(is_close({30, 12, -1.9F}, true));
  EXPECT_FALSE(is_close({30, 12, -2.1F}, true));
}

class Recheck : public ::testing::Test {
 protected:
  using Predictions = std::vector<Prediction>;

  void SetUp() override {
    if (!build_info().fast_int8) GTEST_SKIP() << "int8 is computed in a wider type here";
    const char* words[] = {"good", "bad", "film", "great", "slow", "dull", "plot"};
    for (int i = 0; i < 343; ++i)
      texts.push_back(concat(words[i % 7], ' ', words[i / 7 % 7], ' ', words[i / 49]));
  }

  static TextClassifier load(const ModelFiles& files, Precision precision = Precision::int8,
                             bool recheck = true) {
    return TextClassifier::load(files, {.precision = precision, .device = Device::cpu, .recheck = recheck});
  }

  static void scale(EditableModel& model, const std::string& name, float factor) {
    std::string& bytes = model.tensors.at(name).bytes;
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    for (float& value : values) value *= factor;
    bytes = bytes_of(values);
  }

  /// Checks what `ask(classifier)` answers by default, and returns the places of the texts that were run
  /// again.
  static std::vector<std::size_t> rechecked(const ModelFiles& files, const auto& ask, bool signs = false) {
    const Predictions given = ask(load(files)), wide = ask(load(files, Precision::int16)),
                      narrow = ask(load(files, Precision::int8, false));
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].logits != narrow[i].logits) {
        EXPECT_EQ(given[i].logits, wide[i].logits) << i;
        places.push_back(i);
      }
      EXPECT_EQ(given[i].label, wide[i].label) << i;
      EXPECT_EQ(given[i].windows, wide[i].windows) << i;
      for (std::size_t j = 0; signs && j < given[i].logits.size(); ++j)
        EXPECT_EQ(given[i].logits[j] > 0, wide[i].logits[j] > 0) << i;
    }
    // Some logit of a tiny model may be near zero for every text.
    EXPECT_TRUE(signs || places.size() < given.size());
    return places;
  }

  std::vector<std::size_t> rechecked(const ModelFiles& files, bool signs = false) const {
    return rechecked(files, [&](const TextClassifier& one) { return one.classify(texts); }, signs);
  }

  std::string close_call(const ModelFiles& files) const { return texts.at(rechecked(files).at(0)); }

  std::vector<std::string> texts;
};

TEST_F(Recheck, GivesTheLabelsOfInt16) {
  for (const std::string name : {"distilbert", "bert", "roberta", "distilbert-linear-head"})
    EXPECT_FALSE(rechecked(fixture("models/" + name)).empty()) << name;
}

TEST_F(Recheck, WatchesEveryThresholdOfAMultiLabelModel) {
  EditableModel model("bert");
  const std::size_t of_one_label = rechecked(model.files()).size();
  model.config["problem_type"] = "multi_label_classification";
  EXPECT_GT(rechecked(model.files(), true).size(), of_one_label);
}

TEST_F(Recheck, TakesPairsAndTheMeanOfWindows) {
  std::vector<TextPair> pairs;
  std::vector<std::string> long_texts(100);
  for (std::size_t i = 0; i < long_texts.size(); ++i) {
    pairs.push_back({texts[i], texts[3 * i]});
    for (std::size_t part = 0; part < 10 + i % 20; ++part)
      long_texts[i] += texts[i * part % texts.size()] + ' ';
  }
  const auto of_pairs = [&](const TextClassifier& one) { return one.classify_pairs(pairs); };
  const auto of_windows = [&](const TextClassifier& one) {
    return one.classify(long_texts, {.windows = true});
  };
  EXPECT_FALSE(rechecked(fixture("models/bert"), of_pairs).empty());
  EXPECT_FALSE(rechecked(fixture("models/bert"), of_windows).empty());
}

TEST_F(Recheck, ChoosesTheSameTextsAtAnyScaleOfTheLogits) {
  const auto expected = rechecked(fixture("models/bert"));
  for (const float factor : {0x1p-8F, 0x1p8F}) {
    EditableModel model("bert");
    for (const char* name : {"classifier.weight", "classifier.bias"}) scale(model, name, factor);
    EXPECT_EQ(rechecked(model.files()), expected) << factor;
  }
}

TEST_F(Recheck, LeavesValuesAndRelevanceAlone) {
  EditableModel model("bert");
  model.config["problem_type"] = "regression";
  EXPECT_EQ(logits_of(load(model.files()).classify(texts)),
            logits_of(load(model.files(), Precision::int8, false).classify(texts)));

  for (const char* key : {"problem_type", "id2label"}) model.config.erase(key);
  for (const char* name : {"classifier.weight", "classifier.bias"}) model.keep_rows(name, 1);
  const ModelFiles files = model.files();
  ASSERT_FALSE(rechecked(files, true).empty());
  EXPECT_EQ(logits_of(Reranker::load(files, {.precision = Precision::int8}).classifier().classify(texts)),
            logits_of(load(files, Precision::int8, false).classify(texts)));
}

TEST_F(Recheck, ThreadsThatRaceToTheFirstCloseCallGetTheAnswersOfOneBatch) {
  const auto expected = logits_of(load(fixture("models/bert")).classify(texts));
  const auto pool = std::make_shared<ThreadPool>(4);
  for (const auto& host : {pool, std::shared_ptr<ThreadPool>()}) {
    const auto classifier =
        TextClassifier::load(fixture("models/bert"), {.precision = Precision::int8, .executor = host});
    std::vector<std::vector<float>> logits(texts.size());
    pool->parallel_for(std::ssize(texts), [&](Index i) { logits[i] = classifier.classify(texts[i]).logits; });
    EXPECT_EQ(logits, expected);
  }
}

TEST_F(Recheck, AHostsThreadMayTakeUpAnotherCallWhileItWaits) {
  struct Stealing : Executor {
    int until_theft = -1;
    std::function<void()> other_call;
    int workers() const override { return 4; }
    void parallel_for(Index count, TaskRef task) override {
      if (until_theft-- == 0) other_call();
      for (Index i = 0; i < count; ++i) task(i);
    }
  };
  const ModelFiles files(fixture("models/bert"));
  const std::string text = close_call(files);
  const std::vector<float> expected = load(files, Precision::int16).classify(text).logits;
  const auto host = std::make_shared<Stealing>();
  for (int turn = 0; host->until_theft < 0; turn += 7) {
    const auto classifier = TextClassifier::load(files, {.precision = Precision::int8, .executor = host});
    host->other_call = [&] { EXPECT_EQ(classifier.classify(text).logits, expected); };
    host->until_theft = turn;
    EXPECT_EQ(classifier.classify(text).logits, expected);
  }
}

TEST_F(Recheck, TheHostGetsNoTaskWhileTheWideWeightsAreRead) {
  struct Counting : Executor {
    int calls = 0;
    int workers() const override { return 4; }
    void parallel_for(Index count, TaskRef task) override {
      ++calls;
      for (Index i = 0; i < count; ++i) task(i);
    }
  };
  EditableModel model("bert");  // with a head that is large enough to be packed in parallel
  model.tensors["classifier.weight"] = {"F32", {2048, 24}, bytes_of(std::vector<float>(2048 * 24, 0.5F))};
  model.tensors["classifier.bias"] = {"F32", {2048}, bytes_of(std::vector<float>(2048))};
  const auto host = std::make_shared<Counting>();
  const StoredEncoder stored(model.files());
  const auto narrow =
      EncoderModel::of_logits(stored, stored.head(), {.precision = Precision::int8, .executor = host});
  ASSERT_GT(std::exchange(host->calls, 0), 0);
  const SecondLook look(stored, stored.head(), false, host);
  const EncoderModel& wide = look.wide_model(narrow);
  EXPECT_EQ(host->calls, 0);
  wide.executor().parallel_for(2, [](Index) {});
  EXPECT_EQ(host->calls, 1);
}

TEST_F(Recheck, ReadsNoWeightsForAClearCall) {
  EditableModel model("bert");
  model.tensors.at("classifier.bias").bytes = bytes_of<float>({100, 0, 0});
  std::string weights = safetensors_bytes(model.tensors);
  const std::string config = model.config.dump();
  std::map<std::string, std::string_view> files(model.other_files.begin(), model.other_files.end());
  files.insert({{"config.json", config}, {"model.safetensors", weights}});
  const auto classifier = load(ModelFiles::from_memory(files));
  const std::string& pooler = model.tensors.at("bert.pooler.dense.weight").bytes;
  std::fill_n(&weights[weights.find(pooler)], pooler.size(), '\0');
  EXPECT_THROW(load(ModelFiles::from_memory(files)), FileError);
  EXPECT_EQ(classifier.classify("good").index, 0);
}

}  // namespace
}  // namespace attend::testing
