#include "attend/train/plan.hpp"

#include <gtest/gtest.h>

#include <map>
#include <vector>

namespace attend::testing {
namespace {

TEST(Schedule, WarmsUpAndThenFalls) {
  EXPECT_DOUBLE_EQ(schedule_factor(Schedule::linear, 1, 100), 0.2);
  EXPECT_DOUBLE_EQ(schedule_factor(Schedule::linear, 5, 100), 1);
  EXPECT_DOUBLE_EQ(schedule_factor(Schedule::linear, 53, 100), 0.5);
  EXPECT_DOUBLE_EQ(schedule_factor(Schedule::linear, 100, 100), 1.0 / 96);
  EXPECT_DOUBLE_EQ(schedule_factor(Schedule::linear, 1, 1), 1);
  EXPECT_DOUBLE_EQ(schedule_factor(Schedule::constant, 100, 100), 1);
}

TEST(Shuffle, GivesEveryOrderEquallyOften) {
  std::map<std::vector<Index>, int> counts;
  for (std::uint64_t seed = 0; seed < 6000; ++seed) {
    std::vector<Index> items{0, 1, 2};
    shuffle(items, seed);
    ++counts[items];
  }
  EXPECT_EQ(counts.size(), 6U);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace attend::testing
