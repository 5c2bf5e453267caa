#include "attend/nn/rope_attention.hpp"

#include <limits>
#include <thread>

#include "attend/io/checkpoint.hpp"
#include "backend/tested.hpp"

namespace attend::testing {
namespace {

template <class T = float>
using Layer = RopeAttention<T, Tested<T>>;

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

template <class A, class B>
double largest_gap(const A& a, const B& b) {
  const Tensor<double, 3> x(const_view(a)), y(const_view(b));
  if (x.shape() != y.shape() || !x.matrix().allFinite() || !y.matrix().allFinite()) return HUGE_VAL;
  return (x.matrix() - y.matrix()).cwiseAbs().maxCoeff();
}

/// The layer and the answers of the PyTorch module, from tests/oracle/rope_attention_fixture.py.
class RopeAttentionTest : public ::testing::Test {
 protected:
  static constexpr Index batch = 2, length = 9, width = 48, heads = 6;

  Tensor<float, 3> stored(const std::string& name, Shape<3> shape = {batch, length, width}) const {
    const auto values = cases.parameter(name, {shape[0], shape[1], shape[2]}).tensor();
    return Tensor<float, 3>(TensorView<const float, 3>(values.data(), shape));
  }

  template <class T>
  void expect_agreement(double tolerance) const {
    const auto typed = Layer<T>::load(config, weights);
    const Tensor<T, 3> input(x.view());
    const auto bias = stored("bias", {heads, length, length});
    Tensor<bool, 2> real(batch, length);
    for (Index i = 0; i < length; ++i) real(0, i) = true, real(1, i) = i >= 4;
    EXPECT_LT(largest_gap(typed.forward(input), stored("full")), tolerance);
    EXPECT_LT(largest_gap(typed.forward(input, {.causal = true}), stored("causal")), tolerance);
    EXPECT_LT(largest_gap(typed.forward(input, {.additive_mask = bias}), stored("biased")), tolerance);
    EXPECT_LT(largest_gap(typed.forward(input, {.key_mask = real}), stored("padded")), tolerance);
    const auto keep = real.view().unsqueeze(1).unsqueeze(1);
    EXPECT_LT(largest_gap(typed.forward(input, {.keep_mask = keep}), stored("padded")), tolerance);
  }

  Layer<> layer() const { return Layer<>::load(config, weights); }

  TensorView<const float, 3> tokens(Index first, Index count) const {
    return x.view().slice(1, first, count);
  }

