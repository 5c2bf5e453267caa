// Random numbers. Every rounding is fixed, by explicit fused multiply-adds and no transcendental library
// call, so all platforms agree.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "attend/core/split_mix.hpp"
#include "attend/cpu/table.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Lowest degree first.
template <class... Higher>
ATTEND_INLINE float series([[maybe_unused]] float x, float lowest, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return lowest;
  } else {
    return std::fma(series(x, higher...), x, lowest);
  }
}

/// -2 ln u, for u in (0, 1] from 31 bits: u = m 2^e with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)).
ATTEND_INLINE float squared_radius(std::uint64_t bits) {
  const auto word =
      std::bit_cast<std::int32_t>(static_cast<float>(static_cast<std::int32_t>(bits >> 33) | 1));
  const std::int32_t exponent = (word - std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const auto m = std::bit_cast<float>(word - (exponent << 23));
  const float s = (m - 1) / (m + 1);
  const float log_m = s * series(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  return -2 * std::fma(static_cast<float>(exponent - 31), std::numbers::ln2_v<float>, log_m);
}

/// A point on the unit circle from the low 26 bits: an angle within 45 degrees of an axis, and which axis.
ATTEND_INLINE std::array<float, 2> direction(std::uint64_t bits) {
  const auto word = static_cast<std::int32_t>(bits & 0x3FFFFFF);
  const float t = static_cast<float>((word >> 2) - (1 << 23)) * (std::numbers::pi_v<float> / (1 << 25));
  const float across = t * series(t * t, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
  const float along = series(t * t, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320) *
                      static_cast<float>(1 - (word & 2));
  return {word & 1 ? along : across, word & 1 ? across : along};
}

/// `draw(first, units)` gives one block of units.
template <class T, class Draw>
void fill_blocks(std::span<T> out, Index first, Wide<T> scale, Wide<T> shift, const Draw& draw) {
  for (Index at = 0; at < std::ssize(out); at += random_block) {
    std::array<Wide<T>, random_block> units;
    draw(first + at, units);
    for (Wide<T>& unit : units) unit = std::fma(unit, scale, shift);
    std::transform(units.begin(), units.begin() + std::min(random_block, std::ssize(out) - at), &out[at],
                   [](Wide<T> value) { return static_cast<T>(value); });
  }
}

/// Units in [0, 1), at T's precision.
template <class T>
void uniform(std::span<T> out, std::uint64_t seed, Index first, Wide<T> scale, Wide<T> shift) {
  fill_blocks(out, first, scale, shift, [state = random_call::split_mix(seed, 0)](Index at, auto& units) {
    // Eigen 3.4 says that bfloat16 has 7.
    constexpr int digits = std::same_as<T, bfloat16> ? 8 : std::numeric_limits<T>::digits;
    for (Index i = 0; i < random_block; ++i) {
      const auto bits = static_cast<std::int64_t>(random_call::split_mix(state, at + i) >> (64 - digits));
      units[i] = static_cast<Wide<T>>(bits) / static_cast<Wide<T>>(std::int64_t{1} << digits);
    }
  });
}

/// Standard normal units, by the Box-Muller transform in float.
template <class T>
void normal(std::span<T> out, std::uint64_t seed, Index first, Wide<T> scale, Wide<T> shift) {
  fill_blocks(out, first, scale, shift, [state = random_call::split_mix(seed, 1)](Index at, auto& units) {
    constexpr Index pairs = random_block / 2;
    std::array<float, pairs> squares, xs, ys;
    for (Index i = 0; i < pairs; ++i) {
      const std::uint64_t bits = random_call::split_mix(state, at / 2 + i);
      const auto [x, y] = direction(bits);
      squares[i] = squared_radius(bits);
      xs[i] = x;
      ys[i] = y;
    }
    for (Index i = 0; i < pairs; ++i) {  // a loop of its own, since errno keeps sqrt from being vectorized
      const float radius = std::sqrt(squares[i]);
      units[i] = radius * xs[i];
      units[pairs + i] = radius * ys[i];
    }
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
