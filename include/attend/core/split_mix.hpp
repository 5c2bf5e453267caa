#pragma once

#include <cstdint>

#include "attend/core/index.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA::random_call {

/// Output `index` of the SplitMix64 generator that starts from `state`.
ATTEND_INLINE std::uint64_t split_mix(std::uint64_t state, Index index) {
  std::uint64_t z = state + static_cast<std::uint64_t>(index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

}  // namespace attend::inline ATTEND_ISA::random_call
