#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <utility>

#include "attend/core/aligned_buffer.hpp"

namespace attend {
namespace detail {

/// The buffers that one thread has finished with, so that a warm call neither allocates nor faults.
class SpareBuffers {
 public:
  using Buffer = AlignedBuffer<std::byte>;

  static SpareBuffers& of_this_thread() {
    thread_local SpareBuffers spares;
    return spares;
  }

  /// The smallest spare that fits, and of equals the one used last, which is likeliest to be in cache.
  Buffer take(Index bytes) {
    Buffer* best = nullptr;
    for (Buffer& spare : spares_) {
      if (spare.size() >= bytes && (best == nullptr || spare.size() < best->size())) best = &spare;
    }
    // Sizes are rounded up so that slowly growing inputs share buffers. Untouched pages cost nothing.
    if (best == nullptr) return Buffer(static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(bytes))));
    Buffer taken = std::move(*best);
    std::rotate(best, best + 1, spares_.data() + spares_.size());
    return taken;
  }

  /// Keeps `buffer`, and frees the oldest spares beyond the limits.
  void give(Buffer buffer) noexcept {
    if (buffer.size() == 0 || buffer.size() > most_bytes) return;
    std::shift_right(spares_.begin(), spares_.end(), 1);
    spares_.front() = std::move(buffer);
    Index kept = 0;
    for (Buffer& spare : spares_) {
      if ((kept += spare.size()) > most_bytes) spare = {};
    }
  }

 private:
  static constexpr Index most_bytes = Index{96} << 20;
  std::array<Buffer, 24> spares_;  // newest first
};

}  // namespace detail

/// Uninitialized, aligned working memory for the length of one call.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Index size)
      : buffer_(detail::SpareBuffers::of_this_thread().take(std::max<Index>(size, 1) * Index{sizeof(T)})) {}
  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Scratch() { detail::SpareBuffers::of_this_thread().give(std::move(buffer_)); }

  T* data() { return reinterpret_cast<T*>(buffer_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(buffer_.data()); }

 private:
  detail::SpareBuffers::Buffer buffer_;
};

}  // namespace attend
