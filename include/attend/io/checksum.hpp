#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// 64 bits that show accidental damage to the bytes, at about the speed of reading memory. Each step can be
/// undone, so a change within one word always shows. Saved files hold the result: it must never change.
class Checksum {
 public:
  static constexpr std::size_t block = 32;

  /// A piece is padded with zeros to whole blocks, so bytes may be split only at multiples of `block`.
  void add(std::string_view bytes) {
    size_ += bytes.size();
    Words lanes = lanes_;  // a copy can stay in registers
    const auto take = [&](std::size_t count) {
      Words words{};
      std::memcpy(words.data(), bytes.data(), count);
      for (std::size_t i = 0; i < words.size(); ++i) lanes[i] = mixed(lanes[i], words[i]);
      bytes.remove_prefix(count);
    };
    while (bytes.size() >= block) take(block);
    if (!bytes.empty()) take(bytes.size());
    lanes_ = lanes;
  }

  std::uint64_t value() const {
    std::uint64_t sum = size_;
    for (const std::uint64_t lane : lanes_) sum = mixed(sum, lane);
    return sum;
  }

 private:
  using Words = std::array<std::uint64_t, block / sizeof(std::uint64_t)>;

  static std::uint64_t mixed(std::uint64_t state, std::uint64_t word) {
    const std::uint64_t product = (state ^ word) * 0x9E3779B97F4A7C15;
    return product ^ (product >> 29);
  }

  Words lanes_{1, 2, 3, 4};
  std::uint64_t size_ = 0;
};

}  // namespace attend::inline ATTEND_ISA
