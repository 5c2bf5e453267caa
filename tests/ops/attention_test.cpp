// The fused kernel against the definition, on seeded random shapes and combinations of options.
#include "attend/ops/attention.hpp"

#include <limits>
#include <vector>

#include "support/numbers.hpp"

namespace attend::testing {
namespace {

/// A random call, with tensors as [batch, heads, length, size], and its answer in double.
template <class T>
struct AttentionCase {
  Tensor<T, 4> q, k, v, additive;
  Tensor<bool, 4> keep;
  Tensor<bool, 2> real_keys;
  AttentionOptions options;
  Tensor<double, 4> out, weights;

  explicit AttentionCase(Numbers& n) {
    const Index batch = n.between(1, 3), kv_heads = n.between(1, 2), heads = kv_heads * n.between(1, 5);
    const Index queries = n.between(1, n.chance(0.4) ? 3 : n.chance(0.8) ? 70 : 300);
    const Index keys = n.chance(0.3) ? queries : n.between(1, n.chance(0.7) ? 80 : 1300);
    const auto size = [&] { return n.chance(0.3) ? 16 * n.between(1, 5) : n.between(1, 70); };
    q = n.normal<T, 4>({batch, heads, queries, size()});
    k = n.normal<T, 4>({batch, kv_heads, keys, q.shape(3)});
    v = n.normal<T, 4>({batch, kv_heads, keys, size()});

    const auto or_one = [&](Index full) { return n.chance(0.5) ? full : 1; };
    const auto mask_shape = [&] {
      return Shape<4>{or_one(batch), or_one(heads), or_one(queries), n.chance(0.9) ? keys : 1};
    };
    const auto each = [&](Index low, Index high) {
      std::vector<Index> values(or_one(batch));
      for (Index& value : values) value = n.between(low, high);
      return values;
    };
    options.causal = n.chance(0.4);
    if (n.chance(0.3)) options.window = n.between(1, keys);
    if (queries != keys || n.chance(0.3)) options.query_offset = each(-3, keys);
    if (n.chance(0.3)) options.key_lengths = each(0, keys);
    if (n.chance(0.3)) options.scale = static_cast<double>(n.between(-20, 20)) / 100;
    if (n.chance(0.2)) options.soft_cap = static_cast<double>(n.between(1, 30));
    if (n.chance(0.3)) {
      additive = n.normal<T, 4>(mask_shape());
      for (T& value : additive) value = n.chance(0.2) ? -std::numeric_limits<T>::infinity() : value;
      options.additive_mask = additive;
    }
    if (n.chance(0.3)) {
      keep = Tensor<bool, 4>(mask_shape());
      const double share = n.chance(0.5) ? 0.7 : 0.01;
      for (bool& value : keep) value = n.chance(share);
      options.keep_mask = keep;
    }
    if (n.chance(0.2)) {
      real_keys = Tensor<bool, 2>(batch, keys);
      for (bool& value : real_keys) value = n.chance(0.8);
      options.key_mask = real_keys;
    }

    out = Tensor<double, 4>(batch, heads, queries, v.shape(3));
    weights = Tensor<double, 4>(batch, heads, queries, keys);
    for (Index i = 0; i < batch * heads * queries; ++i)
      solve_row(i / queries / heads, i / queries % heads, i % queries);
  }

 private:
  bool visible(Index b, Index h, Index i, Index j) const {
    const Index position = i + (options.query_offset ? options.query_offset[b] : 0);
    return !(options.causal && j > position) &&
           !(options.window && std::abs(position - j) >= *options.window) &&
           !(options.key_lengths && j >= options.key_lengths[b]) && !(options.key_mask && !real_keys(b, j)) &&
           !(options.keep_mask && !keep.view().broadcast(weights.shape())(b, h, i, j));
  }

  void solve_row(Index b, Index h, Index i) {
    const Index kv = h / (q.shape(1) / k.shape(1));
    double total = 0;
    for (Index j = 0; j < k.shape(2); ++j) {
      if (!visible(b, h, i, j)) continue;
      double score = 0;
      for (Index c = 0; c < q.shape(3); ++c) score += double(q(b, h, i, c)) * double(k(b, kv, j, c));
      score *= options.scale.value_or(1 / std::sqrt(q.shape(3)));
      if (options.soft_cap > 0) score = options.soft_cap * std::tanh(score / options.soft_cap);
      if (options.additive_mask) score += double(additive.view().broadcast(weights.shape())(b, h, i, j));
      total += weights(b, h, i, j) = std::exp(score);
    }
    for (Index j = 0; j < k.shape(2) && total > 0; ++j) {
      const double weight = weights(b, h, i, j) /= total;
      for (Index c = 0; c < v.shape(3); ++c) out(b, h, i, c) += weight * double(v(b, kv, j, c));
    }
  }
};

template <class T>
class FusedAttention : public ::testing::Test {
 protected:
  // For the narrow types: the rounding of an output of up to 4, and in bfloat16 of the weights too.
  static constexpr double tolerance = std::same_as<T, double>  ? 1e-12
                                      : std::same_as<T, float> ? 1e-5
                                      : std::same_as<T, half>  ? 2e-3
                                                               : 2.5e-2;
};
using AttentionTypes = ::testing::Types<float, double, bfloat16, half>;
TYPED_TEST_SUITE(FusedAttention, AttentionTypes);

TYPED_TEST(FusedAttention, MatchesTheDefinition) {
  Numbers numbers(1);
  for (int trial = 0; trial < trials(std::same_as<TypeParam, float> ? 300 : 80); ++trial) {
    SCOPED_TRACE(trial);
    AttentionCase<TypeParam> c(numbers);
    ASSERT_TRUE(all_within(scaled_dot_product_attention(c.q, c.k, c.v, c.options).view(), c.out.view(),
                           this->tolerance));

    auto weights = numbers.normal<TypeParam, 4>(c.weights.shape());
    c.options.weights = weights;
    ASSERT_TRUE(
        all_within(grouped_query_attention(c.q, c.k, c.v, c.options).view(), c.out.view(), this->tolerance));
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
    const Dense expected = scaled_dot_product_attention(c.q, c.k, c.v, c.options, one);

    const Dense k_columns(c.k.view().transpose());
    Dense out_columns(expected.view().transpose().shape());
    scaled_dot_product_attention_into(out_columns.view().transpose(), c.q, k_columns.view().transpose(), c.v,
                                      c.options, many);
    ASSERT_TRUE(all_within(out_columns.view().transpose(), expected.view(), 0));

    const auto flipped = [](TensorView<const TypeParam, 4> x) {  // the same keys, stored last first
      Shape<4> strides = x.strides();
      strides[2] *= -1;
      return TensorView<const TypeParam, 4>(&x(0, 0, x.shape(2) - 1, 0), x.shape(), strides);
    };
    const Dense k_flipped(flipped(c.k)), v_flipped(flipped(c.v));
    ASSERT_TRUE(
        all_within(grouped_query_attention(c.q, flipped(k_flipped), flipped(v_flipped), c.options).view(),
                   expected.view(), 0));

    const auto swapped = [](const Dense& x) { return Dense(x.view().transpose(1, 2)); };
    c.options.layout = Layout::length_first;
    const Dense out = grouped_query_attention(swapped(c.q), swapped(c.k), swapped(c.v), c.options, many);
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
  const auto all = scaled_dot_product_attention(q, k, v, options);
  for (Index s = 0; s < 5; ++s) {
    const auto part = [&](const auto& x, const auto& starts) {
      return x.view().slice(0, starts[s], starts[s + 1] - starts[s]);
    };
    const auto solo = scaled_dot_product_attention(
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
