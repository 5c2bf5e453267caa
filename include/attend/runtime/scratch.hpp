#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/target.hpp"
#include "attend/runtime/scratch_pool.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// The buffers that one thread has finished with, so that a warm call neither allocates nor faults.
class SpareBuffers {
 public:
  using Buffer = AlignedBuffer<std::byte>;

  /// Null once the thread is ending, when the destructor of a static object may still do work.
  static SpareBuffers* of_this_thread() {
    if (ended) return nullptr;
    thread_local SpareBuffers spares;
    return &spares;
  }
  ~SpareBuffers() { ended = true; }

  /// Sizes are rounded up to a power of two, so that slowly growing inputs share buffers. Pages that are
  /// never touched cost nothing. The spare that was used last is likeliest to be in cache.
  Buffer take(Index bytes) {
    pool_.clear();
    const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(bytes)));
    for (const Index wanted : {size, 2 * size, 4 * size}) {  // a smaller batch reuses a larger one's pages
      const auto fits = [wanted](const Buffer& spare) { return spare.size() == wanted; };
      const auto found = std::find_if(spares_.rbegin(), spares_.rend(), fits);
      if (found != spares_.rend()) return remove(found.base() - 1);
    }
    return Buffer(size);
  }

  /// Keeps `buffer`, and frees the oldest spares beyond the limits.
  void give(Buffer buffer) noexcept {
    if (buffer.size() == 0 || buffer.size() > most_bytes) return;
    while (spares_.size() == most_buffers || bytes_ + buffer.size() > most_bytes) remove(spares_.begin());
    bytes_ += buffer.size();
    spares_.push_back(std::move(buffer));
  }

  /// In place of `take` while a model trains. A thread keeps its spares or its pool, whichever it used last.
  ScratchPool::Piece take_pooled(Index bytes) {
    spares_.clear();
    bytes_ = 0;
    return pool_.take(bytes);
  }
  void free_pool() { pool_.clear(); }

  static inline std::atomic<int> keepers{0};  // see KeepScratch

 private:
  static inline thread_local bool ended = false;
  static constexpr std::size_t most_buffers = 256;
  static constexpr Index most_bytes = Index{96} << 20;

  SpareBuffers() { spares_.reserve(most_buffers); }

  Buffer remove(std::vector<Buffer>::iterator spare) {
    std::rotate(spare, spare + 1, spares_.end());
    Buffer removed = std::move(spares_.back());
    spares_.pop_back();
    bytes_ -= removed.size();
    return removed;
  }

  std::vector<Buffer> spares_;  // oldest first
  Index bytes_ = 0;
  ScratchPool pool_;
};

}  // namespace detail

/// While one of these exists, a thread keeps as much scratch as it has needed at once, and not only 96 MB.
struct KeepScratch {
  KeepScratch() { ++detail::SpareBuffers::keepers; }
  KeepScratch(const KeepScratch&) = delete;
  KeepScratch& operator=(const KeepScratch&) = delete;
  ~KeepScratch() {
    if (--detail::SpareBuffers::keepers > 0) return;
    if (auto* spares = detail::SpareBuffers::of_this_thread()) spares->free_pool();
  }
};

/// Uninitialized, aligned working memory for the length of one call.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  [[gnu::noinline]] explicit Scratch(Index size) {
    const Index bytes = std::max<Index>(size, 1) * Index{sizeof(T)};
    auto* spares = detail::SpareBuffers::of_this_thread();
    if (spares && detail::SpareBuffers::keepers.load(std::memory_order_relaxed) > 0) {
      piece_ = spares->take_pooled(bytes);
    } else {
      buffer_ = spares ? spares->take(bytes) : detail::SpareBuffers::Buffer(bytes);
    }
  }
  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    std::swap(piece_, other.piece_);
    return *this;
  }
  [[gnu::noinline]] ~Scratch() {
    if (auto* spares = detail::SpareBuffers::of_this_thread()) spares->give(std::move(buffer_));
  }

  T* data() { return reinterpret_cast<T*>(piece_ ? piece_.get() : buffer_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(piece_ ? piece_.get() : buffer_.data()); }

 private:
  // One of these holds the memory.
  detail::SpareBuffers::Buffer buffer_;
  detail::ScratchPool::Piece piece_;
};

}  // namespace attend::inline ATTEND_ISA
