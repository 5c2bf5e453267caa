// What each step of a run does. It follows from the step's number, so a checkpoint need keep only that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "attend/ops/random.hpp"

namespace attend::inline ATTEND_ISA {

/// `linear` rises over the first twentieth of the steps and then falls towards zero.
enum class Schedule : std::uint8_t { linear, constant };

/// The fraction of the learning rate for `step`, from 1. No step gets zero.
inline double schedule_factor(Schedule schedule, Index step, Index total_steps) {
  if (schedule == Schedule::constant) return 1;
  const Index warm_up = ceil_div(total_steps, 20);
  if (step <= warm_up) return static_cast<double>(step) / static_cast<double>(warm_up);
  return static_cast<double>(total_steps - step + 1) / static_cast<double>(total_steps - warm_up + 1);
}

/// The uses of a run's one seed.
enum class SeedUse : std::uint8_t { initial_values, order, dropout };

inline std::uint64_t derive_seed(std::uint64_t seed, SeedUse use, Index index) {
  return random_call::split_mix(random_call::split_mix(seed, static_cast<Index>(use)), index);
}

/// Unlike std::shuffle, it gives the same order with every standard library.
inline void shuffle(std::vector<Index>& items, std::uint64_t seed) {
  for (Index i = std::ssize(items) - 1; i > 0; --i)
    std::swap(items[i], items[random_call::split_mix(seed, i) % static_cast<std::uint64_t>(i + 1)]);
}

}  // namespace attend::inline ATTEND_ISA
