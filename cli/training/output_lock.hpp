#pragma once

#include <filesystem>
#include <system_error>
#include <vector>

#include "attend/core/error.hpp"
#include "support/posix.hpp"

namespace attend::cli {

/// Keeps other runs out of a folder, which it makes if need be and removes again if that stays empty. The
/// lock is on the open folder and is no file, so it ends with the process however that ends.
class OutputLock {
  using Path = std::filesystem::path;

 public:
  explicit OutputLock(const Path& folder)
      : made_(make(folder)), open_((folder / ".").string(), Descriptor::Mode::read) {
    if (open_.locked_by_another())
      throw FileError("another run is training into ", folder.string(),
                      "; stop it, or choose another --output");
  }
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock() {
    std::error_code not_empty;
    for (const Path& folder : made_) remove(folder, not_empty);
  }

 private:
  /// Returns the folders that were not there, innermost first.
  static std::vector<Path> make(const Path& folder) {
    std::vector<Path> missing;
    std::error_code error;
    for (Path path = folder; path.has_relative_path() && !exists(path, error); path = path.parent_path())
      missing.push_back(path);
    create_directories(folder, error);
    if (error) throw FileError("cannot write a model to ", folder.string(), ": ", error.message());
    return missing;
  }

  std::vector<Path> made_;
  Descriptor open_;
};

}  // namespace attend::cli
