#include "attend/cpu/kernels/random.hpp"

#include <numbers>

#include "support.hpp"

namespace attend::testing {
namespace {

/// The largest gap between the values' distribution and `cumulative`.
double distance_from(Tensor<float, 2> values, double (*cumulative)(double)) {
  std::sort(values.begin(), values.end());
  double gap = 0;
  for (Index i = 0; i < values.size(); ++i) {
    gap = std::max(gap, std::abs(cumulative(values.data()[i]) -
                                 static_cast<double>(i) / static_cast<double>(values.size())));
  }
  return gap;
}

TEST(Random, FollowsItsDistribution) {
  EXPECT_LT(distance_from(random_uniform({500, 400}, {.seed = 1, .low = -1, .high = 3}),
                          [](double x) { return (x + 1) / 4; }),
            0.004);
  EXPECT_LT(distance_from(random_normal({500, 400}, {.seed = 1, .mean = 5, .deviation = 2}),
                          [](double x) { return std::erfc((5 - x) / 2 / std::numbers::sqrt2) / 2; }),
            0.004);
}

TEST(Random, NormalsAreBoxMullerOfTheirBits) {
  for (Index i = 0; i < 10000; ++i) {
    const std::uint64_t bits = random_call::split_mix(7, i);
    EXPECT_NEAR(cpu::kernels::squared_radius(bits),
                -2 * std::log(std::ldexp(static_cast<double>(bits >> 33 | 1), -31)), 3e-6);
    const auto [x, y] = cpu::kernels::direction(bits);
    EXPECT_NEAR(std::hypot(x, y), 1, 3e-7);
  }
}

// A seed's values are part of the interface: these must hold on every platform and with any flags.
TEST(Random, NeverChangesItsValues) {
  const auto checksum = [](const Tensor<float, 2>& values) {
    std::uint32_t sum = 0;
    for (const float value : values) sum = sum * 31 + std::bit_cast<std::uint32_t>(value);
    return sum;
  };
  EXPECT_EQ(random_call::split_mix(0, 0), 0xE220A8397B1DCDAF);  // SplitMix64's first output
  EXPECT_EQ(checksum(random_uniform({99, 101}, {.seed = 42, .low = -0.3, .high = 0.9})), 2983685066U);
  EXPECT_EQ(checksum(random_normal({99, 101}, {.seed = 42, .mean = 0.1, .deviation = 0.7})), 817733970U);
}

template <class T>
class RandomOf : public ::testing::Test {};
TYPED_TEST_SUITE(RandomOf, RealTypes);

TYPED_TEST(RandomOf, DependsOnTheSeedAndNotOnThreadsOrStrides) {
  InlineExecutor alone;
  ThreadPool pool(3);
  Tensor<TypeParam, 2> memory(301, 199);
  const auto out = memory.view().transpose();
  random_normal_into(out, {.seed = 9}, pool);
  EXPECT_TRUE(agrees(out, random_normal<TypeParam>({199, 301}, {.seed = 9}, alone)));
  EXPECT_TRUE(agrees(out, random_normal({199, 301}, {.seed = 9}), 5 * unit_error<TypeParam>));
  EXPECT_FALSE(agrees(out, random_normal<TypeParam>({199, 301}, {.seed = 10}), 1));
  random_uniform_into(out, {.seed = 9}, pool);
  EXPECT_TRUE(agrees(out, random_uniform<TypeParam>({199, 301}, {.seed = 9}, alone)));
  EXPECT_TRUE(std::all_of(memory.begin(), memory.end(),
                          [](TypeParam x) { return x >= TypeParam(0) && x < TypeParam(1); }));
}

TEST(Random, ErrorsNameTheNumbers) {
  EXPECT_THAT([] { random_uniform({1, 1}, {.low = 2}); }, fails_with("random_uniform", "from 2 to 1"));
  EXPECT_THAT([] { random_normal({1, 1}, {.deviation = -3}); }, fails_with("random_normal", "-3"));
}

}  // namespace
}  // namespace attend::testing
