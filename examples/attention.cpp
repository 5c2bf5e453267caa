// Causal attention over three tokens, small enough to check by hand. It needs only Eigen.
#include <attend/ops.hpp>
#include <iostream>

int main() {
  // One head, as [tokens, size]. The first two queries favour the key of their own token. The last favours
  // the first two keys equally.
  const attend::Tensor<float, 2> q({3, 2}, {2, 0, 0, 2, 2, 2});
  const attend::Tensor<float, 2> k({3, 2}, {1, 0, 0, 1, 0, 0});
  const attend::Tensor<float, 2> v({3, 2}, {10, 0, 0, 10, 5, 5});

  attend::Tensor<float, 2> weights(3, 3);
  const auto out =
      attend::scaled_dot_product_attention(q, k, v, {.causal = true, .scale = 1, .weights = weights});
  std::cout << "How much each token takes from each:\n" << weights << "\nWhat it gets:\n" << out << '\n';

  // The first token sees only itself. The second scores 0 and 2, so it takes 1 / (1 + e^2) from the first.
  const float share = 1 / (1 + std::exp(2.0F));
  const attend::Tensor<float, 2> expected({3, 2}, {10, 0, 10 * share, 10 * (1 - share), 5, 5});
  return out.matrix().isApprox(expected.matrix(), 1e-5F) ? 0 : 1;
}
