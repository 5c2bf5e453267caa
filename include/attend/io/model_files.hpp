#pragma once

#include <concepts>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/system.hpp"

namespace attend {

/// The bytes of one file, with the name that messages call it by. Copies share the bytes.
class File {
 public:
  /// Maps the file at `path`.
  static File open(const std::filesystem::path& path) {
    const auto mapping = std::make_shared<const os::MappedFile>(path.string());
    File file = borrow(path.string(), mapping->bytes());
    file.mapping_ = mapping;
    return file;
  }

  /// Refers to the caller's memory, which must outlive every model that is loaded from it.
  static File borrow(std::string name, std::string_view bytes) {
    File file;
    file.name_ = std::move(name);
    file.bytes_ = bytes;
    return file;
  }

  const std::string& name() const { return name_; }
  std::string_view bytes() const { return bytes_; }

  /// Says that `part` will not be read again soon, so that it stops counting as resident memory.
  void release(std::string_view part) const {
    if (mapping_) mapping_->release(part);
  }

 private:
  std::string name_;
  std::string_view bytes_;
  std::shared_ptr<const os::MappedFile> mapping_;
};

/// The files of a Hugging Face model: a folder, or the same files in memory.
class ModelFiles {
 public:
  template <std::convertible_to<std::filesystem::path> Path>
  ModelFiles(const Path& folder) : folder_(folder) {
    std::error_code error;
    if (!std::filesystem::is_directory(folder_, error)) {
      throw FileError("cannot open the model folder ", name(), ": ",
                      error ? error.message() : "it is not a folder");
    }
  }

  /// Contents by file name, as in {{"config.json", bytes}, ...}. The memory must outlive the model.
  static ModelFiles from_memory(std::map<std::string, std::string_view> files) {
    ModelFiles result;
    result.memory_ = std::move(files);
    return result;
  }

  std::string name() const { return folder_.empty() ? "the model in memory" : folder_.string(); }

  /// A dangling link counts as present, so that opening it reports the damage.
  bool has(const std::string& file) const {
    std::error_code error;
    if (folder_.empty()) return memory_.contains(file);
    return std::filesystem::exists(std::filesystem::symlink_status(folder_ / file, error));
  }

  File open(const std::string& file) const {
    if (!has(file)) throw FileError(name(), " has no ", file);
    return folder_.empty() ? File::borrow(file, memory_.at(file)) : File::open(folder_ / file);
  }

 private:
  ModelFiles() = default;

  std::filesystem::path folder_;
  std::map<std::string, std::string_view> memory_;
};

}  // namespace attend
