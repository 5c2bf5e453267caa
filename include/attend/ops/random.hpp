// Seeded random tensors. An element depends only on the seed and on its row-major index. Every rounding is
// fixed, by explicit fused multiply-adds and no transcendental library call, so all platforms agree.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {

struct UniformOptions {
  std::uint64_t seed = 0;
  double low = 0;
  double high = 1;
};

struct NormalOptions {
  std::uint64_t seed = 0;
  double mean = 0;
  double deviation = 1;
};

namespace random_call {

/// Output `index` of the SplitMix64 generator that starts from `state`.
ATTEND_INLINE std::uint64_t split_mix(std::uint64_t state, Index index) {
  std::uint64_t z = state + static_cast<std::uint64_t>(index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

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

inline constexpr Index block = 64;

/// Fills `out` with `unit * scale + shift`. `draw(first, units)` gives one block of units.
template <Real T, int Rank, class Draw>
void fill(const char* op, TensorView<T, Rank> out, Wide<T> scale, Wide<T> shift, Executor& executor,
          const Draw& draw) {
  operands::check_output(op, out, out.shape());
  Tensor<T, Rank> dense;
  if (!out.contiguous()) dense = Tensor<T, Rank>::uninitialized(out.shape());
  T* values = out.contiguous() ? out.data() : dense.data();
  parallel_ranges(executor, ceil_div(out.size(), block), block, [&](Index begin, Index end) {
    for (Index first = begin * block; first < end * block; first += block) {
      std::array<Wide<T>, block> units;
      draw(first, units);
      for (Wide<T>& unit : units) unit = std::fma(unit, scale, shift);
      std::transform(units.begin(), units.begin() + std::min(block, out.size() - first), values + first,
                     [](Wide<T> value) { return static_cast<T>(value); });
    }
  });
  if (!out.contiguous()) cpu::copy(const_view(dense), out, executor);
}

}  // namespace random_call

/// Uniform in [0, 1), at T's precision, and then stretched to the range. That rounding can reach `high`.
void random_uniform_into(TensorLike auto&& out, const UniformOptions& options = {},
                         Executor& executor = default_executor()) {
  using T = ScalarOf<decltype(out)>;
  const auto range = static_cast<Wide<T>>(options.high - options.low);
  if (!std::isfinite(range) || range < 0) {
    throw ArgumentError("random_uniform: got the range from ", options.low, " to ", options.high);
  }
  const auto draw = [state = random_call::split_mix(options.seed, 0)](Index first, auto& units) {
    // Eigen 3.4 says that bfloat16 has 7.
    constexpr int digits = std::same_as<T, bfloat16> ? 8 : std::numeric_limits<T>::digits;
    for (Index i = 0; i < random_call::block; ++i) {
      const auto bits = static_cast<std::int64_t>(random_call::split_mix(state, first + i) >> (64 - digits));
      units[i] = static_cast<Wide<T>>(bits) / static_cast<Wide<T>>(std::int64_t{1} << digits);
    }
  };
  random_call::fill("random_uniform", attend::view(out), range, static_cast<Wide<T>>(options.low), executor,
                    draw);
}

template <Real T = float, std::size_t Rank>
auto random_uniform(const Index (&shape)[Rank], const UniformOptions& options = {},
                    Executor& executor = default_executor()) {
  auto out = Tensor<T, static_cast<int>(Rank)>::uninitialized(std::to_array(shape));
  attend::random_uniform_into(out, options, executor);
  return out;
}

/// Normal, by the Box-Muller transform in float.
void random_normal_into(TensorLike auto&& out, const NormalOptions& options = {},
                        Executor& executor = default_executor()) {
  using Scalar = Wide<ScalarOf<decltype(out)>>;
  if (!std::isfinite(options.mean) || !std::isfinite(options.deviation) || options.deviation < 0) {
    throw ArgumentError("random_normal: got a mean of ", options.mean, " and a deviation of ",
                        options.deviation);
  }
  const auto draw = [state = random_call::split_mix(options.seed, 1)](Index first, auto& units) {
    constexpr Index pairs = random_call::block / 2;
    std::array<float, pairs> squares;
    std::array<float, pairs> xs;
    std::array<float, pairs> ys;
    for (Index i = 0; i < pairs; ++i) {
      const std::uint64_t bits = random_call::split_mix(state, first / 2 + i);
      const auto [x, y] = random_call::direction(bits);
      squares[i] = random_call::squared_radius(bits);
      xs[i] = x;
      ys[i] = y;
    }
    for (Index i = 0; i < pairs; ++i) {  // a loop of its own, since errno keeps sqrt from being vectorized
      const float radius = std::sqrt(squares[i]);
      units[i] = radius * xs[i];
      units[pairs + i] = radius * ys[i];
    }
  };
  random_call::fill("random_normal", attend::view(out), static_cast<Scalar>(options.deviation),
                    static_cast<Scalar>(options.mean), executor, draw);
}

template <Real T = float, std::size_t Rank>
auto random_normal(const Index (&shape)[Rank], const NormalOptions& options = {},
                   Executor& executor = default_executor()) {
  auto out = Tensor<T, static_cast<int>(Rank)>::uninitialized(std::to_array(shape));
  attend::random_normal_into(out, options, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
