// Integer lanes, which Eigen's packets lack. They are the compiler's own vectors.
#pragma once

#include <array>
#include <cstdint>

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

/// Combines all lanes into one, by a function of two vectors.
template <int Distance = 1, class Combine>
ATTEND_INLINE float fold_lanes(Vec<float> x, const Combine& combine) {
  if constexpr (Distance < Vec<float>::size)
    return fold_lanes<2 * Distance>(combine(x, x.swapped<Distance>()), combine);
  return lanes<float>(x)[0];
}

}  // namespace attend::inline ATTEND_ISA::simd
