// Attention over several tiles, in the types and at the head sizes that a GPU gives to its tensor cores.
#include <limits>

#include "backend/attention_case.hpp"
#include "backend/graph.hpp"

namespace attend::testing {
namespace {

/// Of keys and of values.
constexpr std::array<std::pair<Index, Index>, 8> head_sizes{
    {{64, 64}, {128, 128}, {32, 32}, {8, 8}, {80, 80}, {64, 32}, {24, 128}, {128, 56}}};

/// Puts NaN in every key and value that no query sees.
template <class T>
void spoil_hidden_keys(AttentionCase<T>& c) {
  const auto [batch, kv_heads, keys, size] = c.k.shape();
  const Index rows = c.q.shape(1) / kv_heads * c.q.shape(2);
  for (Index head = 0; head < batch * kv_heads; ++head) {
    for (Index j = 0; j < keys; ++j) {
      if (c.weights.matrix().col(j).segment(head * rows, rows).sum() > 0) continue;
      c.k.matrix().row(head * keys + j).setConstant(std::numeric_limits<T>::quiet_NaN());
      c.v.matrix().row(head * keys + j).setConstant(std::numeric_limits<T>::quiet_NaN());
    }
  }
}

template <class T>
void expect_long_attention(int count, double tolerance) {
  Numbers n(sizeof(T) + count);
  for (int trial = 0; trial < count; ++trial) {
    const auto [size, value_size] = head_sizes[trial % head_sizes.size()];
    const Index batch = n.between(1, sized(2, 1)), kv_heads = n.between(1, sized(2, 1));
    const Index queries = n.between(120, sized(300, 150)),
                keys = n.chance(0.3) ? queries : n.between(190, sized(530, 330));
    AttentionCase<T> c(n, {batch, kv_heads * n.between(1, 2), queries, size},
                       {batch, kv_heads, keys, value_size});
    SCOPED_TRACE(concat(trial, ": ", shape_text(c.q.shape()), " over ", shape_text(c.v.shape())));
    EXPECT_TRUE(rows_within(tested_attention(c.q, c.k, c.v, c.options).view(), c.out.view(), tolerance));
    if (trial % sized(1, 3) != 0) continue;
    spoil_hidden_keys(c);
    EXPECT_TRUE(rows_within(tested_attention(c.q, c.k, c.v, c.options).view(), c.out.view(), tolerance))
        << "with NaN";
  }
}

TEST(LongAttention, MatchesTheDefinitionInBf16) {
  expect_long_attention<bfloat16>(static_cast<int>(sized(40, 10)), 1e-2);
}
TEST(LongAttention, MatchesTheDefinitionInFp16) {
  expect_long_attention<half>(static_cast<int>(sized(24, 8)), 1.5e-3);
}

struct LongCall {
  const char* name;
  AttentionOptions options{};
  double dropout = 0;
};

/// Compares the output and the gradients with double on the CPU, which gradient_test.cpp checks.
void expect_long_gradients(const LongCall& call, Index queries, Index keys, std::pair<Index, Index> sizes) {
  const Index size = sizes.first, value_size = sizes.second, kv_heads = sized(2, 1), heads = 2 * kv_heads;
  const Index batch = call.options.query_starts.empty() ? sized(2, 1) : 1;
  SCOPED_TRACE(concat(call.name, ", with heads of ", size, " and ", value_size));
  const auto build = [&](auto& g) {
    const auto q = g.input(batch * queries, heads * size), k = g.input(batch * keys, kv_heads * size),
               v = g.input(batch * keys, kv_heads * value_size);
    return [=, &b = g.b] {
      const auto all_q = q(), all_k = k(), all_v = v();
      return b.grouped_attention(
          all_q.heads(0, heads, size, batch, queries), all_k.heads(0, kv_heads, size, batch, keys),
          all_v.heads(0, kv_heads, value_size, batch, keys), call.options, call.dropout);
    };
  };
  ExactGraph exact(build);
  Graph<bfloat16> graph(build);
  if (call.options.key_lengths) {
    const Index real = call.options.key_lengths[0];
    for (const char* name : {"variable 1", "variable 2"})
      graph.variables[name].edit().matrix().middleRows(real, keys - real).setConstant(std::nanf(""));
  }
  exact.loss(true);
  graph.loss(true);
  EXPECT_TRUE(rows_within(graph.output.view(), exact.output.view(), 1e-2));
  for (const auto& variable : exact.variables) {
    // A query that sees few keys has a gradient that nearly cancels.
    const double tolerance = variable->name() == "variable 2" ? 1.5e-2 : 0.1;
    const auto gradient = graph.variables[variable->name()].gradient();
    EXPECT_TRUE(rows_within(gradient, variable->gradient(), tolerance)) << variable->name();
    EXPECT_LT((gradient.matrix().cast<double>() - variable->gradient().matrix()).norm(),
              6e-3 * variable->gradient().matrix().norm())
        << variable->name();
  }
}

TEST(LongAttention, GradientsMatchDouble) {
  const Index queries = sized(270, 140), keys = sized(397, 270);
  Numbers numbers(23);
  const auto bias = numbers.normal<float, 2>({queries, keys});
  Tensor<bool, 2> keep(queries, keys), real(sized(2, 1), keys);
  for (bool& value : keep) value = numbers.chance(0.5);
  for (bool& value : real) value = numbers.chance(0.8);
  std::fill_n(&keep(7, 0), keys, false);
  const std::vector<Index> query_starts{0, 3, 3, 133, queries}, key_starts{0, 131, 140, 205, keys};
  const std::vector<LongCall> calls{{"plain"},
                                    {"dropout", {}, 0.2},
                                    {"causal", {.causal = true, .query_offset = keys - queries}},
                                    {"a window", {.window = 70, .query_offset = 30}, 0.1},
                                    {"NaN past key_lengths", {.key_lengths = 201}},
                                    {"ragged", {.query_starts = query_starts, .key_starts = key_starts}, 0.1},
                                    {"an additive mask", {.additive_mask = bias}},
                                    {"both masks of bool", {.keep_mask = keep, .key_mask = real}, 0.1},
                                    {"a soft cap", {.causal = true, .query_offset = 60, .soft_cap = 2}}};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    for (Index round = 0; round < sized(head_sizes.size(), 1); ++round)
      expect_long_gradients(calls[i], queries, keys, head_sizes[(i + round) % head_sizes.size()]);
  }
}

}  // namespace
}  // namespace attend::testing
