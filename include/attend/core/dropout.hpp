// Dropout stores no mask. Whether a value is kept is a hash of its row's key and its column, so the backward
// pass finds the same answer, and so does any split of the rows among threads, micro-batches or machines.
#pragma once

#include <cmath>
#include <cstdint>

#include "attend/core/index.hpp"

namespace attend {

/// A bijection in which every bit of the result depends on every bit of x.
constexpr std::uint32_t scramble(std::uint32_t x) {
  x = (x ^ x >> 16) * 0x21f0aaadU;
  x = (x ^ x >> 15) * 0x735a2d97U;
  return x ^ x >> 15;
}

struct Dropout {
  double rate = 0;                      ///< in [0, 1)
  const std::uint32_t* keys = nullptr;  ///< one for each row

  explicit operator bool() const { return rate > 0; }
  std::uint32_t threshold() const { return static_cast<std::uint32_t>(rate * 0x1p32); }
  double scale() const { return 1 / (1 - rate); }

  /// The value is kept if this is at least `threshold()`.
  static constexpr std::uint32_t draw(std::uint32_t key, std::uint32_t column) {
    return scramble(key + column * 0x9e3779b9U);
  }
};

}  // namespace attend
