// A rotation that spreads each value of a row over a block of up to 256: fixed random signs, then
// the Hadamard transform. Rotating both operands keeps their dot product, and leaves no outliers in them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "attend/backend/dropout.hpp"
#include "attend/simd/lanes.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

class Hadamard {
  using V = simd::Vec<float>;
  static constexpr int most_vectors = std::min<int>(256 / V::size, 32);

 public:
  static constexpr Index block = most_vectors * V::size;

  /// Writes the rotation of `size` values, rounded up to whole vectors and sqrt(block) times as long.
  /// Returns the largest magnitude in each lane.
  template <class T>
  static V rotate(const T* values, Index size, float* to) {
    V largest = V::zero();
    Index at = 0;
    for (; at + block <= size; at += block)
      rotate_block<most_vectors>([&](Index i) { return V::load(values + at + i); }, to + at, largest);
    if (at < size) largest = rotate_rest<most_vectors>(values + at, size - at, to + at, largest);
    return largest;
  }

 private:
  alignas(cache_line) static constexpr auto signs = [] {
    std::array<float, block> drawn{};
    for (std::uint32_t i = 0; i < block; ++i) drawn[i] = scramble(i + 1) % 2 == 0 ? 1 : -1;
    return drawn;
  }();

  /// In ever smaller blocks.
  template <int Vectors, class T>
  [[gnu::noinline]] static V rotate_rest(const T* values, Index size, float* to, V largest) {
    const Index taken = size > (Vectors - 1) * V::size ? Vectors * V::size : 0;
    const V lengthen = V::of(std::sqrt(float{most_vectors} / Vectors));
    if (taken > 0)
      rotate_block<Vectors>([&](Index i) { return V::load(values + i, size - i) * lengthen; }, to, largest);
    if constexpr (Vectors > 1) {
      if (taken < size) return rotate_rest<Vectors / 2>(values + taken, size - taken, to + taken, largest);
    }
    return largest;
  }

  /// As many neighbouring vectors are mixed as stay in registers, and then those runs with each other.
  template <int Vectors, class Load>
  ATTEND_INLINE static void rotate_block(const Load& load, float* to, V& largest) {
    constexpr Index run = std::min(Vectors, simd::registers / 2), runs = Vectors / run;
    const auto finish = [&](Index i, V x) __attribute__((always_inline)) {
      x.store(to + i * V::size);
      largest = simd::larger_magnitude(largest, x);
    };
    for (Index first = 0; first < Vectors; first += run) {
      const auto x = mix_vectors<run>([&](Index i) __attribute__((always_inline)) {
        const Index at = (first + i) * V::size;
        return mix_lanes(load(at) * V::load(&signs[at]));
      });
      ATTEND_UNROLL for (Index i = 0; i < run; ++i) runs == 1 ? finish(i, x[i])
                                                              : x[i].store(to + (first + i) * V::size);
    }
    for (Index first = 0; runs > 1 && first < run; ++first) {
      const auto x = mix_vectors<runs>([&](Index i) { return V::load(to + (first + i * run) * V::size); });
      ATTEND_UNROLL for (Index i = 0; i < runs; ++i) finish(first + i * run, x[i]);
    }
  }

  template <Index Count, class Load>
  ATTEND_INLINE static std::array<V, Count> mix_vectors(const Load& load) {
    std::array<V, Count> x;
    ATTEND_UNROLL for (Index i = 0; i < Count; ++i) x[i] = load(i);
    ATTEND_UNROLL for (Index distance = 1; distance < Count; distance *= 2) {
      const std::array<V, Count> before = x;
      ATTEND_UNROLL for (Index i = 0; i < Count; ++i) {
        x[i] = (i & distance) == 0 ? before[i] + before[i ^ distance] : before[i ^ distance] - before[i];
      }
    }
    return x;
  }

  template <int Distance = 1>
  ATTEND_INLINE static V mix_lanes(V x) {
    if constexpr (Distance < V::size) {
      static constexpr auto own_sign = [] {
        std::array<float, V::size> lanes{};
        for (Index i = 0; i < V::size; ++i) lanes[i] = (i & Distance) == 0 ? 1 : -1;
        return lanes;
      }();
      return mix_lanes<2 * Distance>(multiply_add(x, V::load(own_sign.data()), x.swapped<Distance>()));
    }
    return x;
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
