#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "attend/io/pending_file.hpp"

namespace attend::cli::hub {

/// Whether `text` is letters, digits and "._-", and can only be the name of an entry in a folder. Nothing
/// else that a server sends becomes part of a path.
bool is_plain_name(std::string_view text);

/// How it is known that a model lacks a file.
enum class Absence : std::uint8_t {
  stated,    ///< The hub said so.
  unlisted,  ///< A bare 404, and the model's list of files agrees.
  doubtful,  ///< A bare 404 alone, which may pass.
};

/// One model's folder in huggingface_hub's cache. refs/REVISION holds a commit.
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string id);

  /// A commit stands for itself.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

 private:
  friend class Snapshot;

  std::filesystem::path folder_;
};

/// What the cache knows of one commit. snapshots/COMMIT/FILE links to blobs/ETAG, .no_exist/COMMIT/FILE
/// records that there is no such file, and trees/COMMIT.json may list all files.
class Snapshot {
 public:
  enum class State : std::uint8_t { cached, absent, doubtful, exists, unknown };

  Snapshot(const Cache& cache, std::string commit);

  const std::string& commit() const { return commit_; }
  std::filesystem::path folder() const { return model_ / "snapshots" / commit_; }

  bool has(const std::string& file) const { return std::filesystem::is_regular_file(folder() / file); }
  /// A file that `exists` is on the hub, but its contents are not here.
  State state(const std::string& file) const;

  /// Other programs see only what the hub has stated.
  void mark(const std::string& file, Absence absence) const;

  /// Adds a file. Unless its contents are there already, `write` is called to fill a temporary file, while
  /// other processes wait. The file gets its real name only when that has returned.
  void add(const std::string& file, const std::string& etag,
           const std::function<void(PendingFile&)>& write) const;

 private:
  std::filesystem::path marker(const std::string& file, Absence absence) const;

  std::filesystem::path model_;
  std::string commit_;
  std::optional<std::set<std::string>> listed_;
};

}  // namespace attend::cli::hub
