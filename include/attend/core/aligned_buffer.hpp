#pragma once

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstddef>
#include <memory>
#include <utility>

#include "attend/core/index.hpp"

namespace attend {

inline constexpr Index cache_line = 64;

/// Uninitialized memory that starts on a cache line. Unlike Eigen's allocator it does not depend on the
/// compiler's flags, so a buffer may cross between files that were built for different instruction sets.
template <class T>
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(Index size) : size_(size) {
    // Aligned by hand: glibc maps a large aligned block afresh each time, where it would reuse a plain one.
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    const std::size_t bytes = static_cast<std::size_t>(size) * sizeof(T);
    const std::size_t alignment = bytes >= huge_page ? huge_page : cache_line;
    std::size_t room = bytes + alignment;
    memory_.reset(new std::byte[room]);
    void* start = memory_.get();
    data_ = static_cast<T*>(std::align(alignment, bytes, start, room));
#ifdef __linux__
    // A hint. Filling fresh memory then takes one page fault for each 2 MiB instead of 512.
    if (bytes >= huge_page) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
  }
  AlignedBuffer(AlignedBuffer&& other) noexcept { *this = std::move(other); }
  AlignedBuffer& operator=(AlignedBuffer&& other) noexcept {
    memory_ = std::move(other.memory_);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~AlignedBuffer() = default;

  T* data() { return data_; }
  const T* data() const { return data_; }
  Index size() const { return size_; }

 private:
  std::unique_ptr<std::byte[]> memory_;
  T* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace attend
