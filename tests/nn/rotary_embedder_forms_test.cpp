#include "attend/nn/rotary_embedder.hpp"
#include "support/expect.hpp"
#include "support/numbers.hpp"

namespace attend::testing {
namespace {

TEST(RotaryEmbedderForms, WriteIntoTheCallersTables) {
  const RotaryEmbedder<> rotary(8, {});
  Tensor<float, 2> cos(5, 8), sin(8, 5);
  rotary.forward_into(cos, sin.view().transpose(), 3);
  EXPECT_NEAR(cos(1, 0), std::cos(4.0), 1e-6);
  EXPECT_NEAR(sin(5, 4), std::sin(0.7), 1e-6);
  EXPECT_THAT([&] { rotary.forward_into(cos, sin); }, fails_with("[1, 8, 5]", "[1, 5, 8]"));
}

TEST(RotaryEmbedderForms, RotateLengthFirstTensorsOrSayWhyNot) {
  const RotaryEmbedder<> rotary(4, {.interleaved = true});
  const Tensor<float, 4> x({1, 2, 1, 4}, {0, 0, 0, 0, 1, 2, 3, 4});
  const auto right = rotary.forward(x.shape(1)), wrong = rotary.forward(x);
  const Tensor<float, 4> expected(x.shape(), {0, 0, 0, 0, -1.142640F, 1.922076F, 2.959851F, 4.029800F});
  EXPECT_TRUE(all_within(apply_rope(x, right.cos, right.sin, rotary.rotary_options(2)).view(),
                         expected.view(), 1e-5));
  EXPECT_THAT([&] { apply_rope(x, wrong.cos, wrong.sin, rotary.rotary_options(2)); },
              fails_with("1 positions", "length of 2"));
}

}  // namespace
}  // namespace attend::testing
