// The optimizer, the losses and whole models' gradients against tests/oracle/training_fixtures.py.
#include <limits>

#include "attend/nn/sequence_classifier.hpp"
#include "attend/train.hpp"
#include "backend/tested.hpp"

namespace attend::testing {
namespace {

Tensor<float, 2> stored_matrix(const Checkpoint& file, const std::string& name) {
  const std::vector<Index> shape = file.shape(name);
  if (shape.empty()) return file.parameter(name, {}).tensor();
  return (shape.size() == 1 ? file.parameter(name, {shape[0]}) : file.parameter(name, {shape[0], shape[1]}))
      .tensor();
}

Tensor<float, 2> from_pytorch(const std::string& name) {
  return stored_matrix(Checkpoint(File::open(fixture("training/operations.safetensors"))), name);
}

/// Adds the variable "w" and reads it, which takes it, and so its optimizer, to the tested device.
void add_used(Variables<>& variables, const Tensor<float, 2>& values) {
  const TestedRecording<> b;
  b.embed(std::vector<TokenId>{0}, b.pack_table(variables.add("w", values)));
  EXPECT_EQ(variables["w"].residence() != nullptr, on_gpu);
}

TEST(AdamW, FollowsPyTorchAndTheOlderForm) {
  AdamWOptions older = AdamWOptions::transformers();
  older.weight_decay = 0.3;
  const std::map<std::string, AdamWOptions> cases{{"torch", {.weight_decay = 0.3}},
                                                  {"clipped", {.weight_decay = 0.3, .clip = 0.5}},
                                                  {"transformers", older}};
  const Tensor<float, 2> gradients = from_pytorch("gradients");
  for (const auto& [name, options] : cases) {
    Variables<> variables;
    add_used(variables, from_pytorch("start"));
    AdamW optimizer(variables, options);
    for (Index step = 0; step < gradients.shape(0); ++step) {
      copy(gradients[step], variables["w"].gradient()[0]);
      EXPECT_NEAR(optimizer.step(0.05), gradients.matrix().row(step).norm(), 1e-6);
    }
    EXPECT_TRUE(all_within(variables["w"].values(), from_pytorch(name).view(), 1e-6)) << name;
  }
}

TEST(AdamW, TheFormsDifferOnSmallGradients) {
  const auto expect_first_step = [](const AdamWOptions& options, const std::vector<double>& expected) {
    Variables<> variables;
    add_used(variables, Tensor<float, 2>(1, 3));
    copy(Tensor<float, 2>({1, 3}, {1e-2F, 1e-4F, 1e-6F}).view(), variables["w"].gradient());
    AdamW(variables, options).step(5e-5);
    for (Index i = 0; i < 3; ++i) EXPECT_NEAR(variables["w"].values()(0, i), expected[i], 1e-10);
  };
  expect_first_step(AdamWOptions::transformers(), {-4.98424e-5, -3.79873e-5, -1.53267e-6});
  expect_first_step({}, {-5e-5, -4.9995e-5, -4.9505e-5});
  expect_first_step({.epsilon = 1e-6}, {-4.9995e-5, -4.9505e-5, -2.5e-5});
}

TEST(AdamW, GoesOnWhereTheGradientIsZero) {
  Tensor<float, 2> ones(1, 67);
  ones.matrix().setOnes();
  Variables<> variables;
  add_used(variables, ones);
  AdamW optimizer(variables, {.weight_decay = 0.5});
  variables["w"].gradient()(0, 40) = 1;
  EXPECT_NEAR(optimizer.step(0.1), 1, 1e-6);
  EXPECT_EQ(optimizer.step(0.1), 0);
  // Every weight decays twice. One also takes a whole step, and then what its moments carry.
  const double carried = 0.09 / 0.19 / std::sqrt(0.000999 / 0.001999);
  for (Index i = 0; i < 67; ++i)
    EXPECT_NEAR(variables["w"].values()(0, i), i == 40 ? 0.85 * 0.95 - 0.1 * carried : 0.95 * 0.95, 1e-6)
        << i;
}

TEST(AdamW, RefusesAGradientThatIsNotFinite) {
  Variables<> variables;
  add_used(variables, Tensor<float, 2>({1, 2}, {1, 2}));
  AdamW optimizer(variables);
  variables["w"].gradient()(0, 1) = std::numeric_limits<float>::infinity();
  EXPECT_THAT([&] { optimizer.step(1); }, fails_with("not finite"));
  EXPECT_EQ(variables["w"].values()(0, 0), 1);
  EXPECT_EQ(optimizer.steps(), 0);
}

TEST(Losses, MatchPyTorch) {
  const Tensor<float, 2> logits = from_pytorch("logits");
  const std::map<std::string, Loss<float>> losses{
      {"cross_entropy", cross_entropy(logits, std::vector{0, 2, 1, 1, 0})},
      {"binary", binary_cross_entropy_with_logits(logits, from_pytorch("targets"))}};
  for (const auto& [name, loss] : losses) {
    EXPECT_NEAR(loss.value / from_pytorch(name)(0, 0), 1, 1e-6) << name;
    EXPECT_TRUE(all_within(loss.gradient.view(), from_pytorch(name + "_gradient").view(), 1e-7)) << name;
  }
}

/// `tolerance` is a fraction of each gradient's largest element.
template <class T>
void expect_pytorch_gradients(const std::string& family, double tolerance) {
  const ModelFiles files(fixture("models/" + family));
  const Checkpoint weights(files);
  const Safetensors names(files.open("model.safetensors"));
  Variables<> variables;
  for (const auto& [name, entry] : names.entries())
    variables.add(name, entry.shape, stored_matrix(weights, name), true);
  const EncoderConfig config(Config(files.open("config.json")));
  const EncoderParameters encoder(variables, config);
  const HeadParameters head(variables, config, encoder.prefix);
  const TestedRecording<T> backend;
  const SequenceClassifier<TestedRecording<T>> model(config, encoder, head, backend);

  TokenBatch batch;
  std::vector<int> labels;
  for (const Config cases(files.open("expected.json")); const Json& text : cases.json().at("cases")) {
    labels.push_back(static_cast<int>(batch.sequences() % head.outputs()));
    batch.add(text.at("ids").get<std::vector<TokenId>>());
  }
  backend.start({.dropout = false});
  const auto logits = model.forward(batch);
  const Loss<float> loss = cross_entropy(backend.download(logits), labels);
  backend.backward(logits, loss.gradient);

  const Checkpoint expected(File::open(fixture("training/" + family + "-gradients.safetensors")));
  EXPECT_NEAR(loss.value, stored_matrix(expected, "loss")(0, 0), tolerance);
  for (const auto& variable : variables) {
    const Tensor<float, 2> gradient = stored_matrix(expected, variable->name());
    // The floor is for the key bias, whose gradient is zero but for rounding.
    const double largest = std::max(gradient.matrix().cwiseAbs().maxCoeff(), 0.02F);
    EXPECT_TRUE(all_within(variable->gradient(), gradient.view(), tolerance * largest)) << variable->name();
  }
}

TEST(ClassifierGradients, DistilBertMatchesPyTorch) { expect_pytorch_gradients<float>("distilbert", 1e-4); }
TEST(ClassifierGradients, BertMatchesPyTorch) { expect_pytorch_gradients<float>("bert", 1e-4); }
TEST(ClassifierGradients, RobertaMatchesPyTorch) { expect_pytorch_gradients<float>("roberta", 1e-4); }
TEST(ClassifierGradients, BertInBf16IsNearPyTorch) { expect_pytorch_gradients<bfloat16>("bert", 0.15); }

}  // namespace
}  // namespace attend::testing
