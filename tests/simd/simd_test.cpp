// One conformance suite for whichever instruction set this is compiled for.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "attend/simd.hpp"

namespace attend::testing {
namespace {

template <class T>
class Simd : public ::testing::Test {
 protected:
  using V = simd::Vec<T>;
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();

  static T lane(V vector, Index index = 0) {
    std::array<T, V::size> lanes;
    vector.store(lanes.data());
    return lanes[index];
  }
  static T activate(Activation activation, T x) { return lane(simd::activate(activation, V::of(x))); }
};
using WideTypes = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Simd, WideTypes);

TYPED_TEST(Simd, PartialLoadsAndStoresTouchOnlyTheirCount) {
  using V = simd::Vec<TypeParam>;
  const auto check = []<class U>(U) {
    for (Index count = 0; count <= V::size; ++count) {
      const std::vector<U> from(count, U(1.5F));
      std::vector<U> to(V::size, U(-1));
      const V loaded = V::load(from.data(), count);
      loaded.store(to.data(), count);
      EXPECT_EQ(loaded.sum(), 1.5 * static_cast<double>(count));
      EXPECT_EQ(std::count(to.begin(), to.end(), U(1.5F)), count);
      EXPECT_EQ(std::count(to.begin(), to.end(), U(-1)), V::size - count);
    }
  };
  check(TypeParam());
  check(bfloat16());
  check(half());
}

TYPED_TEST(Simd, TransposesAndSumsSquares) {
  using V = simd::Vec<TypeParam>;
  std::array<TypeParam, V::size * V::size> values;
  std::iota(values.begin(), values.end(), 0);
  simd::Square<TypeParam> square;
  for (Index r = 0; r < V::size; ++r) square[r] = V::load(&values[r * V::size]);
  const V sums = simd::row_sums<TypeParam>(square);
  simd::transpose<TypeParam>(square);
  for (Index r = 0; r < V::size; ++r) {
    EXPECT_EQ(this->lane(sums, r), r * V::size * V::size + V::size * (V::size - 1) / 2);
    for (Index c = 0; c < V::size; ++c) EXPECT_EQ(this->lane(square[c], r), r * V::size + c);
  }
}

TYPED_TEST(Simd, ExpIsAccurateAndExactlyZeroForMaskedScores) {
  using Limits = std::numeric_limits<TypeParam>;
  const auto exp = [&](TypeParam x) { return this->lane(simd::exp(simd::Vec<TypeParam>::of(x))); };
  for (int step = -6000; step <= 2000; ++step) {
    const auto x = static_cast<TypeParam>(step / 100.0);
    ASSERT_NEAR(exp(x) / std::exp(double{x}), 1, (4 + std::abs(x)) * this->epsilon) << x;
  }
  EXPECT_EQ(exp(0), 1);
  for (const TypeParam x : {TypeParam{-1e4}, Limits::lowest(), -Limits::infinity()}) EXPECT_EQ(exp(x), 0);
  EXPECT_TRUE(std::isnan(exp(Limits::quiet_NaN())));
}

TYPED_TEST(Simd, ActivationsMatchTheirDefinitions) {
  for (int step = -3000; step <= 3000; ++step) {
    const auto input = static_cast<TypeParam>(step * std::abs(step) / 5e4);
    const double x = input;
    const double tolerance = 4 * this->epsilon * std::max(1.0, std::abs(x));
    const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
    ASSERT_NEAR(this->activate(Activation::gelu, input), x / 2 * (1 + std::erf(x / std::sqrt(2))), tolerance)
        << x;
    ASSERT_NEAR(this->activate(Activation::gelu_tanh, input), x / 2 * (1 + std::tanh(inner)), tolerance) << x;
    ASSERT_NEAR(this->activate(Activation::silu, input), x / (1 + std::exp(-x)), tolerance) << x;
    ASSERT_NEAR(this->activate(Activation::tanh, input), std::tanh(x), tolerance) << x;
    ASSERT_EQ(this->activate(Activation::relu, input), std::max(x, 0.0)) << x;
  }
  EXPECT_NEAR(this->activate(Activation::gelu, TypeParam(-2.7)), -0.0093608, 2e-7);
  EXPECT_TRUE(std::isnan(this->activate(Activation::gelu, std::numeric_limits<TypeParam>::quiet_NaN())));
}

TEST(RoughGelu, IsWithinItsBound) {
  const auto rough = [](float x) { return simd::lanes<float>(simd::rough_gelu(simd::Vec<float>::of(x)))[0]; };
  for (int i = -2000; i <= 2000; ++i) {
    const float x = static_cast<float>(i) / 100;
    ASSERT_NEAR(rough(x), x / 2 * (1 + std::erf(x / std::sqrt(2))), 2e-4) << x;
  }
  EXPECT_TRUE(std::isnan(rough(std::numeric_limits<float>::quiet_NaN())));
}

}  // namespace
}  // namespace attend::testing
