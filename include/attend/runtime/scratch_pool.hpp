#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA::detail {

/// Pieces of any size, laid end to end in a few large blocks. Each takes the first gap that holds it, so the
/// memory that is ever touched follows the most that was in use at once, whatever sizes came before. When the
/// last piece comes back, the blocks beyond `kept_bytes` are freed.
class ScratchPool {
 public:
  static constexpr Index kept_bytes = Index{96} << 20;

  /// Uninitialized. `bytes` is a whole number of cache lines, and above zero.
  std::byte* take(Index bytes) {
    const std::lock_guard lock(mutex_);
    for (std::size_t i = 0;; ++i) {
      if (i == blocks_.size()) add_block(bytes);
      if (std::byte* start = blocks_[i].take(bytes)) return ++pieces_, start;
    }
  }

  void give(std::byte* start, Index bytes) noexcept {
    const std::lock_guard lock(mutex_);
    std::find_if(blocks_.begin(), blocks_.end(), [=](const Block& block) {
      return block.holds(start);
    })->give(start, bytes);
    if (--pieces_ > 0) return;
    while (size() > kept_bytes) blocks_.pop_back();
  }

  /// The bytes of all its blocks. Pages that were never touched cost nothing.
  Index size() const {
    Index bytes = 0;
    for (const Block& block : blocks_) bytes += block.size();
    return bytes;
  }

 private:
  class Block {
   public:
    explicit Block(Index size) : memory_(size), gaps_{{memory_.data(), memory_.data() + size}} {}

    Index size() const { return memory_.size(); }
    bool holds(const std::byte* start) const {
      return !std::less<>()(start, memory_.data()) && std::less<>()(start, memory_.data() + size());
    }

    /// Null if no gap holds it.
    std::byte* take(Index bytes) {
      gaps_.reserve(std::bit_ceil(pieces_ + 2));  // so that `give` never allocates
      const auto gap =
          std::find_if(gaps_.begin(), gaps_.end(), [=](Gap g) { return g.end - g.begin >= bytes; });
      if (gap == gaps_.end()) return nullptr;
      std::byte* const start = gap->begin;
      gap->begin += bytes;
      if (gap->begin == gap->end) gaps_.erase(gap);
      ++pieces_;
      return start;
    }

    void give(std::byte* start, Index bytes) noexcept {
      Gap freed{start, start + bytes};
      auto next = std::partition_point(gaps_.begin(), gaps_.end(), [=](Gap g) { return g.end < start; });
      for (; next != gaps_.end() && next->begin <= freed.end; next = gaps_.erase(next))
        freed = {std::min(freed.begin, next->begin), std::max(freed.end, next->end)};
      gaps_.insert(next, freed);
      --pieces_;
    }

   private:
    struct Gap {
      std::byte *begin, *end;
    };

    AlignedBuffer<std::byte> memory_;
    std::vector<Gap> gaps_;  // in order, and no two touch
    std::size_t pieces_ = 0;
  };

  /// Each is four times the last, but stops at `kept_bytes` in all if the piece allows it.
  void add_block(Index piece) {
    constexpr Index first_block = Index{1} << 20, largest_block = Index{256} << 20;
    const Index grown = blocks_.empty() ? first_block : std::min(4 * blocks_.back().size(), largest_block);
    const Index wanted = std::max(grown, static_cast<Index>(std::bit_ceil<std::size_t>(piece)));
    const Index room = kept_bytes - size();
    blocks_.emplace_back(piece <= room ? std::min(wanted, room) : wanted);
  }

  std::mutex mutex_;  // one thread takes pieces, but any may give them back
  std::vector<Block> blocks_;
  Index pieces_ = 0;
};

}  // namespace attend::inline ATTEND_ISA::detail
