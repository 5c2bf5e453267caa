// Causal grouped-query attention on random tensors. It needs only Eigen.
#include <attend/ops.hpp>
#include <iostream>

int main() {
  const auto q = attend::random_normal({1, 9, 512, 64}, {.seed = 1});  // [batch, heads, length, size]
  const auto k = attend::random_normal({1, 3, 512, 64}, {.seed = 2});
  const auto v = attend::random_normal({1, 3, 512, 64}, {.seed = 3});
  const auto out = attend::scaled_dot_product_attention(q, k, v, {.causal = true});
  std::cout << "The first token sees only itself: " << out(0, 0, 0, 0) << " = " << v(0, 0, 0, 0) << '\n';
  return std::abs(out(0, 0, 0, 0) - v(0, 0, 0, 0)) < 1e-6F ? 0 : 1;
}
