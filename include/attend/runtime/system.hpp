// Every call to the operating system that the standard library does not cover. A path is a
// std::filesystem::path, whose header is left to the callers: a program that opens no file compiles faster.
#pragma once

#include <fcntl.h>
#ifdef _WIN32
#include <io.h>
#include <process.h>
#else
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <bit>
#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>
#include <thread>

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
inline bool exchange([[maybe_unused]] const auto& a, [[maybe_unused]] const auto& b) {
#if defined(RENAME_EXCHANGE)
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#else
  return false;
#endif
}

namespace detail {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

#ifdef _WIN32

inline std::error_code flush(const auto& path) {
  std::error_code error;
  if (is_directory(path, error)) return {};  // Windows has no call to sync a folder
  const int file = _wopen(path.c_str(), _O_WRONLY | _O_BINARY | _O_NOINHERIT);
  if (file < 0) return last_error();
  error = _commit(file) == 0 ? std::error_code() : last_error();
  _close(file);
  return error;
}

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

inline std::error_code flush(const auto& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return last_error();
  const bool ok = fsync(file) == 0 || errno == EINVAL;  // some file systems cannot sync folders
  const std::error_code error = ok ? std::error_code() : last_error();
  close(file);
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

/// Waits until a file, or a folder's list of names, is on the disk.
inline void sync(const auto& path) {
  if (const auto error = detail::flush(path))
    throw FileError("cannot write ", path.string(), ": ", error.message());
}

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
