// Every call to the operating system that the standard library does not cover.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#include <process.h>
#else
#include <sched.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sys/syscall.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"

#ifdef _WIN32
// As <windows.h> declares them. Including it would force its macros, or our choice of its parts, on the user.
struct _SECURITY_ATTRIBUTES;
struct _OVERLAPPED;
union _LARGE_INTEGER;
extern "C" {
__declspec(dllimport) void* CreateFileW(const wchar_t*, unsigned long, unsigned long, _SECURITY_ATTRIBUTES*,
                                        unsigned long, unsigned long, void*);
__declspec(dllimport) int ReadFile(void*, void*, unsigned long, unsigned long*, _OVERLAPPED*);
__declspec(dllimport) int GetFileSizeEx(void*, _LARGE_INTEGER*);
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

/// Asks that this process may use AMX's tiles. They make a signal's frame 8 KB larger, so Linux refuses if a
/// thread's alternate signal stack is too small for that, and once it has agreed it refuses such stacks.
inline bool allow_amx() {
#if defined(__linux__) && defined(__x86_64__)
  constexpr long request_permission = 0x1023, tile_data = 18;  // older headers lack ARCH_REQ_XCOMP_PERM
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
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

/// What shows that a file has changed. The times are in nanoseconds.
struct FileState {
  Index size = 0;
  std::int64_t write_time = 0;
  std::int64_t status_time = 0;  ///< of any change, also to its name or its dates
};

namespace detail {

/// As many of `size` bytes as one call to read or write takes on every system.
inline unsigned one_call(std::size_t size) {
  return static_cast<unsigned>(std::min<std::size_t>(size, 1 << 30));
}

inline std::error_code last_error() { return {errno, std::generic_category()}; }

#ifdef _WIN32

inline int create(const Path& path) {
  return _wopen(path.c_str(), _O_WRONLY | _O_APPEND | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                _S_IREAD | _S_IWRITE);
}
inline bool resize(int file, Index size) { return _chsize_s(file, size) == 0; }
inline bool flush(int file) { return _commit(file) == 0; }
inline std::error_code flush_folder(const Path&) { return {}; }  // Windows has no call for it

using Handle = void*;

inline std::error_code read_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

/// While it is open, Windows lets nobody write to the file, so its times do not matter.
inline bool open_to_read(const Path& path, Handle& file) {
  constexpr unsigned long generic_read = 0x80000000, share_read_and_delete = 5, open_existing = 3;
  file = CreateFileW(path.c_str(), generic_read, share_read_and_delete, nullptr, open_existing, 0, nullptr);
  return reinterpret_cast<std::intptr_t>(file) != -1;
}
inline void release(Handle file) { CloseHandle(file); }

inline bool get_state(Handle file, FileState& state) {
  return GetFileSizeEx(file, reinterpret_cast<_LARGE_INTEGER*>(&state.size)) != 0;
}

inline Index read_at(Handle file, Index offset, char* out, unsigned size) {
  constexpr unsigned long end_of_file = 38;
  struct {
    std::size_t internal[2];
    Index offset;
    void* event;
  } place{{}, offset, nullptr};
  unsigned long count = 0;
  if (ReadFile(file, out, size, &count, reinterpret_cast<_OVERLAPPED*>(&place))) return count;
  return GetLastError() == end_of_file ? 0 : -1;
}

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

using Handle = int;

inline std::error_code read_error() { return last_error(); }

inline bool open_to_read(const Path& path, Handle& file) {
  file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // a pipe would wait for a writer
  return file >= 0;
}
inline void release(Handle file) { close(file); }

inline bool get_state(Handle file, FileState& state) {
  struct stat status{};
  if (fstat(file, &status) != 0) return false;
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
#ifdef __APPLE__
  state = {status.st_size, nanoseconds(status.st_mtimespec), nanoseconds(status.st_ctimespec)};
#else
  state = {status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
#endif
  return true;
}

inline Index read_at(Handle file, Index offset, char* out, unsigned size) {
  for (;;) {
    if (const Index count = pread(file, out, size, offset); count >= 0 || errno != EINTR) return count;
  }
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
      const auto count = ::write(file_, bytes.data(), detail::one_call(bytes.size()));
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

/// A file that threads may read at once, each at its own place.
class OpenFile {
 public:
  explicit OpenFile(Path path) : path_(std::move(path)) { check(detail::open_to_read(path_, file_)); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { detail::release(file_); }

  const Path& path() const { return path_; }

  FileState state() const {
    FileState now;
    check(detail::get_state(file_, now));
    return now;
  }

  /// Returns the number of bytes read, which is fewer than `out` holds only at the end of the file.
  Index read(Index offset, std::span<char> out) const {
    Index done = 0;
    for (Index count = 1; done < std::ssize(out) && count > 0; done += count) {
      count = detail::read_at(file_, offset + done, out.data() + done, detail::one_call(out.size() - done));
      check(count >= 0);
    }
    return done;
  }

 private:
  void check(bool done) const {
    if (done) return;
    const std::error_code error = detail::read_error();
    throw FileError("cannot read ", path_.string(), ": ", error.message());
  }

  Path path_;
  detail::Handle file_{};
};

}  // namespace attend::inline ATTEND_ISA::os
