// Runs one attention layer over a sequence twice: whole, and then a token at a time through a KV cache.
#include <attend/nn/rope_attention.hpp>
#include <attend/ops/random.hpp>
#include <iostream>

int main() {
  constexpr attend::Index length = 16, hidden = 576;
  const attend::RopeAttention<float> layer({.hidden_size = hidden, .num_heads = 9, .kv_heads = 3});
  const auto x = attend::random_normal({1, length, hidden});

  const auto whole = layer.forward(x, {.causal = true});

  attend::KvCache<float> cache;
  attend::Tensor<float, 3> stepped(x.shape());
  for (attend::Index i = 0; i < length; ++i) {
    layer.forward_into(stepped.view().slice(1, i, 1), x.view().slice(1, i, 1), {.causal = true}, &cache);
  }

  const float gap = (whole.matrix() - stepped.matrix()).cwiseAbs().maxCoeff();
  std::cout << "output:      " << attend::shape_text(whole.shape()) << '\n'
            << "cached keys: " << attend::shape_text(cache.keys().shape()) << '\n'
            << "largest gap between the two runs: " << gap << '\n';
  return gap < 1e-5F ? 0 : 1;
}
