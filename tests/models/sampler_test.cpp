#include "attend/models/sampler.hpp"

#include <array>
#include <numeric>

#include "support/expect.hpp"

namespace attend::testing {
namespace {

/// Draws from the probabilities 0.1, 0.4, 0.2 and 0.3. `weights` are in proportion to the expected shares.
void expect_shares(GenerateOptions options, const std::array<double, 4>& weights) {
  constexpr int draws = 40000;
  const std::array<float, 4> logits{90 + std::log(1.F), 90 + std::log(4.F), 90 + std::log(2.F),
                                    90 + std::log(3.F)};
  options.seed = 7;
  Sampler sampler(options);
  std::array<double, 4> counts{};
  for (int i = 0; i < draws; ++i) ++counts.at(sampler.next(logits));
  for (int id = 0; id < 4; ++id) {
    const double share = weights[id] / std::accumulate(weights.begin(), weights.end(), 0.0);
    EXPECT_NEAR(counts[id], draws * share, 4 * std::sqrt(draws * share * (1 - share))) << "token " << id;
  }
}

TEST(Sampler, FollowsTheTemperature) {
  expect_shares({}, {0, 1, 0, 0});
  expect_shares({.temperature = 1e-300}, {0, 1, 0, 0});
  expect_shares({.temperature = 0.5}, {1, 16, 4, 9});
  expect_shares({.temperature = 1}, {1, 4, 2, 3});
}

TEST(Sampler, CutsByCountAndThenByShare) {
  expect_shares({.temperature = 1, .top_k = 2}, {0, 4, 0, 3});
  expect_shares({.temperature = 1, .top_k = 9}, {1, 4, 2, 3});
  expect_shares({.temperature = 1, .top_p = 0.75}, {0, 4, 2, 3});
  expect_shares({.temperature = 1, .top_p = 1e-9}, {0, 1, 0, 0});
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});
  expect_shares({.temperature = 0.5, .top_p = 0.75}, {0, 16, 0, 9});
}

}  // namespace
}  // namespace attend::testing
