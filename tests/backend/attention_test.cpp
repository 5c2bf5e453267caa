// The fused kernel against the definition, on seeded random shapes and combinations of options.
#include <vector>

#include "backend/attention_case.hpp"

namespace attend::testing {
namespace {

template <class T>
class FusedAttention : public ::testing::Test {
 protected:
  // For the narrow types: the rounding of an output of up to 4, and in bfloat16 of the weights too.
  static constexpr double tolerance = std::same_as<T, double>  ? 1e-12
                                      : std::same_as<T, float> ? 1e-5
                                      : std::same_as<T, half>  ? 2e-3
                                                               : 2.5e-2;
};
TYPED_TEST_SUITE(FusedAttention, TestedTypes);

TYPED_TEST(FusedAttention, MatchesTheDefinition) {
  Numbers numbers(1);
  for (int trial = 0; trial < trials(std::same_as<TypeParam, float> ? 300 : 80); ++trial) {
    SCOPED_TRACE(trial);
    AttentionCase<TypeParam> c(numbers);
    ASSERT_TRUE(all_within(tested_attention(c.q, c.k, c.v, c.options).view(), c.out.view(), this->tolerance));

    auto weights = numbers.normal<TypeParam, 4>(c.weights.shape());
    c.options.weights = weights;
    const auto out =
        to_host(grouped_query_attention(to_device(c.q), to_device(c.k), to_device(c.v), c.options));
    ASSERT_TRUE(all_within(out.view(), c.out.view(), this->tolerance));
    ASSERT_TRUE(all_within(weights.view(), c.weights.view(), this->tolerance / 4));
  }
}

TYPED_TEST(FusedAttention, GivesTheSameBitsInAnyLayoutOnAnyThreads) {
  using Dense = Tensor<TypeParam, 4>;
  Numbers numbers(2);
  InlineExecutor one;
  ThreadPool many(5);
  for (int trial = 0; trial < trials(20); ++trial) {
    SCOPED_TRACE(trial);
    AttentionCase<TypeParam> c(numbers);
    const auto attend_on = [&](Executor& executor, TensorView<const TypeParam, 4> q,
                               TensorView<const TypeParam, 4> k, TensorView<const TypeParam, 4> v) {
      return to_host(with_threads(executor, [&](auto&... threads) {
        return grouped_query_attention(to_device(q), to_device(k), to_device(v), c.options, threads...);
      }));
    };
    const Dense expected = attend_on(one, c.q, c.k, c.v);

    const Dense k_columns(c.k.view().transpose());
    Dense out_columns(expected.view().transpose().shape());
    const auto columns = to_device(out_columns.view().transpose());
    with_threads(many, [&](auto&... threads) {
      scaled_dot_product_attention_into(columns, to_device(c.q), to_device(k_columns.view().transpose()),
                                        to_device(c.v), c.options, threads...);
    });
    ASSERT_TRUE(all_within(to_host(columns).view(), expected.view(), 0));

    const auto flipped = [](TensorView<const TypeParam, 4> x) {  // the same keys, stored last first
      Shape<4> strides = x.strides();
      strides[2] *= -1;
      return TensorView<const TypeParam, 4>(&x(0, 0, x.shape(2) - 1, 0), x.shape(), strides);
    };
    const Dense k_flipped(flipped(c.k)), v_flipped(flipped(c.v));
    ASSERT_TRUE(all_within(tested_attention(c.q, flipped(k_flipped), flipped(v_flipped), c.options).view(),
                           expected.view(), 0));

    const auto swapped = [](const Dense& x) { return Dense(x.view().transpose(1, 2)); };
    c.options.layout = Layout::length_first;
    const Dense out = attend_on(many, swapped(c.q), swapped(c.k), swapped(c.v));
    ASSERT_TRUE(all_within(out.view().transpose(1, 2), expected.view(), 0));
  }
}

TYPED_TEST(FusedAttention, GivesEachSequenceOfARaggedBatchItsSoloResult) {
  Numbers numbers(3);
  const std::vector<Index> queries{0, 1, 1, 90, 95, 98}, keys{0, 300, 304, 400, 400, 403};
  const auto q = numbers.normal<TypeParam, 3>({98, 4, 24});
  const auto k = numbers.normal<TypeParam, 3>({403, 2, 24}), v = numbers.normal<TypeParam, 3>({403, 2, 9});
  AttentionOptions options{.layout = Layout::length_first, .causal = true, .query_offset = {299, 4, 7, 0, 0}};
  const PerSequence offsets = options.query_offset;
  options.query_starts = queries;
  options.key_starts = keys;
  const auto bias = numbers.normal<float, 4>({5, 1, 89, 300});
  options.additive_mask = bias;
  const auto all = tested_attention(q, k, v, options);
  for (Index s = 0; s < 5; ++s) {
    const auto part = [&](const auto& x, const auto& starts) {
      return x.view().slice(0, starts[s], starts[s + 1] - starts[s]);
    };
    const auto solo = tested_attention(
        part(q, queries), part(k, keys), part(v, keys),
        {.layout = Layout::length_first,
         .causal = true,
         .query_offset = offsets[s],
         .additive_mask =
             bias[s].slice(1, 0, queries[s + 1] - queries[s]).slice(2, 0, keys[s + 1] - keys[s])});
    EXPECT_TRUE(all_within(part(all, queries), solo.view(), 0));
  }
}

}  // namespace
}  // namespace attend::testing
