#pragma once

#include <array>
#include <cstdint>

#include "attend/backend/dropout.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// The factors of a dropout: zero for a dropped value, and 1 / (1 - rate) for a kept one.
template <class T>
class DropoutFactors {
  using V = simd::Vec<T>;

 public:
  explicit DropoutFactors(const Dropout& dropout, std::uint32_t row_key = 0)
      : key_(row_key), threshold_(dropout.threshold), scale_(static_cast<T>(dropout.scale)) {}

  /// For the columns of its row, from `column`.
  ATTEND_INLINE V along(Index column) const {
    return lanes([key = key_, first = static_cast<std::uint32_t>(column)](std::uint32_t i) {
      return Dropout::draw(key, first + i);
    });
  }

  /// For one column of the rows that have these keys.
  ATTEND_INLINE V across(const std::uint32_t* keys, Index column) const {
    return lanes([=](std::uint32_t i) { return Dropout::draw(keys[i], static_cast<std::uint32_t>(column)); });
  }

 private:
  template <class Draw>
  ATTEND_INLINE V lanes(const Draw& draw) const {
    std::array<T, V::size> factors;
    const T scale = scale_;
    _Pragma("GCC unroll 1")  // left as a loop, it is vectorized
        for (std::uint32_t i = 0; i < V::size; ++i) factors[i] = draw(i) >= threshold_ ? scale : 0;
    return V::load(factors.data());
  }

  std::uint32_t key_, threshold_;
  T scale_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
