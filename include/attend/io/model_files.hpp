#pragma once

#include <algorithm>
#include <concepts>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"
#include "attend/runtime/system.hpp"

namespace attend::inline ATTEND_ISA {

/// The way out of a damaged file.
inline constexpr const char* fetch_again = "download or copy it again";

/// As much of a file's text as belongs in a message.
inline std::string excerpt(std::string_view text) {
  std::size_t most = 200;
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (text[most] & 0xC0) == 0x80) --most;  // to the start of a character
  return std::string(text.substr(0, most)) + "...";
}

/// The bytes of one file, with the name that messages call it by. Copies share the bytes.
class File {
 public:
  /// Maps the file at `path`.
  static File open(const std::filesystem::path& path) {
    const auto mapping = std::make_shared<const os::MappedFile>(path);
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

  /// Throws if this is what a failed download leaves in the place of a file.
  void refuse_placeholder() const {
    if (bytes_.starts_with("version https://git-lfs"))
      throw FileError(name_, " is a Git LFS pointer; run `git lfs pull` to get its contents");
    std::string_view start = bytes_.substr(0, 64);
    start.remove_prefix(std::min(start.find_first_not_of(" \r\n"), start.size()));
    for (const char* tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML", "<?xml"}) {
      if (!start.starts_with(tag)) continue;
      throw FileError(name_, " is a web page, such as an error or a login page; download the raw file again");
    }
  }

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
