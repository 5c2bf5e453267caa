#include "support.hpp"

namespace attend::testing {
namespace {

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
