#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA::detail {

/// Pieces of any size, laid end to end in a few large blocks. Each takes the first gap that holds it, so the
/// memory that is ever touched follows the most that was in use at once, whatever sizes came before.
/// One thread takes pieces, and any thread may drop them. A block lives as long as a piece of it does.
class ScratchPool {
  class Block {
   public:
    explicit Block(Index size) : memory_(size), gaps_{{memory_.data(), memory_.data() + size}} {}

    Index size() const { return memory_.size(); }

    /// Null if no gap holds it.
    std::byte* take(Index bytes) {
      const std::lock_guard lock(mutex_);
      const auto gap =
          std::find_if(gaps_.begin(), gaps_.end(), [=](Gap g) { return g.end - g.begin >= bytes; });
      if (gap == gaps_.end()) return nullptr;
      std::byte* const start = gap->begin;
      gap->begin += bytes;
      if (gap->begin == gap->end) gaps_.erase(gap);
      gaps_.reserve(std::bit_ceil(++pieces_ + 1));  // so that `give` never allocates
      return start;
    }

    void give(std::byte* start, Index bytes) noexcept {
      const std::lock_guard lock(mutex_);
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
    std::mutex mutex_;
    std::vector<Gap> gaps_;  // in order, and no two touch
    std::size_t pieces_ = 0;
  };

  struct GiveBack {
    std::shared_ptr<Block> block;
    Index bytes;
    void operator()(std::byte* start) const { block->give(start, bytes); }
  };

 public:
  using Piece = std::unique_ptr<std::byte, GiveBack>;

  /// Uninitialized, and starting on a cache line. `bytes` is above zero.
  Piece take(Index bytes) {
    constexpr Index first_block = Index{1} << 20, largest_block = Index{256} << 20;
    bytes = round_up(bytes, cache_line);
    for (std::size_t i = 0;; ++i) {
      if (i == blocks_.size()) {
        const Index grown = i == 0 ? first_block : std::min(4 * blocks_.back()->size(), largest_block);
        const auto needed = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(bytes)));
        blocks_.push_back(std::make_shared<Block>(std::max(needed, grown)));
      }
      if (std::byte* start = blocks_[i]->take(bytes)) return {start, GiveBack{blocks_[i], bytes}};
    }
  }

  void clear() { blocks_.clear(); }

 private:
  std::vector<std::shared_ptr<Block>> blocks_;
};

}  // namespace attend::inline ATTEND_ISA::detail
