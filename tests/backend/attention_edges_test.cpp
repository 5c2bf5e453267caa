// Small attention calls whose answers can be worked out on paper, and the errors.
#include <limits>
#include <vector>

#include "backend/tested.hpp"

namespace attend::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatEq;

/// With Q = 0 each output is the mean of the values that its query sees. The parameter is the number of query
/// heads, which chooses between the kernel's two loops; the first head is returned.
class MeanOfVisible : public ::testing::TestWithParam<Index> {
 protected:
  static constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  static std::vector<float> attend_to(const std::vector<float>& values, Index queries,
                                      const AttentionOptions& options) {
    const TensorView<const float, 3> kv(values.data(), {1, std::ssize(values), 1});
    const auto out = tested_attention(Tensor<float, 3>(GetParam(), queries, 1), kv, kv, options);
    return {out.begin(), out.begin() + queries};
  }
};
INSTANTIATE_TEST_SUITE_P(Attention, MeanOfVisible, ::testing::Values(1, sized(20, 2)));

TEST_P(MeanOfVisible, AFullyMaskedRowIsZero) {
  EXPECT_THAT(attend_to({1, 3}, 1, {.keep_mask = Tensor<bool, 1>(2)}), ElementsAre(0));
  EXPECT_THAT(attend_to({1, 3}, 1, {.additive_mask = Tensor<float, 1>({2}, {-infinity, -infinity})}),
              ElementsAre(0));
  EXPECT_THAT(attend_to({}, 2, {}), ElementsAre(0, 0));
  EXPECT_THAT(attend_to({1, 3}, 0, {}), ElementsAre());
}

TEST_P(MeanOfVisible, FiniteMasksAreOnlyNumbers) {
  for (const float low : {-1e4F, -1e9F, std::numeric_limits<float>::lowest()}) {
    EXPECT_THAT(attend_to({1, 3}, 1, {.additive_mask = Tensor<float, 1>({2}, {low, low})}), ElementsAre(2));
  }
}

TEST_P(MeanOfVisible, AFiniteDoubleMaskStaysFinite) {
  EXPECT_THAT(attend_to({1, 3}, 1, {.additive_mask = Tensor<double, 1>({2}, {-1e300, -1e300})}),
              ElementsAre(2));
}

TEST_P(MeanOfVisible, WholeBlocksMayBeMasked) {
  Tensor<float, 1> mask(300);
  std::fill_n(mask.begin(), 256, -infinity);
  EXPECT_THAT(attend_to(std::vector<float>(300, 1), 1, {.additive_mask = mask}), ElementsAre(FloatEq(1)));
}

TEST_P(MeanOfVisible, MaskedWeightsAreExactlyZero) {
  Tensor<float, 1> mask(512);
  std::fill(mask.begin() + 12, mask.end(), -1e4F);
  Tensor<float, 3> weights(GetParam(), 1, 512);
  attend_to(std::vector<float>(512, 1), 1, {.additive_mask = mask, .weights = weights});
  EXPECT_FLOAT_EQ(weights(0, 0, 11), 1.0F / 12);
  EXPECT_THAT(std::vector(weights.begin() + 12, weights.begin() + 512), Each(0.0F));
}

TEST_P(MeanOfVisible, NaNInHiddenSlotsStaysOut) {
  const std::vector<float> cache{1, 2, 6, nan, nan, infinity, nan, nan};
  const Tensor<bool, 1> written({8}, {true, true, true, false, false, false, false, false});
  EXPECT_THAT(attend_to(cache, 1, {.key_lengths = 3}), ElementsAre(FloatEq(3)));
  EXPECT_THAT(attend_to(cache, 1, {.keep_mask = written}), ElementsAre(FloatEq(3)));
  EXPECT_THAT(attend_to(cache, 1, {.key_mask = written}), ElementsAre(FloatEq(3)));
  EXPECT_THAT(attend_to({1, 3, nan}, 3, {.causal = true}), ElementsAre(1, 2, ::testing::IsNan()));
}

TEST_P(MeanOfVisible, CausalFollowsItsOffset) {
  EXPECT_THAT(attend_to({1, 2, 3, 4}, 2, {.causal = true, .query_offset = 2}), ElementsAre(FloatEq(2), 2.5));
  EXPECT_THAT(attend_to({1, 2, 3, 4}, 2, {.causal = true, .query_offset = 0}), ElementsAre(1, 1.5));
  EXPECT_THAT(attend_to({1, 2}, 3, {.causal = true, .query_offset = -1}), ElementsAre(0, 1, 1.5));
  EXPECT_THAT(attend_to({1, 2, 3, 4}, 4, {.causal = true, .window = 2}), ElementsAre(1, 1.5, 2.5, 3.5));
  EXPECT_THAT([] { attend_to({1, 2, 3, 4}, 2, {.causal = true}); },
              fails_with("2 queries", "4 keys", "query_offset"));
}