  const RopeAttentionConfig config{.hidden_size = width, .num_heads = heads, .kv_heads = 2};
  const Checkpoint weights{File::open(fixture("rope_attention/weights.safetensors"))};
  const Checkpoint cases{File::open(fixture("rope_attention/cases.safetensors"))};
  const Tensor<float, 3> x = stored("x");
  const Tensor<float, 3> causal = stored("causal");
  Layer<>::Cache cache;
};

TEST_F(RopeAttentionTest, AgreesWithThePyTorchModuleInEveryType) {
  expect_agreement<float>(1e-5);
  expect_agreement<std::conditional_t<on_gpu, float, double>>(1e-5);
  expect_agreement<half>(5e-3);
  expect_agreement<bfloat16>(6e-2);
}

TEST_F(RopeAttentionTest, TakesWeightsFromTensorsAndEigenMatrices) {
  const auto weight = [&](const char* name, Index rows) {
    return weights.parameter(concat(name, ".weight"), {rows, width}).tensor();
  };
  const Eigen::MatrixXf column_major = weight("W_key", 16).matrix();
  const Layer<> own(config, weight("W_query", width), column_major, weight("W_value", 16),
                    weight("W_output", width));
  EXPECT_EQ(largest_gap(own.forward(x), layer().forward(x)), 0);
  const Tensor<float, 2> square(width, width);
  EXPECT_THAT([&] { Layer<>(config, square, square, square, square); },
              fails_with("key", "[48, 48]", "[16, 48]"));
  EXPECT_THAT([&] { Layer<>::load(config, cases); }, fails_with("W_query.weight"));
}

TEST_F(RopeAttentionTest, ReadsAndWritesAnyStridesAndWorksInPlace) {
  Tensor<float, 3> input(x.view().transpose(0, 2)), output(width, length, batch);
  layer().forward_into(output.view().transpose(0, 2), input.view().transpose(0, 2), {.causal = true});
  EXPECT_LT(largest_gap(output.view().transpose(0, 2), causal), 1e-5);
  Tensor<float, 3> both = x;
  layer().forward_into(both, both, {.causal = true});
  EXPECT_LT(largest_gap(both, causal), 1e-5);
}

TEST_F(RopeAttentionTest, KeyPaddingIsByBatchEvenWhenTheBatchEqualsTheLength) {
  const Tensor<bool, 2> real({2, 2}, {true, false, true, true});
  const auto y = layer().forward(tokens(0, 2), {.key_mask = real});
  EXPECT_LT(largest_gap(y[0].slice(0, 0, 1).unsqueeze(0), causal[0].slice(0, 0, 1).unsqueeze(0)), 1e-5);
  EXPECT_LT(largest_gap(y[1].unsqueeze(0), layer().forward(tokens(0, 2)[1].unsqueeze(0))), 1e-5);
}

TEST_F(RopeAttentionTest, OnlyInfinityHidesAndAHiddenRowGivesZeros) {
  const auto masked_by = [&](float value) {
    return layer().forward(x, {.additive_mask = Tensor<float, 1>({1}, {value})});
  };
  EXPECT_EQ(largest_gap(masked_by(minus_infinity), Tensor<float, 3>(x.shape())), 0);
  EXPECT_LT(largest_gap(masked_by(-1e4F), stored("full")), 1e-2);
  const auto averaged = masked_by(-1e9F);
  EXPECT_LT(largest_gap(averaged.view().slice(1, 0, 1), averaged.view().slice(1, 8, 1)), 1e-5);
  EXPECT_GT(averaged.matrix().norm(), 1);
}

TEST_F(RopeAttentionTest, ARaggedBatchEqualsItsSequences) {
  const std::vector<Index> starts{0, length, 2 * length};
  const auto y = layer().forward(TensorView<const float, 3>(x.data(), {1, 2 * length, width}),
                                 {.causal = true, .query_starts = starts});
  EXPECT_LT(largest_gap(TensorView<const float, 3>(y.data(), x.shape()), causal), 1e-5);
}

TEST_F(RopeAttentionTest, EmptyInputGivesEmptyOutput) {
  EXPECT_EQ(layer().forward(tokens(0, 0), {.causal = true}, &cache).shape(), (Shape<3>{batch, 0, width}));
  EXPECT_EQ(layer().forward(Tensor<float, 3>(0, 5, width)).shape(), (Shape<3>{0, 5, width}));
}

TEST_F(RopeAttentionTest, RefusesSizesThatDoNotFitByNumber) {
  const auto build = [](RopeAttentionConfig bad) { return [=] { Layer<>{bad}; }; };
  EXPECT_THAT(build({.hidden_size = 50, .num_heads = 6}), fails_with("50", "6"));
  EXPECT_THAT(build({.hidden_size = 48, .num_heads = 6, .kv_heads = 4}), fails_with("6", "4"));
  EXPECT_THAT(build({.hidden_size = 6, .num_heads = 2}), fails_with("3"));
  EXPECT_THAT(build({.hidden_size = 2, .num_heads = 2}), fails_with("1"));
  EXPECT_THAT(build({.hidden_size = 48}), fails_with("num_heads", "0"));
  EXPECT_THAT([&] { layer().forward(Tensor<float, 3>(1, 2, 47)); }, fails_with("[1, 2, 47]", "48"));
  EXPECT_THAT([&] { layer().forward_into(Tensor<float, 3>(2, 8, 48), x); },
              fails_with("[2, 8, 48]", "[2, 9, 48]"));
}

TEST_F(RopeAttentionTest, TheSeedFixesWeightsThatStartAsPyTorchsDo) {
  const auto run = [&](std::uint64_t seed) {
    return Layer<>({.hidden_size = width, .num_heads = 2, .head_size = 200, .seed = seed})
        .forward(tokens(0, 1));
  };
  EXPECT_EQ(largest_gap(run(1), run(1)), 0);
  EXPECT_GT(largest_gap(run(1), run(2)), 0.1);
  // One token attends to itself, and each uniform weight of +-1 / sqrt(inputs) leaves a third of the
  // variance.
  EXPECT_NEAR(run(1).matrix().norm() / (Tensor<float, 3>(tokens(0, 1)).matrix().norm()), 1.0 / 3, 0.08);
}

TEST_F(RopeAttentionTest, PiecesEqualTheWhole) {
  for (const Index piece : {1, 2, 4}) {
    cache.clear();
    for (Index first = 0; first < length; first += piece) {
      const Index count = std::min(piece, length - first);
      const auto y = layer().forward(tokens(first, count), {.causal = true}, &cache);
      EXPECT_LT(largest_gap(y, causal.view().slice(1, first, count)), 1e-5) << piece << " from " << first;
    }
    EXPECT_EQ(cache.keys().shape(), (Shape<4>{batch, 2, length, 8}));
  }
}

TEST_F(RopeAttentionTest, TheCausalMaskEndsAtTheLastCachedKeyAndNeighbouringHeadsShareValues) {
  Tensor<float, 2> zeros(8, 8), values(4, 8), identity(8, 8);
  identity.matrix().setIdentity();
  values.matrix().col(0) << 1, 1, 10, 10;
  const Layer<> mean({.hidden_size = 8, .num_heads = 4, .kv_heads = 2}, zeros, zeros.view().slice(0, 0, 4),
                     values, identity);
  Tensor<float, 3> input(1, 4, 8);
  input.matrix().col(0) << 1, 2, 3, 4;
  mean.forward(input.view().slice(1, 0, 2), {.causal = true}, &cache);
  const Tensor<float, 3> expected({1, 2, 8},
                                  {2, 2, 2, 2, 20, 20, 20, 20, 2.5, 2.5, 2.5, 2.5, 25, 25, 25, 25});
  EXPECT_LT(largest_gap(mean.forward(input.view().slice(1, 2, 2), {.causal = true}, &cache), expected), 1e-4);
}

TEST_F(RopeAttentionTest, LongPiecesEqualTheWholeUnderEveryRopeOption) {
  Tensor<float, 3> input(1, 300, width);
  for (Index i = 0; i < input.size(); ++i) input.data()[i] = x.data()[i * i % 863];
  const auto run_whole = [&](const RopeOptions& rope) {
    const Layer<> own({.hidden_size = width, .num_heads = 3, .kv_heads = 1, .rope = rope});
    auto whole = own.forward(input, {.causal = true, .window = 100});
    cache.clear();
    for (Index first = 0, count = 1; first < 300; first += count++) {
      const auto y =
          own.forward(input.view().slice(1, first, count), {.causal = true, .window = 100}, &cache);
      EXPECT_LT(largest_gap(y, whole.view().slice(1, first, count)), 1e-5);
    }
    return whole;
  };
  const auto plain = run_whole({.theta = 1e4});
  EXPECT_EQ(largest_gap(plain, run_whole({})), 0);
  EXPECT_GT(largest_gap(plain, run_whole({.theta = 1e5})), 1e-2);
  EXPECT_GT(largest_gap(plain, run_whole({.rotary_size = 4})), 1e-2);
  EXPECT_GT(largest_gap(plain, run_whole({.interleaved = true})), 1e-2);
}

TEST_F(RopeAttentionTest, ThreadsShareALayerWhileItsTablesGrow) {
  const Layer<> shared = layer();
  std::vector<std::jthread> threads;
  for (const Index first : {1, 2, 3}) {
    threads.emplace_back([&, first] {
      for (const Index count : {first, first + 3, first + 6, first}) {
        const auto y = shared.forward(tokens(0, count), {.causal = true});
        EXPECT_LT(largest_gap(y, causal.view().slice(1, 0, count)), 1e-5);
      }
    });
  }
}

TEST_F(RopeAttentionTest, SlotsThatWereCutBackDoNotLeak) {
  Tensor<float, 3> damaged(batch, 5, width);
  damaged.matrix().setConstant(std::numeric_limits<float>::quiet_NaN());
  layer().forward(tokens(0, 2), {.causal = true}, &cache);
  layer().forward(damaged, {.causal = true}, &cache);
  cache.truncate(2);
  const auto y = layer().forward(tokens(2, 1), {.causal = true}, &cache);
  EXPECT_LT(largest_gap(y, causal.view().slice(1, 2, 1)), 1e-5);
  EXPECT_THAT([&] { cache.truncate(4); }, fails_with("4", "3"));
}

TEST_F(RopeAttentionTest, AFailedCallLeavesTheCacheAsItWas) {
  layer().forward(tokens(0, 4), {.causal = true}, &cache);
  const Tensor<bool, 2> only_new_keys(batch, 5);
  const std::vector<Index> starts{0, 5};
  const auto one = tokens(4, 5).slice(0, 0, 1);
  EXPECT_THAT([&] { layer().forward(tokens(4, 5), {.key_mask = only_new_keys}, &cache); },
              fails_with("[2, 5]", "[2, 9]"));
  EXPECT_THAT([&] { layer().forward(one, {}, &cache); }, fails_with("[2, 2, 4, 8]", "[1, 2, 5, 8]"));
  EXPECT_THAT([&] { layer().forward(one, {.query_starts = starts}, &cache); }, fails_with("ragged"));
  EXPECT_EQ(cache.length(), 4);
  const auto y = layer().forward(tokens(4, 5), {.causal = true}, &cache);
  EXPECT_LT(largest_gap(y, causal.view().slice(1, 4, 5)), 1e-5);
}

TEST_F(RopeAttentionTest, ALeftPaddedBatchEqualsItsSoloRuns) {
  constexpr Index pads = 3;  // prompts of 2 and 5 tokens, then 3 steps
  Tensor<float, 3> input(tokens(0, 8)), y(batch, 8, width);
  Tensor<bool, 2> real(batch, 8);
  for (Index i = 0; i < 8; ++i) real(0, i) = i >= pads, real(1, i) = true;
  attend::copy(x[0].slice(0, 0, 5), input[0].slice(0, pads, 5));
  for (Index first = 0, count = 5; first < 8; first += std::exchange(count, 1)) {
    layer().forward_into(y.view().slice(1, first, count), input.view().slice(1, first, count),
                         {.causal = true, .key_mask = real.view().slice(1, 0, first + count)}, &cache);
  }
  EXPECT_LT(largest_gap(y[0].slice(0, pads, 5).unsqueeze(0), causal[0].slice(0, 0, 5).unsqueeze(0)), 1e-5);
  EXPECT_LT(largest_gap(y[1].unsqueeze(0), causal[1].slice(0, 0, 8).unsqueeze(0)), 1e-5);
}

TEST_F(RopeAttentionTest, TheCacheGrowsByDoubling) {
  cache = Layer<>::Cache(10);
  std::vector<Index> capacities;
  const Layer<> own({.hidden_size = width, .num_heads = 1});
  for (Index i = 0; i < 100; ++i) {
    own.forward(tokens(0, 1).slice(0, 0, 1), {}, &cache);
    if (i == 0 || cache.capacity() != capacities.back()) capacities.push_back(cache.capacity());
  }
  EXPECT_THAT(capacities, ::testing::ElementsAre(10, 20, 40, 80, 160));
}

}  // namespace
}  // namespace attend::testing
