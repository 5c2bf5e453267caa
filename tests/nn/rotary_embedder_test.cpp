#include "attend/nn/rotary_embedder.hpp"

#include "ops/support.hpp"

namespace attend::testing {
namespace {

TEST(RotaryEmbedder, AgreesWithTheReference) {
  const auto [cos, sin] = RotaryEmbedder<float>(6, 10000).forward(recorded("q"));
  EXPECT_TRUE(agrees(cos, recorded<3>("cos"), 1e-6));
  EXPECT_TRUE(agrees(sin, recorded<3>("sin"), 1e-6));

  // A frequency may differ from PyTorch's in its last bit, which the position multiplies.
  const auto positions = recorded<2, std::int64_t>("far_positions");
  const auto far = RotaryEmbedder<float>(64, 100000).at(positions);
  for (Index i = 0; i < positions.size(); ++i) {
    const double tolerance = 1e-6 + 1e-7 * static_cast<double>(positions(0, i));
    EXPECT_TRUE(agrees(far.cos[0][i], recorded<3>("far_cos")[0][i], tolerance));
    EXPECT_TRUE(agrees(far.sin[0][i], recorded<3>("far_sin")[0][i], tolerance));
  }
}

TEST(RotaryEmbedder, IsAccurateAtLargeAngles) {
  const RotaryEmbedder<float> embedder(70, {.scaling = {.type = RopeScaling::Type::yarn,
                                                        .original_max_position_embeddings = 512,
                                                        .attention_factor = 2}});
  for (const Index offset : {-300, 0, 8000, 130000, 10000000}) {
    const auto [cos, sin] = embedder.half_tables(offset, 200);
    for (Index row = 0; row < 200; ++row) {
      for (Index i = 0; i < 35; ++i) {
        const double angle = static_cast<float>(offset + row) * embedder.frequencies()[i];
        ASSERT_NEAR(cos(row, i), 2 * std::cos(angle), 1e-6) << angle;
        ASSERT_NEAR(sin(row, i), 2 * std::sin(angle), 1e-6) << angle;
      }
    }
  }
}

TEST(RotaryEmbedder, GivesAPositionTheSameRowInEveryTable) {
  const RotaryEmbedder<float> embedder(40, {.rotary_size = 20});
  const auto whole = embedder.forward(Tensor<float, 2>(900, 40));
  const std::vector<Index> positions{899, 3};
  EXPECT_TRUE(agrees(embedder.forward(Tensor<float, 2>(5, 40), 7).sin, whole.sin.view().slice(1, 7, 5)));
  EXPECT_TRUE(agrees(embedder.half_tables(positions).cos[0], whole.cos[0][899].slice(0, 10, 10)));
  EXPECT_TRUE(agrees(embedder.at(Tensor<int, 2>({2, 1}, {0, 3})).cos[1][0], whole.cos[0][3]));
  EXPECT_EQ(embedder.forward(Tensor<float, 2>(0, 40)).cos.shape(), (Shape<3>{1, 0, 20}));
}

TEST(RotaryEmbedder, TellsHalfSplitFromInterleaved) {
  using Head = Tensor<float, 4>;
  const Head x({1, 1, 1, 4}, {1, 2, 3, 4});
  const auto [cos, sin] = RotaryEmbedder<float>(4, 10000).forward(x, 1);
  EXPECT_TRUE(
      agrees(apply_rope(x, cos, sin), Head(x.shape(), {-1.984111F, 1.959901F, 2.462378F, 4.0198F}), 2e-6));
  EXPECT_TRUE(agrees(apply_rope(x, cos, sin, {.interleaved = true}),
                     Head(x.shape(), {-1.14264F, 1.922076F, 2.959851F, 4.0298F}), 2e-6));
}

TEST(RotaryEmbedder, KeepsPositionsApartInBfloat16) {
  const auto tables = RotaryEmbedder<bfloat16>(4, 10000).forward(Tensor<bfloat16, 2>(2, 4), 256);
  EXPECT_NEAR(static_cast<float>(tables.cos(0, 0, 0)), -0.03979, 4e-3);
  EXPECT_NEAR(static_cast<float>(tables.cos(0, 1, 0)), 0.81931, 4e-3);
}

TEST(RotaryEmbedder, RefusesBadSettings) {
  using enum RopeScaling::Type;
  EXPECT_THAT([] { RotaryEmbedder<float>(3, 10000); }, fails_with("RotaryEmbedder", "3", "even"));
  EXPECT_THAT([] { RotaryEmbedder<float>(4, -1); }, fails_with("theta = -1"));
  EXPECT_THAT([] { RotaryEmbedder<float>(4, {.scaling = {.type = linear, .factor = 0}}); },
              fails_with("factor = 0"));
  EXPECT_THAT([] { RotaryEmbedder<float>(4, {.scaling = {.type = llama3}}); },
              fails_with("original_max_position_embeddings"));
}

}  // namespace
}  // namespace attend::testing