TEST(Attention, RepeatsEachKvHeadInPlace) {
  const Tensor<float, 3> kv({2, 1, 1}, {10, 20});
  const auto out = tested_attention(Tensor<float, 3>(4, 1, 1), kv, kv);
  EXPECT_THAT(std::vector(out.begin(), out.end()), ElementsAre(10, 10, 20, 20));
}

TEST(Attention, MayWriteOverItsInput) {
  auto x = Numbers(4).normal<float, 2>({300, 20});
  const auto expected = tested_attention(x, x, x);
  const auto all = to_device(x);
  scaled_dot_product_attention_into(all, all, all, all);
  EXPECT_TRUE(all_within(to_host(all).view(), expected.view(), 0));
}

TEST(Attention, MayWriteOverItsMask) {
  const auto inputs = Numbers(5).normal<float, 2>({200, 200});
  auto biases = Numbers(6).normal<float, 2>({200, 200});
  const auto x = to_device(inputs);
  const auto mask = to_device(biases);
  const auto expected = to_host(scaled_dot_product_attention(x, x, x, {.additive_mask = mask}));
  EXPECT_THAT([&] { scaled_dot_product_attention(x, x, x, {.additive_mask = mask, .weights = mask}); },
              fails_with("weights overlaps"));
  scaled_dot_product_attention_into(mask.transpose(), x, x, x, {.additive_mask = mask});
  EXPECT_TRUE(all_within(to_host(mask.transpose()).view(), expected.view(), 0));
}

TEST(Attention, TakesValuesThatRepeatOneRow) {
  const auto x = Numbers(7).normal<float, 2>({40, 8});
  const auto same = x[0].broadcast(x.shape());
  EXPECT_TRUE(all_within(tested_attention(x, x, same).view(), same, 1e-6));
}

TEST(Attention, IsNotSpoiltByOutlierChannels) {
  auto q = Numbers(8).normal<float, 2>({300, 64}), k = Numbers(9).normal<float, 2>({300, 64});
  const auto v = k, expected = tested_attention(q, k, v);
  q.matrix().col(3) *= 8192;
  k.matrix().col(3) /= 8192;
  EXPECT_TRUE(all_within(tested_attention(q, k, v).view(), expected.view(), 1e-6));
}

TEST(Attention, ErrorsNameTheNumbers) {
  const auto call = [](Shape<4> k, Shape<4> v, const AttentionOptions& options = {}) {
    return [=] {
      grouped_query_attention(to_device(Tensor<float, 4>(2, 6, 5, 8)), to_device(Tensor<float, 4>(k)),
                              to_device(Tensor<float, 4>(v)), options);
    };
  };
  const Shape<4> fits{2, 3, 7, 8};
  const Tensor<bool, 2> mask(2, 7);
  const std::vector<Index> starts{0, 5};
  Tensor<float, 2> weights(5, 7);
  EXPECT_THAT(call({2, 4, 7, 8}, {2, 4, 7, 8}), fails_with("grouped_query_attention", "count 4", "count 6"));
  EXPECT_THAT(call({2, 3, 7, 9}, fits), fails_with("head size of 9", "Q has 8"));
  EXPECT_THAT(call(fits, {2, 3, 6, 8}), fails_with("length of 6", "K has 7"));
  EXPECT_THAT(call({1, 3, 7, 8}, fits), fails_with("batch of 1", "Q has 2"));
  EXPECT_THAT(call(fits, fits, {.keep_mask = mask}), fails_with("keep_mask", "2, 7]", "[2, 6, 5, 7]"));
  EXPECT_THAT(call(fits, fits, {.key_lengths = {7, 8}}), fails_with("has 8", "7 keys"));
  EXPECT_THAT(call(fits, fits, {.key_lengths = {1, 2, 3}}), fails_with("3 values", "2 sequences"));
  EXPECT_THAT(call(fits, fits, {.soft_cap = 1e300}), fails_with("soft cap of 1e+300"));
  EXPECT_THAT(call(fits, fits, {.window = 0}), fails_with("window of 0"));
  EXPECT_THAT(call(fits, fits, {.query_starts = starts}), fails_with("batch of 1, got 2"));
  EXPECT_THAT(call(fits, fits, {.weights = weights}), fails_with("weights", "[2, 6, 5, 7]"));
  const auto x = to_device(weights);
  EXPECT_THAT([&] { scaled_dot_product_attention_into(to_device(Tensor<float, 2>(5, 3)), x, x, x); },
              fails_with("[5, 3]", "[5, 7]"));
}

}  // namespace
}  // namespace attend::testing
