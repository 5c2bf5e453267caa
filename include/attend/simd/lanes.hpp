// Integer lanes, which Eigen's packets lack. They are the compiler's own vectors.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::simd {

template <class T>
struct LanesOf {
  using Type [[gnu::vector_size(sizeof(Vec<float>))]] = T;
};

/// The bits of a register as lanes of T, and back.
template <class T = std::uint32_t>
ATTEND_INLINE auto lanes(Vec<float> bits) {
  return __builtin_bit_cast(typename LanesOf<T>::Type, bits.raw);
}
ATTEND_INLINE Vec<float> bits(auto lanes) { return {__builtin_bit_cast(Vec<float>::Packet, lanes)}; }

/// The larger magnitude in each lane, where `largest` is not negative. A NaN is the largest of all.
ATTEND_INLINE Vec<float> larger_magnitude(Vec<float> largest, Vec<float> x) {
  const auto a = lanes<std::int32_t>(largest), b = lanes<std::int32_t>(x) & INT32_MAX;
  return bits(a < b ? b : a);
}

/// Combines each lane with all those a multiple of `Distance` away, by a function of two vectors.
template <int Distance, class Combine>
ATTEND_INLINE Vec<float> combine_lanes(Vec<float> x, const Combine& combine) {
  if constexpr (Distance < Vec<float>::size)
    return combine_lanes<2 * Distance>(combine(x, x.swapped<Distance>()), combine);
  return x;
}

/// The sum of a's lanes in each even lane, and that of b's in each odd one.
ATTEND_INLINE Vec<float> sums_of_two(Vec<float> a, Vec<float> b) {
  const auto odd =
      (__builtin_convertvector(lanes<float>(Vec<float>::lane_indices()), LanesOf<int>::Type) & 1) != 0;
  const Vec<float> own = bits(odd ? lanes(b) : lanes(a)), other = bits(odd ? lanes(a) : lanes(b));
  return combine_lanes<2>(own + other.swapped<1>(), std::plus{});
}

/// Combines all lanes into one.
ATTEND_INLINE float fold_lanes(Vec<float> x, const auto& combine) {
  return lanes<float>(combine_lanes<1>(x, combine))[0];
}

ATTEND_INLINE float largest_magnitude(Vec<float> magnitudes) {
  return fold_lanes(magnitudes, [](Vec<float> a, Vec<float> b) { return larger_magnitude(a, b); });
}

}  // namespace attend::inline ATTEND_ISA::simd
