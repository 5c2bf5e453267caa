// What both files do, each with its own flags.
#pragma once

#include <attend/attend.hpp>

using Heads = attend::Tensor<float, 4>;

struct Answers {
  Heads attention;
  attend::Prediction prediction;
  attend::Embedding embedding;
  std::vector<attend::TokenId> continuation;
  double loss = 0;
};

Answers wide_answers(const std::string& models, attend::TensorView<const float, 4> x);
void destroy_in_wide_file(Heads& tensor);

[[maybe_unused]] static Answers answers(const std::string& models, attend::TensorView<const float, 4> x) {
  const std::string bert = models + "/bert";
  const attend::Tensor<float, 2> mask(x.shape(2), x.shape(2));
  const attend::RopeAttention<float> layer({.hidden_size = x.shape(3), .num_heads = 2, .kv_heads = 1});
  const auto mixed = layer.forward(x[0], {.causal = true});
  const auto kv = mixed.view().unsqueeze(0);
  attend::ClassifierTrainer trainer(bert, {{"good", "bad"}, {0, 1}, {"a", "b"}}, {.max_steps = 1});
  trainer.run();
  return {attend::scaled_dot_product_attention(attend::rotate_half(x), kv, kv, {.additive_mask = mask}),
          attend::TextClassifier::load(bert).classify("A good film."),
          attend::TextEmbedder::load(bert).embed("A good film."),
          attend::TextGenerator::load(models + "/llama").generate("A", {.max_tokens = 3}).ids,
          trainer.losses().front()};
}
