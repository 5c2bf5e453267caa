// Eight bytes at a time in one integer, so that ASCII text costs no branch per character.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA::text::bytes {

static_assert(std::endian::native == std::endian::little, "attend needs a little-endian machine");

constexpr std::uint64_t repeat(std::uint8_t byte) { return 0x0101010101010101 * std::uint64_t{byte}; }
inline constexpr std::uint64_t high_bits = repeat(0x80);

inline std::uint64_t load(const char* source) {
  std::uint64_t block;
  std::memcpy(&block, source, sizeof block);
  return block;
}

/// The high bit of each byte says whether it lies in the ASCII range [low, high]. The other bits mean
/// nothing, nor do the answers after the first byte that is not ASCII.
constexpr std::uint64_t within(std::uint64_t block, std::uint8_t low, std::uint8_t high) {
  return (block + repeat(0x80 - low)) & ~(block + repeat(0x7F - high)) & ~block;
}

/// How many bytes in a row, from the first, have their high bit set.
constexpr std::size_t count_leading(std::uint64_t answers) {
  return static_cast<std::size_t>(std::countr_zero(~answers & high_bits)) / 8;
}

/// How many bytes of printable ASCII `text` starts with.
inline std::size_t count_printable(std::string_view text) {
  std::size_t size = 0;
  while (size + 8 <= text.size() && (~within(load(&text[size]), ' ', '~') & high_bits) == 0) size += 8;
  while (size < text.size() && text[size] >= ' ' && text[size] <= '~') ++size;
  return size;
}

}  // namespace attend::inline ATTEND_ISA::text::bytes
