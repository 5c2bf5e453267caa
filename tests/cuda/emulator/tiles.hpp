// The arithmetic of the matrix instructions. Lane l is in the row l / 4 of each 8 x 8 piece of a matrix, and
// has the columns 2 (l % 4) and the next. Most of a test's time is spent here, on local arrays.
#pragma once

#include <cstdint>

#include "fiber.hpp"

namespace attend::emulator {

using Four = float __attribute__((vector_size(16)));

/// [16 rows, 16 terms]
struct LeftTile {
  float values[16][16];

  /// The four registers are the pieces in column-major order.
  ATTEND_UNSANITIZED void set_lane(int lane, const std::uint32_t* registers, const float* value_of) {
    for (int i = 0; i < 4; ++i) {
      float* pair = &values[lane / 4 + i % 2 * 8][lane % 4 * 2 + i / 2 * 8];
      pair[0] = value_of[registers[i] & 0xffff], pair[1] = value_of[registers[i] >> 16];
    }
  }
};

/// [16 terms, 8 columns]
struct RightTile {
  alignas(16) float values[16][8];

  /// The pieces are transposed: a lane has two terms of one column.
  ATTEND_UNSANITIZED void set_lane(int lane, const std::uint32_t* registers, const float* value_of) {
    for (int i = 0; i < 2; ++i) {
      values[lane % 4 * 2 + 8 * i][lane / 4] = value_of[registers[i] & 0xffff];
      values[lane % 4 * 2 + 8 * i + 1][lane / 4] = value_of[registers[i] >> 16];
    }
  }
};

/// [16 rows, 8 columns]
class ProductTile {
 public:
  ATTEND_UNSANITIZED ProductTile(const LeftTile& a, const RightTile& b) {
    const auto* terms = reinterpret_cast<const Four*>(b.values);
    for (int row = 0; row < 16; ++row) {
      Four first = {}, second = {};
      for (int k = 0; k < 16; ++k)
        first += a.values[row][k] * terms[2 * k], second += a.values[row][k] * terms[2 * k + 1];
      rows_[row][0] = first, rows_[row][1] = second;
    }
  }

  ATTEND_UNSANITIZED void give_lane(int lane, float* upper, float* lower, bool add) const {
    for (int i = 0; i < 2; ++i) {
      const int row = lane / 4, column = lane % 4 * 2 + i;
      upper[i] = (add ? upper[i] : 0) + rows_[row][column / 4][column % 4];
      lower[i] = (add ? lower[i] : 0) + rows_[row + 8][column / 4][column % 4];
    }
  }

 private:
  Four rows_[16][2];
};

/// A lane's registers of four pieces, whose rows are `rows`.
ATTEND_UNSANITIZED inline void take_pieces(int lane, const std::uint16_t* const* rows, bool transposed,
                                           std::uint32_t* registers) {
  const int row = lane / 4, column = lane % 4 * 2;
  for (int i = 0; i < 4; ++i, rows += 8) {
    const std::uint32_t low = transposed ? rows[column][row] : rows[row][column];
    const std::uint32_t high = transposed ? rows[column + 1][row] : rows[row][column + 1];
    registers[i] = low | high << 16;
  }
}

/// Eight values, to every `stride`th float.
ATTEND_UNSANITIZED inline void widen(const std::uint16_t* bits, const float* value_of, float* to,
                                     int stride) {
  for (int i = 0; i < 8; ++i) to[i * stride] = value_of[bits[i]];
}

}  // namespace attend::emulator
