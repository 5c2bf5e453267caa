#pragma once

#include <concepts>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "attend/io/file.hpp"

namespace attend::inline ATTEND_ISA {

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
    File opened = folder_.empty() ? File::borrow(file, memory_.at(file)) : open_in_folder(file);
    opened.refuse_placeholder();
    return opened;
  }

 private:
  ModelFiles() = default;

  File open_in_folder(const std::string& file) const {
    const std::filesystem::path path = folder_ / file;
    std::error_code error;
    if (std::filesystem::status(path, error).type() != std::filesystem::file_type::not_found)
      return File::open(path);
    throw FileError(path.string(), " is a link to ", std::filesystem::read_symlink(path, error).string(),
                    ", which is missing; download it again, or copy the folder with `cp -rL`");
  }

  std::filesystem::path folder_;
  std::map<std::string, std::string_view> memory_;
};

}  // namespace attend::inline ATTEND_ISA
