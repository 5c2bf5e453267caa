#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "attend/runtime/scratch_pool.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// Each thread has a pool, so that a warm call neither allocates nor faults.
inline std::shared_ptr<ScratchPool> this_threads_pool() {
  thread_local bool ended = false;  // the destructor of another thread-local object may still do work
  struct Owner {
    std::shared_ptr<ScratchPool> pool = std::make_shared<ScratchPool>();
    ~Owner() { ended = true; }
  };
  if (ended) return std::make_shared<ScratchPool>();
  thread_local const Owner owner;
  return owner.pool;
}

}  // namespace detail

/// Uninitialized working memory that starts on a cache line. It may outlive the thread that made it.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  [[gnu::noinline]] explicit Scratch(Index size) {
    GiveBack owner{detail::this_threads_pool(),
                   round_up(std::max<Index>(size, 1) * Index{sizeof(T)}, cache_line)};
    std::byte* start = owner.pool->take(owner.bytes);
    piece_ = {start, std::move(owner)};
  }

  T* data() { return reinterpret_cast<T*>(piece_.get()); }
  const T* data() const { return reinterpret_cast<const T*>(piece_.get()); }

 private:
  struct GiveBack {
    std::shared_ptr<detail::ScratchPool> pool;
    Index bytes;

    [[gnu::noinline]] void operator()(std::byte* start) const { pool->give(start, bytes); }
  };

  std::unique_ptr<std::byte, GiveBack> piece_;
};

}  // namespace attend::inline ATTEND_ISA
