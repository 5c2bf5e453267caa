#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"
#include "attend/runtime/system.hpp"

namespace attend::inline ATTEND_ISA {

/// The way out of a damaged file.
inline constexpr const char* fetch_again = "download or copy it again";

/// The largest file of settings or tokens, and the largest header of a file of weights.
inline constexpr std::size_t max_json_bytes = 100'000'000;

/// As much of a file's text as belongs in a message.
inline std::string excerpt(std::string_view text) {
  std::size_t most = 200;
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (text[most] & 0xC0) == 0x80) --most;  // to the start of a character
  return std::string(text.substr(0, most)) + "...";
}

namespace detail {

/// A file on disk that gives the bytes which it had when it was opened, or throws. It is read and never
/// mapped, since touching the mapping of a file that was cut kills the process.
class UnchangedFile {
 public:
  explicit UnchangedFile(const std::filesystem::path& path)
      : file_(path), opened_(file_.state()), status_time_(opened_.status_time), sample_(sample()) {}

  Index size() const { return opened_.size; }

  /// The system dates a write before it stores the bytes, so a check after reading misses none.
  void read(Index offset, std::span<char> out) const {
    if (file_.read(offset, out) == std::ssize(out) && is_unchanged()) return;
    throw FileError(file_.path().string(), " has changed since it was opened; load it again. To replace a ",
                    "file that is in use, rename another over it");
  }

  std::string_view whole() const {
    const std::lock_guard lock(mutex_);
    if (std::ssize(whole_) != size()) {
      std::string bytes(size(), '\0');
      read(0, bytes);
      whole_ = std::move(bytes);
    }
    return whole_;
  }

 private:
  bool is_unchanged() const {
    const os::FileState now = file_.state();
    if (now.size != opened_.size || now.write_time != opened_.write_time) return false;
    if (now.status_time == status_time_) return true;
    // Renaming a file, or another over it, changes only its status. So can `cp -p`, which sets the date back.
    if (sample() != sample_) return false;
    status_time_ = now.status_time;
    return true;
  }

  /// A few bytes from all over the file, and the last.
  std::string sample() const {
    constexpr Index pieces = 16, piece = 64;
    std::string bytes(pieces * piece, '\0');
    for (Index i = 0; i < pieces; ++i)
      file_.read(std::max<Index>(size() - piece, 0) * i / (pieces - 1), {&bytes[i * piece], piece});
    return bytes;
  }

  os::OpenFile file_;
  os::FileState opened_;
  mutable std::atomic<std::int64_t> status_time_;
  std::string sample_;
  mutable std::mutex mutex_;
  mutable std::string whole_;
};

}  // namespace detail

/// One file, with the name that messages call it by. Copies share it, and threads may read it at once.
class File {
 public:
  /// It stays open, so renaming another over it changes nothing. Once it is written to, reading throws.
  static File open(const std::filesystem::path& path) {
    File file;
    file.name_ = path.string();
    file.disk_ = std::make_shared<const detail::UnchangedFile>(path);
    return file;
  }

  /// Refers to the caller's memory, which must outlive every model that is loaded from it.
  static File borrow(std::string name, std::string_view bytes) {
    File file;
    file.name_ = std::move(name);
    file.memory_ = bytes;
    return file;
  }

  const std::string& name() const { return name_; }
  Index size() const { return disk_ ? disk_->size() : std::ssize(memory_); }

  /// Fills `out` from `offset`. That part must lie inside the file.
  void read(Index offset, std::span<char> out) const {
    if (disk_) return disk_->read(offset, out);
    std::copy_n(memory_.data() + offset, out.size(), out.data());
  }

  /// As many of these bytes as the file has.
  std::string part(Index offset, Index most) const {
    std::string bytes(std::min(most, size() - offset), '\0');
    read(offset, bytes);
    return bytes;
  }

  /// All of it, which then stays in memory for as long as this or a copy lives.
  std::string_view bytes() const { return disk_ ? disk_->whole() : memory_; }

  /// `bytes`, for a file of settings or tokens.
  std::string_view text() const {
    if (std::cmp_less_equal(size(), max_json_bytes)) return bytes();
    throw FileError(name_, " has ", size(), " bytes; the limit is ", max_json_bytes);
  }

  /// Throws if this is what a failed download leaves in the place of a file.
  void refuse_placeholder() const {
    std::string start = part(0, 64);
    if (start.starts_with("version https://git-lfs"))
      throw FileError(name_, " is a Git LFS pointer; run `git lfs pull` to get its contents");
    start.erase(0, start.find_first_not_of(" \r\n"));
    for (const char* tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML", "<?xml"}) {
      if (!start.starts_with(tag)) continue;
      throw FileError(name_, " is a web page, such as an error or a login page; download the raw file again");
    }
  }

 private:
  std::string name_;
  std::string_view memory_;
  std::shared_ptr<const detail::UnchangedFile> disk_;
};

}  // namespace attend::inline ATTEND_ISA
