// Causal grouped-query attention. It needs only Eigen.
#include <attend/ops.hpp>
#include <cstdio>

int main() {
  attend::Tensor<float, 4> q(1, 9, 512, 64), k(1, 3, 512, 64), v(k.shape());  // [batch, heads, length, size]
  for (int token = 0; token < 512; ++token) v(0, 0, token, 0) = static_cast<float>(token);

  const auto out = attend::scaled_dot_product_attention(q, k, v, {.causal = true});

  // Q is zeros, so a token takes the mean of the values up to its own.
  const float mean = out(0, 0, 10, 0);
  std::printf("The mean of 0 to 10 is %g\n", mean);
  return std::abs(mean - 5) < 1e-5F ? 0 : 1;
}
