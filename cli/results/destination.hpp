#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "data/reader.hpp"
#include "support/pending_file.hpp"

namespace attend::cli {

/// Where --output points: stdout for "-", a device or a pipe, or a file, which is replaced only by `finish`.
class Destination {
 public:
  /// Refuses a path that is the input, or in its folder.
  Destination(const std::string& path, const InputOptions& input);

  /// Whether the bytes end in a file, and so on no terminal.
  bool is_file() const { return is_file_; }
  bool is_stdout() const { return !file_ && !device_; }

  void write(std::string_view bytes) const;
  void finish();

 private:
  std::optional<PendingFile> file_;
  std::optional<Descriptor> device_;
  bool is_file_ = false;
};

}  // namespace attend::cli
