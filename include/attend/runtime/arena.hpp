#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// Memory for weights that live and die together. They lie end to end in a few large blocks, so nearly all
/// of it is in huge pages, which are far quicker to fill. A block is freed with the last piece of it.
class Arena {
 public:
  /// Uninitialized, and starting on a cache line.
  template <class T>
  std::shared_ptr<T> allocate(Index count) {
    constexpr Index largest_block = Index{64} << 20;
    const Index bytes = round_up(count * Index{sizeof(T)}, cache_line);
    const std::lock_guard lock(mutex_);
    auto block = block_.lock();
    if (!block || used_ + bytes > block->size()) {
      const Index grown = block ? std::min(8 * block->size(), largest_block) : 0;
      block_ = block = std::make_shared<AlignedBuffer<std::byte>>(std::max(bytes, grown));
      used_ = 0;
    }
    return {block, reinterpret_cast<T*>(block->data() + std::exchange(used_, used_ + bytes))};
  }

 private:
  std::mutex mutex_;
  std::weak_ptr<AlignedBuffer<std::byte>> block_;
  Index used_ = 0;
};

}  // namespace attend::inline ATTEND_ISA
