#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "attend/io/pending_file.hpp"
#include "data/reader.hpp"
#include "support/posix.hpp"

namespace attend::cli {

/// Where --output points: stdout for "-", a device or a pipe, or a file, which is replaced only by `finish`.
class Destination {
 public:
  /// Refuses a path that is the input, or in its folder.
  Destination(const std::string& path, const InputOptions& input);

  /// Whether the bytes end in a file, and so on no terminal.
  bool is_file() const { return is_file_; }
  bool is_stdout() const { return !file_ && !device_; }
  /// Whether `finish` puts a new file in place.
  bool is_pending() const { return file_.has_value(); }
  /// Whether the next byte is the first of a file. It is not, after ">>" on a file with contents.
  bool at_start_of_file() const;

  void write(std::string_view bytes);
  /// Writes over the first bytes of a pending file.
  void rewrite_start(std::string_view bytes) const;
  void finish();

  /// Leaves what was written to a pending file, if anything, under its temporary name, and returns that.
  std::optional<std::filesystem::path> keep_unfinished();

 private:
  std::filesystem::path target_;
  std::optional<attend::PendingFile> file_;
  std::optional<Descriptor> device_;
  bool is_file_ = false;
};

}  // namespace attend::cli
