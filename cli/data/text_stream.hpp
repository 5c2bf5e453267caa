#pragma once

#include <iconv.h>
#include <zlib.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/posix.hpp"

namespace attend::cli {

/// The UTF-8 text of a file or a pipe, gzipped or not, in pieces of bounded size. Errors do not name the
/// file: the caller adds it, with the line.
class TextStream {
 public:
  TextStream(const std::string& path, const std::string& encoding);
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;
  ~TextStream();

  /// The next piece, which may be empty, or nothing at the end. It waits for at most one read.
  std::optional<std::string_view> read();

  /// Whether `read` would return without waiting.
  bool ready() const;

  /// The share of the file that has been read; unknown for a pipe.
  std::optional<double> fraction() const;

 private:
  bool read_bytes();
  void unzip();
  std::string_view decode();

  Descriptor file_;
  std::string encoding_;
  iconv_t decoder_;
  z_stream zip_{};
  std::int64_t size_;
  std::int64_t bytes_read_ = 0;
  bool gzipped_ = false;
  bool inside_gzip_ = false;
  bool invalid_ = false;
  bool at_start_ = true;
  std::string raw_;      // as read
  std::string encoded_;  // unzipped; between calls, the first bytes of a character
  std::string text_;
};

}  // namespace attend::cli
