// Each operation's backward step against finite differences in double, and the fast types against double.

#include "attend/nn/rope_attention.hpp"
#include "backend/graph.hpp"

namespace attend::testing {
namespace {

template <class T, class Build>
void expect_gradients_like(ExactGraph& exact, const Build& build, double tolerance) {
  Graph<T> graph(build), again(build, 3);
  graph.loss(true);
  again.loss(true);
  for (const auto& variable : exact.variables) {
    const auto gradient = graph.variables[variable->name()].gradient();
    const double largest = variable->gradient().matrix().cwiseAbs().maxCoeff();
    EXPECT_TRUE(all_within(gradient, variable->gradient(), tolerance * std::max(largest, 1.0)))
        << variable->name();
    EXPECT_TRUE(all_within(again.variables[variable->name()].gradient(), gradient, 0)) << variable->name();
  }
}

/// `build(graph)` makes the variables and returns the forward pass.
template <class Build>
void expect_right_gradients(const Build& build) {
  ExactGraph graph(build);
  graph.loss(true);
  Numbers numbers(13);
  for (const auto& variable : graph.variables) {
    // Along a random direction, which involves every element.
    const auto direction = numbers.normal<double, 2>(variable->values().shape());
    const auto loss_after = [&](double step) {
      return variable->edit().matrix() += step * direction.matrix(), graph.loss();
    };
    const double above = loss_after(1e-6), below = loss_after(-2e-6);
    loss_after(1e-6);
    const double expected = (above - below) / 2e-6;
    EXPECT_NEAR(variable->gradient().matrix().cwiseProduct(direction.matrix()).sum(), expected,
                1e-6 * (1 + std::abs(expected)))
        << variable->name();
  }
  expect_gradients_like<float>(graph, build, 2e-5);
  expect_gradients_like<bfloat16>(graph, build, 4e-2);
}

TEST(Gradients, OfLinearLayersWithEveryEpilogue) {
  for (const Activation activation : {Activation::none, Activation::gelu, Activation::gelu_tanh,
                                      Activation::relu, Activation::silu, Activation::tanh}) {
    for (const bool extras : {false, true}) {
      SCOPED_TRACE(
          concat("activation ", static_cast<int>(activation), extras ? " with gate and dropout" : ""));
      expect_right_gradients([=](auto& g) {
        const auto x = g.input(extras ? 161 : 3, 21), gate = g.input(extras ? 161 : 3, 38),
                   residual = g.input(extras ? 161 : 3, 38);
        const auto weight = g.variable(19, 21, 0.3), bias = g.variable(1, 19);
        const auto layer = g.b.pack_linear(weight.stack({weight, g.variable(19, 21, 0.3)}),
                                           bias.stack({bias, g.variable(1, 19)}));
        return [=, &b = g.b] {
          const auto gates = gate(), residuals = residual();
          return b.linear(x(), layer, {activation, extras ? &gates : nullptr, extras ? 0.3 : 0, &residuals});
        };
      });
    }
  }
}

TEST(Gradients, OfNormsEmbeddingsAndSelectedRows) {
  for (const bool centered : {true, false}) {
    expect_right_gradients([=](auto& g) {
      const auto x = g.input(70, 37);
      const auto words = g.b.pack_table(g.variable(5, 37));
      const auto gain = g.variable(1, 37);
      const auto norm = g.b.pack_norm(gain, centered ? g.variable(1, 37) : decltype(gain){}, 1e-5, centered);
      return [=, &b = g.b] {
        std::vector<TokenId> ids(70);
        for (TokenId i = 0; i < 70; ++i) ids[i] = i * i % 5;
        const auto positions = x();
        const auto y = b.embed(ids, words, &positions);
        return b.select_rows(b.add(b.dropout(b.norm(y, norm), 0.2), y), std::vector<Index>{3, 69, 3, 40, 0});
      };
    });
  }
}

TEST(Gradients, OfAttention) {
  const Index length = sized(300, 135), heads = sized(6, 2), kv_heads = sized(2, 1);
  const std::vector<Index> starts{0, 1, 72, 74, length};
  Tensor<bool, 2> keep(length, length);
  Numbers numbers(17);
  for (bool& value : keep) value = numbers.chance(0.5);
  std::fill_n(&keep(7, 0), length, false);
  const auto bias = numbers.normal<float, 3>({heads, 1, length});
  const std::vector<AttentionOptions> cases{{},
                                            {.causal = true, .window = 90},
                                            {.additive_mask = bias, .keep_mask = keep},
                                            {.key_lengths = 131, .scale = 0.4, .soft_cap = 3},
                                            {.causal = true, .query_starts = starts}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(i);
    expect_right_gradients([&](auto& g) {
      const auto q = g.input(length, heads * 17), kv = g.input(length, kv_heads * 17),
                 v = g.input(length, kv_heads * 70);
      return [=, &b = g.b, &options = cases[i]] {
        return b.grouped_attention(q().heads(0, heads, 17, 1, length), kv().heads(0, kv_heads, 17, 1, length),
                                   v().heads(0, kv_heads, 70, 1, length), options, i % 2 == 0 ? 0.25 : 0);
      };
    });
  }
}

TEST(Gradients, OfCrossAttentionInABatch) {
  expect_right_gradients([](auto& g) {
    const auto q = g.input(3 * 5, 16), kv = g.input(3 * 9, 32);
    return [=, &b = g.b] {
      const auto both = kv();
      return b.grouped_attention(q().heads(0, 2, 8, 3, 5), both.heads(0, 2, 8, 3, 9),
                                 both.heads(2, 2, 8, 3, 9), {}, 0.1);
    };
  });
}

TEST(Gradients, OfRopeAttention) {
  const std::vector<Index> starts{0, 9, 40};
  for (const bool interleaved : {false, true}) {
    expect_right_gradients([&]<class T, class B>(Graph<T, B>& g) {
      const auto x = g.input(40, 24);
      for (const char* name : {"W_query.weight", "W_output.weight"}) g.variable(24, 24, 0.2, name);
      for (const char* name : {"W_key.weight", "W_value.weight"}) g.variable(8, 24, 0.2, name);
      const RopeAttentionConfig config{.hidden_size = 24,
                                       .num_heads = 3,
                                       .kv_heads = 1,
                                       .rope = {.rotary_size = 6, .interleaved = interleaved}};
      const auto layer = RopeAttention<T, Recording<T, B>>::load(
          config, g.variables, "", {"W_query", "W_key", "W_value", "W_output"}, g.b);
      return [=, &starts] { return layer.forward_rows(x(), {.causal = true, .query_starts = starts}); };
    });
  }
}

TEST(Gradients, OfRopeByTheCallersTables) {
  const auto tables = RotaryEmbedder<float>(8, 100).half_tables(3, 5);
  expect_right_gradients([&](auto& g) {
    return [&tables, &b = g.b, input = g.input(5, 16)] {
      auto x = input();
      b.rope(x.heads(0, 2, 8), tables.cos, tables.sin, false);
      return x;
    };
  });
}

TEST(Gradients, SkipThePaddingRowAndFrozenVariables) {
  const TestedRecording<> b;
  Variables<> variables;
  const auto words = b.pack_table(variables.add("words", Tensor<float, 2>({2, 1}, {1, 2})), 0);
  const auto layer = b.pack_linear(variables.add("frozen", Tensor<float, 2>({1, 1}, {3}), false));
  b.backward(b.linear(b.embed(std::vector<TokenId>{0, 1, 1}, words), layer),
             Tensor<float, 2>({3, 1}, {1, 1, 1}));
  EXPECT_TRUE(all_within(variables["words"].gradient(), Tensor<float, 2>({2, 1}, {0, 6}).view(), 1e-6));
  EXPECT_EQ(variables["frozen"].gradient().size(), 0);
}

TEST(Gradients, PassThroughWeightsThatAreNoVariables) {
  const TestedRecording<> b;
  Variables<> variables;
  const auto words = b.pack_table(variables.add("words", Tensor<float, 2>(1, 3)));
  const auto layer = b.pack_linear(Parameter<>::of(Tensor<float, 2>({2, 3}, {1, 2, 3, 4, 5, 6})));
  b.backward(b.linear(b.embed(std::vector<TokenId>{0}, words), layer), Tensor<float, 2>({1, 2}, {1, 10}));
  EXPECT_TRUE(all_within(variables["words"].gradient(), Tensor<float, 2>({1, 3}, {41, 52, 63}).view(), 1e-4));
}

TEST(Gradients, FromLabelsAreThoseOfTheLosses) {
  Numbers numbers(19);
  for (const auto& [rows, classes, batch] :
       {Shape<3>{1, 2, 0}, {300, 1, 0}, {7, 1, 20}, {300, 3, 512}, {5, 1001, 0}}) {
    SCOPED_TRACE(concat(rows, " rows of ", classes));
    const auto logits = numbers.normal<float, 2>({rows, classes}, 30);
    std::vector<int> labels(rows);
    for (int& label : labels) label = static_cast<int>(numbers.between(0, std::max<Index>(classes - 1, 1)));
    Tensor<float, 2> targets(rows, 1);
    std::copy(labels.begin(), labels.end(), targets.begin());
    const Loss<float> expected = classes > 1 ? cross_entropy(logits, labels, batch)
                                             : binary_cross_entropy_with_logits(logits, targets, batch);
    const TestedRecording<> b;
    Variables<> variables;
    std::vector<TokenId> ids(rows);
    std::iota(ids.begin(), ids.end(), 0);
    const auto x = b.embed(ids, b.pack_table(variables.add("logits", logits)));
    EXPECT_THAT([&] { b.backward_from_labels(x, std::vector(labels.size(), 1001)); },
                fails_with("label 1001"));
    EXPECT_NEAR(b.backward_from_labels(x, labels, batch), expected.value, 1e-6 * (1 + expected.value));
    EXPECT_TRUE(all_within(variables["logits"].gradient(), expected.gradient.view(),
                           1e-5 / static_cast<double>(rows)));
  }
}

TEST(Recording, DropsAtItsRateAndDifferentlyEachTime) {
  const TestedRecording<> b;
  Tensor<float, 2> ones(500, 400);
  ones.matrix().setOnes();
  const auto dropped = [&] { return b.download(b.dropout(b.upload(const_view(ones)), 0.2)); };
  b.start({.seed = 1});
  const auto first = dropped(), second = dropped();
  b.start({.seed = 2});
  const auto third = dropped();
  // Factors are 0 or 1.25, so the product of independent ones has the mean 1. That of equal ones has 1.25.
  const auto mean_product = [](const auto& x, const auto& y) {
    return x.cwiseProduct(y).template cast<double>().mean();
  };
  EXPECT_NEAR(mean_product(first.matrix(), ones.matrix()), 1, 0.005);
  EXPECT_NEAR(mean_product(first.matrix(), first.matrix()), 1.25, 0.01);
  EXPECT_NEAR(mean_product(first.matrix(), second.matrix()), 1, 0.01);
  EXPECT_NEAR(mean_product(first.matrix(), third.matrix()), 1, 0.01);
  EXPECT_NEAR(mean_product(first.matrix().topRows(499), first.matrix().bottomRows(499)), 1, 0.01);
  EXPECT_NEAR(mean_product(first.matrix().leftCols(399), first.matrix().rightCols(399)), 1, 0.01);
  b.start({.dropout = false});
  EXPECT_EQ(dropped().matrix(), ones.matrix());
}

TEST(Recording, NamesShapesThatDoNotFit) {
  const TestedRecording<> b;
  const auto x = b.upload(const_view(Tensor<float, 2>(2, 5)));
  const auto layer = b.pack_linear(Parameter<>::of(Tensor<float, 2>(3, 4)));
  EXPECT_THAT([&] { b.linear(x, layer); }, fails_with("linear", "[2, 5]", "[2, 4]"));
  EXPECT_THAT([&] { b.backward(x, Tensor<float, 2>(2, 3)); }, fails_with("[2, 3]", "[2, 5]"));
  EXPECT_THAT([&] { b.dropout(x, 1); }, fails_with("rate of 1"));
}

}  // namespace
}  // namespace attend::testing
