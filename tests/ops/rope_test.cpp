#include "support.hpp"

namespace attend::testing {
namespace {

TEST(Rope, AgreesWithTheReference) {
  const auto q = recorded("q");
  const auto k = recorded("k");
  const auto cos = recorded<3>("cos");
  const auto sin = recorded<3>("sin");
  EXPECT_TRUE(agrees(rotate_half(q), recorded("q_half")));
  EXPECT_TRUE(agrees(rotate_half(recorded("odd")), recorded("odd_half")));
  EXPECT_TRUE(agrees(repeat_kv(k, 3), recorded("k_repeated")));
  const auto [q_rotated, k_rotated] = apply_rotary_pos_emb(q, k, cos, sin);
  EXPECT_TRUE(agrees(q_rotated, recorded("q_rotated"), 1e-6));
  EXPECT_TRUE(agrees(k_rotated, recorded("k_rotated"), 1e-6));
  EXPECT_TRUE(agrees(apply_rope(q.view().transpose(1, 2), cos, sin, {.unsqueeze_dim = 2}),
                     recorded("q_length_first"), 1e-6));
}

TEST(Rope, MayWriteQOverK) {
  auto q = recorded("q");
  auto k = recorded("k");
  const auto cos = recorded<3>("cos");
  const auto sin = recorded<3>("sin");
  const auto two_heads = q.view().slice(1, 0, 2);
  apply_rotary_pos_emb_into(k, two_heads, two_heads, k, cos, sin);
  EXPECT_TRUE(agrees(k, recorded("q_rotated").view().slice(1, 0, 2), 1e-6));
  EXPECT_TRUE(agrees(two_heads, recorded("k_rotated"), 1e-6));
}

TEST(Rope, ErrorsNameTheNumbers) {
  const Tensor<float, 4> x(1, 2, 3, 6);
  const Tensor<float, 3> table(1, 3, 6);
  const Tensor<float, 3> longer(1, 4, 6);
  EXPECT_THAT([&] { apply_rope(Tensor<float, 4>(1, 2, 3, 5), table, table); },
              fails_with("apply_rope", "5", "even"));
  EXPECT_THAT([&] { apply_rope(x, table, table, {.rotary_size = 8}); }, fails_with("8", "head size of 6"));
  EXPECT_THAT([&] { apply_rope(x, table, table, {.rotary_size = 4}); }, fails_with("3, 6]", "width of 4"));
  EXPECT_THAT([&] { apply_rope(x, table, longer); }, fails_with("3, 6]", "4, 6]"));
  EXPECT_THAT([&] { apply_rotary_pos_emb(x, x, longer, longer); },
              fails_with("apply_rotary_pos_emb", "4 positions", "[1, 2, 3, 6]"));
}

TEST(RopeScaling, AgreesWithTransformers) {
  using enum RopeScaling::Type;
  const auto check = [](const std::string& name, const RopeScaling& scaling, Index rotary_size = 0) {
    const auto actual =
        rope_frequencies(64, {.theta = 50000, .rotary_size = rotary_size, .scaling = scaling});
    const auto expected = recorded<1>(name + ".frequencies");
    ASSERT_EQ(std::ssize(actual), expected.size()) << name;
    for (Index i = 0; i < expected.size(); ++i)
      EXPECT_NEAR(actual[i] / expected(i), 1, 5e-7) << name << ' ' << i;
    EXPECT_NEAR(rope_attention_factor(scaling), recorded<1>(name + ".attention_factor")(0), 1e-6) << name;
  };
  check("linear", {.type = linear, .factor = 3});
  check("llama3", {.type = llama3, .factor = 8, .original_max_position_embeddings = 2048});
  check("yarn", {.type = yarn, .factor = 4, .original_max_position_embeddings = 2048});
  check("yarn_partial",
        {.type = yarn, .factor = 4, .original_max_position_embeddings = 2048, .attention_factor = 1.5}, 32);
  check("yarn_tuned", {.type = yarn,
                       .factor = 4,
                       .original_max_position_embeddings = 2048,
                       .beta_slow = 2,
                       .beta_fast = 16,
                       .truncate = false,
                       .mscale = 1,
                       .mscale_all_dim = 0.7});
}

}  // namespace
}  // namespace attend::testing
