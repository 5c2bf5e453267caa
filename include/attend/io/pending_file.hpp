#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "attend/runtime/system.hpp"

namespace attend::inline ATTEND_ISA {

/// A file that is written under a temporary name, so that its real name holds either the old contents or all
/// of the new ones. It takes the old file's permissions. Unless it is committed or kept, it is removed.
class PendingFile {
  using Path = std::filesystem::path;

 public:
  /// The temporary name is PATH.PROCESS.incomplete.
  explicit PendingFile(const Path& path)
      : PendingFile(path, Path(path) += concat('.', os::process_id(), ".incomplete")) {}

  /// Whatever has the name `temporary` is replaced. If that is a link, its target is left alone.
  PendingFile(Path path, Path temporary)
      : path_(std::move(path)), temporary_(std::move(temporary)), file_(temporary_) {
    std::error_code ignored;  // not every file system has permissions
    if (const auto old = status(path_, ignored); is_regular_file(old))
      permissions(temporary_, old.permissions(), ignored);
  }
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() {
    file_.close();
    std::error_code ignored;
    if (!stays_) std::filesystem::remove(temporary_, ignored);
  }

  const Path& temporary() const { return temporary_; }

  /// Appends, with no buffer.
  void write(std::string_view bytes) { file_.write(bytes); }
  /// The bytes that were written.
  Index size() const { return file_.size(); }
  /// Drops all but the first `size` bytes.
  void truncate(Index size = 0) { file_.truncate(size); }

  /// If it is never committed, the file stays under its temporary name.
  void keep() { stays_ = true; }

  /// Returns once the contents are on the disk under the real name.
  void commit() {
    file_.finish();
    std::error_code error;
    std::filesystem::rename(temporary_, path_, error);
    if (error) throw FileError("cannot write ", path_.string(), ": ", error.message());
    stays_ = true;
    os::sync_folder(std::filesystem::absolute(path_).parent_path());
  }

 private:
  Path path_, temporary_;
  os::NewFile file_;
  bool stays_ = false;
};

}  // namespace attend::inline ATTEND_ISA
