#include "attend/cpu/dispatch.hpp"
#include "attend/runtime/thread_pool.hpp"
#include "support/numbers.hpp"

namespace attend::testing {
namespace {

/// The attention of the integer precisions, which multiplies in int16 or bfloat16 where one of them is fast.
class IntegerAttention : public ::testing::Test {
 protected:
  using Heads = Tensor<float, 4>;

  static Heads attend(const Heads& q, const Heads& k, const Heads& v, const AttentionOptions& options = {},
                      int threads = 2) {
    ThreadPool pool(threads);
    Heads out(q.shape());
    cpu::products<std::int16_t>().attend({q, k, v, out, options}, pool);
    return out;
  }

  static void expect_plain_attention(const Heads& q, const Heads& k, const Heads& v) {
    const double tolerance = cpu::table<cpu::KernelFacts>().fast_bf16 ? 4e-2 : 2e-3;
    const Heads out = attend(q, k, v);
    const Index size = q.shape(3);
    for (Index head = 0; head < q.shape(1); ++head) {
      const Tensor<double, 2> queries(q[0][head]), keys(k[0][head]), values(v[0][head]);
      for (Index row = 0; row < q.shape(2); ++row) {
        Eigen::ArrayXd weights =
            keys.matrix().lazyProduct(queries.matrix().row(row).transpose()) / std::sqrt(size);
        weights = (weights - weights.maxCoeff()).exp();
        for (Index c = 0; c < size; ++c) {
          ASSERT_NEAR(out(0, head, row, c), (weights * values.matrix().col(c).array()).sum() / weights.sum(),
                      tolerance)
              << shape_text(q.shape()) << shape_text(k.shape());
        }
      }
    }
  }

  Heads normal(Index length, Index size) { return numbers_.normal<float, 4>({1, 2, length, size}); }
  Numbers numbers_{11};
};

TEST_F(IntegerAttention, MatchesThePlainOneOnOddShapes) {
  for (int trial = 0; trial < 25; ++trial) {
    const Index size = numbers_.between(1, 90), keys = numbers_.between(20, 200);
    expect_plain_attention(normal(numbers_.between(20, 70), size), normal(keys, size), normal(keys, size));
  }
}

/// Equal values give the largest sums in both products.
TEST_F(IntegerAttention, KeepsTheLargestSumsInRange) {
  for (const Index size : {1, 2, 32, 64, 200}) {
    Heads q = normal(40, size), k = normal(128, size), v = normal(128, size);
    for (Heads* x : {&q, &k, &v}) std::fill_n(x->data(), x->size(), 1);
    std::fill_n(&k(0, 0, 100, 0), 28 * size, -1);
    std::fill_n(&v(0, 0, 100, 0), 28 * size, -1);
    expect_plain_attention(q, k, v);
  }
}

/// Together they are a tenth of the total, though each is too small for an integer beside the first key's.
TEST_F(IntegerAttention, KeepsManySmallWeights) {
  Heads q = normal(32, 1), k(1, 2, 4000, 1), v = normal(4000, 1);
  for (Heads* x : {&q, &v}) std::fill_n(x->data(), x->size(), 1);
  k(0, 0, 0, 0) = 10.5;
  EXPECT_NEAR(attend(q, k, v)(0, 0, 0, 0), 1, 5e-3);
}

TEST_F(IntegerAttention, GivesTheSameBitsOnAnyThreads) {
  const Heads q = normal(211, 40), k = normal(150, 40), v = normal(150, 40);
  EXPECT_TRUE(all_within(attend(q, k, v, {}, 1).view(), attend(q, k, v, {}, 3).view(), 0));
}

TEST_F(IntegerAttention, PassesOnWhatIsNotFiniteUnlessItIsHidden) {
  for (int damaged = 0; damaged < 3; ++damaged) {
    std::array x{normal(70, 16), normal(70, 16), normal(70, 16)};
    x[damaged](0, 0, 69, 3) = std::numeric_limits<float>::quiet_NaN();
    EXPECT_TRUE(std::isnan(attend(x[0], x[1], x[2])(0, 0, 69, 3)));
    EXPECT_TRUE(std::isfinite(attend(x[0], x[1], x[2], {.causal = true})(0, 0, 68, 3)));
  }
}

}  // namespace
}  // namespace attend::testing
