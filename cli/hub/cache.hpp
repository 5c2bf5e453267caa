#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/posix.hpp"

namespace attend::cli::hub {

/// Whether `text` is letters, digits and "._-", and can only be the name of an entry in a folder. Nothing
/// else that a server sends becomes part of a path.
bool is_plain_name(std::string_view text);

/// One model's folder in huggingface_hub's cache. refs/main holds a commit; snapshots/COMMIT/FILE links to
/// blobs/HASH; .no_exist/COMMIT/FILE records that the hub has no such file.
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string id);

  std::optional<std::string> main_commit() const;
  void set_main_commit(const std::string& commit) const;

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  bool has(const std::string& commit, const std::string& file) const;
  /// Whether the file is linked, but its content is gone.
  bool dangles(const std::string& commit, const std::string& file) const;

  bool known_absent(const std::string& commit, const std::string& file) const;
  void mark_absent(const std::string& commit, const std::string& file) const;

  /// Adds a file to a snapshot. Unless its content is there already, `complete` is called to write a
  /// temporary file, while other processes wait. The file gets its real name only when that has returned.
  void add(const std::string& commit, const std::string& file, const std::string& hash,
           const std::function<void(const Descriptor&)>& complete) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace attend::cli::hub
