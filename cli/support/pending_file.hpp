#pragma once

#include <filesystem>
#include <system_error>
#include <utility>

#include "attend/core/error.hpp"
#include "support/posix.hpp"

namespace attend::cli {

/// A file that is written under a temporary name, so that its real one holds the old contents or all of the
/// new ones. Unless it is committed, it is removed.
class PendingFile : public Descriptor {
 public:
  explicit PendingFile(const std::filesystem::path& path)
      : PendingFile(path, concat(path.string(), '.', process_id(), ".incomplete")) {}
  PendingFile(std::filesystem::path path, std::filesystem::path temporary)
      : Descriptor(temporary.string(), Mode::create),
        path_(std::move(path)),
        temporary_(std::move(temporary)) {
    std::error_code ignored;  // not every file system has permissions
    if (const auto old = status(path_, ignored); is_regular_file(old))
      permissions(temporary_, old.permissions(), ignored);
  }
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() {
    std::error_code ignored;
    if (!temporary_.empty()) remove(temporary_, ignored);
  }

  void commit() {
    sync();
    std::error_code error;
    rename(temporary_, path_, error);
    if (error) throw FileError("cannot write ", path_.string(), ": ", error.message());
    temporary_.clear();
  }

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
};

}  // namespace attend::cli
