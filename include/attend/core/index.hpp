#pragma once

#include <cstddef>
#include <cstdint>

namespace attend {

/// Sizes, strides and offsets. Signed and pointer-wide, like Eigen's.
using Index = std::ptrdiff_t;

/// A token's row in its model's vocabulary.
using TokenId = std::int32_t;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace attend
