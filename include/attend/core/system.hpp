// Every call to the operating system that the standard library does not cover.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>

#include "attend/core/error.hpp"

namespace attend::os {

inline long process_id() { return getpid(); }

/// The number of CPUs that this process may run on.
inline int allowed_cpus() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// A hint. Filling fresh memory takes one page fault per 2 MiB instead of 512.
inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  madvise(start, size, MADV_HUGEPAGE);
#endif
}

/// A hint. Memory that was freed in the middle of the heap stops counting as resident.
inline void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Waits until a file, or a folder's list of names, is on the disk.
inline void sync(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool ok =
      file >= 0 && (fsync(file) == 0 || errno == EINVAL);  // some file systems cannot sync folders
  const int cause = errno;
  if (file >= 0) close(file);
  if (!ok) throw FileError("cannot write ", path, ": ", std::generic_category().message(cause));
}

/// Swaps two files or folders in one step. Returns false where the system cannot.
inline bool exchange([[maybe_unused]] const std::string& a, [[maybe_unused]] const std::string& b) {
#if defined(RENAME_EXCHANGE)
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#else
  return false;
#endif
}

/// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status {};
    bool ok = file >= 0 && fstat(file, &status) == 0;
    if (ok && status.st_size > 0) {
      size_ = static_cast<std::size_t>(status.st_size);
      start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
      ok = start_ != MAP_FAILED;
    }
    const int cause = S_ISDIR(status.st_mode) ? EISDIR : errno;
    if (file >= 0) close(file);
    if (!ok) throw FileError("cannot read ", path, ": ", std::generic_category().message(cause));
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (size_ > 0) munmap(start_, size_);
  }

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

  /// Takes `part` of the file out of this process's resident memory. It stays readable.
  void release(std::string_view part) const {
    const auto offset = static_cast<std::size_t>(part.data() - bytes().data());
    const std::size_t lead = offset % static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    madvise(static_cast<char*>(start_) + offset - lead, part.size() + lead, MADV_DONTNEED);
  }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace attend::os
