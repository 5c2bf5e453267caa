// Every call to the operating system that the standard library does not cover.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#include <process.h>
#else
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"

#ifdef _WIN32
// As <windows.h> declares them. Including it would force its macros, or our choice of its parts, on the user.
struct _SECURITY_ATTRIBUTES;
extern "C" {
__declspec(dllimport) void* CreateFileMappingW(void*, _SECURITY_ATTRIBUTES*, unsigned long, unsigned long,
                                               unsigned long, const wchar_t*);
__declspec(dllimport) void* MapViewOfFile(void*, unsigned long, unsigned long, unsigned long, std::size_t);
__declspec(dllimport) int UnmapViewOfFile(const void*);
__declspec(dllimport) int VirtualUnlock(void*, std::size_t);
__declspec(dllimport) int CloseHandle(void*);
__declspec(dllimport) unsigned long GetLastError();
__declspec(dllimport) void* GetCurrentProcess();
__declspec(dllimport) int GetProcessAffinityMask(void*, std::size_t*, std::size_t*);
}
#endif

namespace attend::inline ATTEND_ISA::os {

using Path = std::filesystem::path;

inline long process_id() { return getpid(); }

/// The number of CPUs that this process may run on.
inline int allowed_cpus() {
#if defined(__linux__)
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#elif defined(_WIN32)
  std::size_t ours = 0, all = 0;  // they stay 0 for a process that spans groups of 64 CPUs
  if (GetProcessAffinityMask(GetCurrentProcess(), &ours, &all) && ours != 0) return std::popcount(ours);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// A hint. Memory that was freed in the middle of the heap stops counting as resident.
inline void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Swaps two files or folders in one step. Returns false where the system cannot.
inline bool exchange([[maybe_unused]] const Path& a, [[maybe_unused]] const Path& b) {
#if defined(RENAME_EXCHANGE)
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#else
  return false;
#endif
}

namespace detail {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

#ifdef _WIN32

inline int create(const Path& path) {
  return _wopen(path.c_str(), _O_WRONLY | _O_APPEND | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                _S_IREAD | _S_IWRITE);
}
inline bool resize(int file, Index size) { return _chsize_s(file, size) == 0; }
inline bool flush(int file) { return _commit(file) == 0; }
inline std::error_code flush_folder(const Path&) { return {}; }  // Windows has no call for it

inline std::error_code map(const auto& path, std::string_view& bytes) {
  constexpr unsigned long page_readonly = 2, file_map_read = 4;
  const int file = _wopen(path.c_str(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
  if (file < 0) return last_error();
  std::error_code error;
  if (const long long size = _filelengthi64(file); size > 0) {
    void* handle = reinterpret_cast<void*>(_get_osfhandle(file));
    void* mapping = CreateFileMappingW(handle, nullptr, page_readonly, 0, 0, nullptr);
    const void* start = mapping ? MapViewOfFile(mapping, file_map_read, 0, 0, 0) : nullptr;
    if (start) bytes = {static_cast<const char*>(start), static_cast<std::size_t>(size)};
    if (!start) error = {static_cast<int>(GetLastError()), std::system_category()};
    if (mapping) CloseHandle(mapping);
  }
  _close(file);
  return error;
}

inline void unmap(std::string_view bytes) { UnmapViewOfFile(bytes.data()); }

// Unlocking pages that are not locked takes them out of the working set.
inline void evict(std::string_view bytes) { VirtualUnlock(const_cast<char*>(bytes.data()), bytes.size()); }

#else

inline int create(const Path& path) {
  return open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}
inline bool resize(int file, Index size) { return ftruncate(file, size) == 0; }
inline bool flush(int file) { return fsync(file) == 0 || errno == EINVAL; }  // not every file system can

inline std::error_code flush_folder(const Path& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return errno == EACCES ? std::error_code() : last_error();  // it may only take files
  const std::error_code error = flush(folder) ? std::error_code() : last_error();
  close(folder);
  return error;
}

inline std::error_code map(const auto& path, std::string_view& bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return last_error();
  struct stat status {};
  std::error_code error;
  if (fstat(file, &status) != 0) {
    error = last_error();
  } else if (S_ISDIR(status.st_mode)) {
    error = std::make_error_code(std::errc::is_a_directory);
  } else if (const auto size = static_cast<std::size_t>(status.st_size); size > 0) {
    const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (start != MAP_FAILED) bytes = {static_cast<const char*>(start), size};
    if (start == MAP_FAILED) error = last_error();
  }
  close(file);
  return error;
}

inline void unmap(std::string_view bytes) { munmap(const_cast<char*>(bytes.data()), bytes.size()); }

inline void evict(std::string_view bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t lead = reinterpret_cast<std::size_t>(bytes.data()) % page;
  madvise(const_cast<char*>(bytes.data()) - lead, bytes.size() + lead, MADV_DONTNEED);
}

#endif

}  // namespace detail

/// Waits until a folder's list of names is on the disk.
inline void sync_folder(const Path& path) {
  if (const auto error = detail::flush_folder(path))
    throw FileError("cannot write ", path.string(), ": ", error.message());
}

/// A file that starts empty and is written with no buffer. What had its name is removed first, so nothing is
/// written through a link.
class NewFile {
 public:
  explicit NewFile(Path path) : path_(std::move(path)) {
    std::error_code ignored;  // creating it then fails
    std::filesystem::remove(path_, ignored);
    file_ = detail::create(path_);
    check(file_ >= 0);
  }
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile() { close(); }

  Index size() const { return size_; }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto wanted = static_cast<unsigned>(std::min<std::size_t>(bytes.size(), 1 << 30));
      const auto count = ::write(file_, bytes.data(), wanted);
      if (count < 0 && errno == EINTR) continue;
      check(count >= 0);
      bytes.remove_prefix(static_cast<std::size_t>(count));
      size_ += count;
    }
  }

  void truncate(Index size) {
    check(detail::resize(file_, size));
    size_ = size;
  }

  /// Waits until the contents are on the disk, and closes the file.
  void finish() {
    check(detail::flush(file_));
    close();
  }

  void close() {
    if (file_ >= 0) ::close(std::exchange(file_, -1));
  }

 private:
  void check(bool done) const {
    if (done) return;
    const std::error_code error = detail::last_error();
    throw FileError("cannot write ", path_.string(), ": ", error.message());
  }

  Path path_;
  int file_ = -1;
  Index size_ = 0;
};

/// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const auto& path) {
    if (const auto error = detail::map(path, bytes_)) {
      throw FileError("cannot read ", path.string(), ": ", error.message());
    }
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (!bytes_.empty()) detail::unmap(bytes_);
  }

  std::string_view bytes() const { return bytes_; }

  /// Takes `part` of the file out of this process's resident memory. It stays readable.
  void release(std::string_view part) const {
    if (!part.empty()) detail::evict(part);
  }

 private:
  std::string_view bytes_;
};

}  // namespace attend::inline ATTEND_ISA::os
