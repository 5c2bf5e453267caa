// Dropout stores no mask. Whether a value is kept is a hash of its row's key and its column, so the backward
// pass finds the same answer, and so does any device, and any split of the rows among threads, micro-batches
// or machines.
#pragma once

#include <cstdint>
#include <span>

#include "attend/core/index.hpp"

namespace attend {

/// A bijection in which every bit of the result depends on every bit of x.
constexpr std::uint32_t scramble(std::uint32_t x) {
  x = (x ^ x >> 16) * 0x21f0aaadU;
  x = (x ^ x >> 15) * 0x735a2d97U;
  return x ^ x >> 15;
}

struct Dropout {
  std::uint32_t threshold = 0;  ///< a value is kept if its draw is at least this
  double scale = 1;             ///< of the values that are kept
  std::uint32_t site = 0;       ///< differs for each dropout of each batch

  /// The rows' numbers within their whole batch: these, or else counted from `first_row`.
  std::span<const Index> rows{};
  Index first_row = 0;

  /// `rate` is in [0, 1).
  static constexpr Dropout at_rate(double rate, std::uint32_t site) {
    return {static_cast<std::uint32_t>(static_cast<std::int64_t>(rate * 0x1p32)), 1 / (1 - rate), site};
  }

  constexpr explicit operator bool() const { return threshold > 0; }

  constexpr std::uint32_t key(Index row) const {
    return scramble(site ^ scramble(static_cast<std::uint32_t>(rows.empty() ? first_row + row : rows[row])));
  }
  /// For a row's attention weights in one head.
  constexpr std::uint32_t key(Index row, Index head) const {
    return scramble(key(row) + static_cast<std::uint32_t>(head));
  }

  /// `scramble` without its last step, which leaves the high bits as they are.
  static constexpr std::uint32_t draw(std::uint32_t key, std::uint32_t column) {
    std::uint32_t x = key + column * 0x9e3779b9U;
    x = (x ^ x >> 16) * 0x21f0aaadU;
    return (x ^ x >> 15) * 0x735a2d97U;
  }
};

}  // namespace attend
