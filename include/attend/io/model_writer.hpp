#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "attend/io/writing.hpp"

namespace attend::inline ATTEND_ISA {

inline constexpr std::array tokenizer_file_names{"tokenizer.json",
                                                 "tokenizer_config.json",
                                                 "special_tokens_map.json",
                                                 "added_tokens.json",
                                                 "vocab.txt",
                                                 "vocab.json",
                                                 "merges.txt"};

/// Writes a model's folder so that no reader finds a model half written, or mixed with an earlier one.
/// Whatever else the folder holds stays in it.
class ModelWriter {
  using Path = std::filesystem::path;

 public:
  /// Throws if the folder cannot be written, or holds a model that is not to be replaced. It changes nothing.
  ModelWriter(const Path& folder, bool overwrite) : name_(folder.string()) {
    if (folder.empty()) throw ArgumentError("cannot write a model to an empty path");
    reporting([&] {
      folder_ = std::filesystem::weakly_canonical(std::filesystem::absolute(folder));
      if (!folder_.has_filename()) folder_ = folder_.parent_path();
      Path nearest = folder_;
      while (!exists(symlink_status(nearest))) nearest = nearest.parent_path();
      std::filesystem::remove(new_folder(nearest / partial));
      if (nearest != folder_) return;
      for (const Path& name : names_in(folder_)) {
        if (is_model_file(name.string())) earlier_.push_back(name);
      }
    });
    if (std::error_code ignored; exists(folder_ / "adapter_config.json", ignored))
      throw FileError(name_,
                      " has an adapter_config.json, beside which no model loads; choose another folder");
    if (earlier_.empty()) return;
    if (std::none_of(earlier_.begin(), earlier_.end(),
                     [](const Path& p) { return is_weights(p.string()); })) {
      throw FileError(name_, " has a ", earlier_.front().string(),
                      " that is not part of a model; choose another folder");
    }
    if (!overwrite) throw FileError(name_, " already holds a model; choose another folder, or overwrite it");
  }

  /// `files` are contents by name, and include config.json.
  void write(const std::map<std::string, Pieces>& files) const {
    reporting([&] {
      create_directories(folder_.parent_path());
      clear_leftovers();
      const bool fresh = !exists(folder_);
      Path staged = new_folder(fresh ? beside() : inside());
      try {
        for (const auto& [name, contents] : files) write_file(staged / name, contents);
        os::sync_folder(staged);
      } catch (...) {
        remove_all(staged);
        throw;
      }
      if (fresh) {
        std::filesystem::rename(staged, folder_);
      } else if (earlier_.empty() || !swap_in(staged)) {
        move_in(staged);
      }
      os::sync_folder(fresh ? folder_.parent_path() : folder_);
    });
  }

 private:
  static constexpr const char *config = "config.json", *partial = ".partial-";

  /// How the names of the folders that files are staged in start.
  Path inside() const { return folder_ / partial; }
  Path beside() const { return Path(folder_) += partial; }

  static bool is_weights(const std::string& name) {
    return name == "model.safetensors" || name == "model.safetensors.index.json" ||
           name == "pytorch_model.bin" ||
           (name.starts_with("model-0") && name.find("-of-") != name.npos && name.ends_with(".safetensors"));
  }
  static bool is_model_file(const std::string& name) {
    return is_weights(name) || name == config ||
           std::count(tokenizer_file_names.begin(), tokenizer_file_names.end(), name) > 0;
  }

  static std::vector<Path> names_in(const Path& folder) {
    std::vector<Path> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      names.push_back(entry.path().filename());
    return names;
  }

  /// STEM, the process, a dash and a number.
  static Path new_folder(const Path& stem) {
    for (int attempt = 0;; ++attempt) {
      Path path = Path(stem) += concat(os::process_id(), '-', attempt);
      if (create_directory(path)) return path;
    }
  }

  static bool is_made_from(const Path& stem, const std::string& name) {
    const std::string start = stem.filename().string();
    return name.starts_with(start) && name.find('-', start.size()) != name.npos &&
           name.find_first_not_of("0123456789-", start.size()) == name.npos;
  }

  /// Removes what saves to this folder left when they were killed. Each leftover is renamed first, so that a
  /// save which is still running fails, and does not put a part of its files in place.
  void clear_leftovers() const {
    for (const Path& stem : {inside(), beside()}) {
      try {
        for (const Path& name : names_in(stem.parent_path())) {
          const Path leftover = stem.parent_path() / name;
          if (!is_made_from(stem, name.string()) || !is_directory(symlink_status(leftover))) continue;
          const Path claimed = new_folder(stem);
          std::filesystem::remove(claimed);
          std::filesystem::rename(leftover, claimed);
          retire(claimed);
        }
      } catch (const std::filesystem::filesystem_error&) {
        continue;  // no folder yet, or leftovers that are not ours to remove: neither stops a save
      }
    }
  }

  /// Removes a folder of a model's files. It may be the earlier folder itself, whose other files go back.
  void retire(const Path& staged) const {
    for (const Path& name : names_in(staged)) {
      if (!is_model_file(name.string()) && !exists(symlink_status(folder_ / name)))
        std::filesystem::rename(staged / name, folder_ / name);
    }
    for (const Path& name : names_in(staged)) {
      if (is_model_file(name.string())) std::filesystem::remove(staged / name);
    }
    std::filesystem::remove(staged);
  }

  void reporting(const auto& action) const {
    try {
      action();
    } catch (const std::filesystem::filesystem_error& error) {
      throw FileError("cannot write a model to ", name_, ": ", error.code().message());
    }
  }

  /// Replaces the earlier model in one step. A mount point and the working directory cannot be swapped.
  bool swap_in(Path& staged) const {
    const Path sibling = Path(folder_) += staged.filename();
    std::error_code error;
    if (equivalent(folder_, ".", error)) return false;
    permissions(staged, status(folder_).permissions(), error);
    std::filesystem::rename(staged, sibling, error);
    if (error) return false;
    staged = sibling;
    if (!os::exchange(staged, folder_)) return false;
    os::sync_folder(folder_.parent_path());
    retire(staged);
    return true;
  }

  /// File by file. Nothing opens a folder without its config, so that leaves first and arrives last.
  /// The weights arrive first, so that what a crash leaves is known for a model and can be overwritten.
  void move_in(const Path& staged) const {
    std::filesystem::remove(folder_ / config);
    for (const Path& name : earlier_) {
      if (!exists(staged / name)) std::filesystem::remove(folder_ / name);
    }
    std::vector<Path> names = names_in(staged);
    std::partition(names.begin(), names.end(), [](const Path& name) { return is_weights(name.string()); });
    for (const Path& name : names) {
      if (name != config) std::filesystem::rename(staged / name, folder_ / name);
    }
    std::filesystem::rename(staged / config, folder_ / config);
    std::filesystem::remove(staged);
  }

  std::string name_;
  Path folder_;
  std::vector<Path> earlier_;  // the files of the model that is there
};

}  // namespace attend::inline ATTEND_ISA
