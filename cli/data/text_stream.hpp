#pragma once

#include <iconv.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "data/reader.hpp"
#include "support/posix.hpp"

namespace attend::cli {

/// The UTF-8 text of a file or a pipe, gzipped or not, in pieces of bounded size. Errors do not name the
/// file: the caller adds it, with the line.
class TextStream {
 public:
  TextStream(const std::string& path, const std::string& encoding)
      : file_(path, Descriptor::Mode::read),
        encoding_(encoding),
        decoder_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<std::intptr_t>(decoder_) == -1)
      throw FlagError("--encoding: unknown encoding ", encoding, "; `iconv --list` shows the names");
  }
  ~TextStream() {
    inflateEnd(&zip_);
    iconv_close(decoder_);
  }

  /// The next piece, which may be empty, or nothing at the end. It waits for at most one read.
  std::optional<std::string> read() {
    if (!invalid_ && (!raw_.empty() || read_bytes())) {
      encoded_ += gzipped_ ? unzip() : std::exchange(raw_, {});
      return decode(encoded_.data());
    }
    if (inside_gzip_ && !invalid_) throw FileError("the gzip data is cut short");
    if (!encoded_.empty()) {
      throw FileError("the text is not valid ", encoding_,
                      "; name its encoding with --encoding, such as windows-1252 or UTF-16");
    }
    std::string held = decode(nullptr);  // a decoder may hold a letter back, in case an accent follows
    return held.empty() ? std::nullopt : std::optional(held);
  }

  bool ready() const { return size_ > 0 || !raw_.empty() || invalid_ || file_.ready(); }

  std::optional<double> fraction() const {
    if (size_ == 0) return std::nullopt;
    return static_cast<double>(bytes_read_ - raw_.size()) / static_cast<double>(size_);
  }

 private:
  // zlib's gzread would tell gzip from plain text for us, but on a pipe it waits until its buffer is full.
  bool read_bytes() {
    const bool first = bytes_read_ == 0;
    for (std::size_t count = 1; count > 0 && (raw_.empty() || (first && raw_ == "\x1f"));
         bytes_read_ += count)
      raw_.append(buffer_.data(), count = file_.read(buffer_));
    if (first && raw_.starts_with("\x1f\x8b")) gzipped_ = inflateInit2(&zip_, MAX_WBITS + 16) == Z_OK;
    return !raw_.empty();
  }

  std::string unzip() {
    if (!inside_gzip_) raw_.erase(0, raw_.find_first_not_of('\0'));  // zeros may pad a file to a whole block
    if (raw_.empty()) return "";
    zip_.next_in = reinterpret_cast<Bytef*>(raw_.data());
    zip_.avail_in = static_cast<uInt>(raw_.size());
    zip_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    zip_.avail_out = static_cast<uInt>(buffer_.size());
    const int status = inflate(&zip_, Z_SYNC_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      throw FileError("the gzip data is damaged: ", zip_.msg != nullptr ? zip_.msg : zError(status));
    raw_.erase(0, raw_.size() - zip_.avail_in);
    inside_gzip_ = status == Z_OK;
    if (!inside_gzip_) inflateReset(&zip_);  // another member may follow
    return {buffer_.data(), buffer_.size() - zip_.avail_out};
  }

  // Stops at a bad byte, so that the text before it is delivered and the error gets the right line.
  std::string decode(char* in) {
    std::string text;
    std::size_t in_left = encoded_.size();
    for (int error = E2BIG; error == E2BIG; invalid_ = error != 0 && error != EINVAL) {
      char* out = buffer_.data();
      std::size_t out_left = buffer_.size();
      error = iconv(decoder_, &in, &in_left, &out, &out_left) == SIZE_MAX ? errno : 0;
      text.append(buffer_.data(), out);
    }
    encoded_.erase(0, encoded_.size() - in_left);
    return text;
  }

  Descriptor file_;
  std::int64_t size_ = file_.size();
  std::size_t bytes_read_ = 0;
  std::string encoding_;
  iconv_t decoder_;
  z_stream zip_{};
  bool gzipped_ = false, inside_gzip_ = false, invalid_ = false;
  std::string raw_;      // as read
  std::string encoded_;  // unzipped; between calls, the first bytes of a character
  std::array<char, 16384> buffer_{};
};

/// Above this size, a text is worth the care that keeps it from being held twice.
inline constexpr std::size_t long_text_bytes = std::size_t{1} << 20;

/// A long text gets all the room that it may need at once: unused room costs nothing, while growing copies.
inline void append_text(std::string& text, std::string_view more) {
  const std::size_t size = text.size() + more.size();
  if (size > max_text_bytes) throw FileError("one text is over the limit of ", max_text_bytes >> 20, " MiB");
  if (size > long_text_bytes && text.capacity() < max_text_bytes) {
    free_large_blocks_at_once(long_text_bytes);  // or freed copies of the text would stay resident
    text.reserve(max_text_bytes);
  }
  text += more;
}

inline void drop_byte_order_mark(std::string& text) {
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
}

}  // namespace attend::cli
