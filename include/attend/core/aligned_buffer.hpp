#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "attend/core/index.hpp"
#include "attend/core/system.hpp"

namespace attend {

inline constexpr Index cache_line = 64;

/// Uninitialized memory that starts on a cache line. Unlike Eigen's allocator it does not depend on the
/// compiler's flags, so a buffer may cross between files that were built for different instruction sets.
template <class T>
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(Index size) : size_(size) {
    data_ = static_cast<T*>(::operator new(bytes(), alignment()));
    if (bytes() >= huge_page) os::prefer_huge_pages(data_, bytes());
  }
  AlignedBuffer(AlignedBuffer&& other) noexcept { swap(other); }
  AlignedBuffer& operator=(AlignedBuffer&& other) noexcept {
    AlignedBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~AlignedBuffer() {
    if (data_ != nullptr) ::operator delete(data_, alignment());
  }

  T* data() { return data_; }
  const T* data() const { return data_; }
  Index size() const { return size_; }

 private:
  static constexpr std::size_t huge_page = std::size_t{2} << 20;

  std::size_t bytes() const { return static_cast<std::size_t>(size_) * sizeof(T); }
  std::align_val_t alignment() const {
    return std::align_val_t{bytes() >= huge_page ? huge_page : std::size_t{cache_line}};
  }
  void swap(AlignedBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  T* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace attend
