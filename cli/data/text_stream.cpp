#include "data/text_stream.hpp"

#include <array>
#include <cerrno>
#include <cstdint>

#include "data/reader.hpp"

namespace attend::cli {
namespace {

constexpr std::size_t piece_bytes = 16384;

}  // namespace

TextStream::TextStream(const std::string& path, const std::string& encoding)
    : file_(path, Descriptor::Mode::read),
      encoding_(encoding),
      decoder_(iconv_open("UTF-8", encoding.c_str())),
      size_(file_.size()) {
  if (reinterpret_cast<std::intptr_t>(decoder_) == -1) {
    throw FlagError("--encoding: unknown encoding ", encoding, "; `iconv --list` shows the names");
  }
}

TextStream::~TextStream() {
  if (gzipped_) inflateEnd(&zip_);
  iconv_close(decoder_);
}

std::optional<std::string_view> TextStream::read() {
  if (!invalid_ && (!raw_.empty() || read_bytes())) {
    if (gzipped_) {
      unzip();
    } else {
      encoded_ += raw_;
      raw_.clear();
    }
    return decode();
  }
  if (inside_gzip_ && !invalid_) throw FileError("the gzip data is cut short");
  if (!encoded_.empty()) {
    throw FileError("the text is not valid ", encoding_,
                    "; name its encoding with --encoding, such as windows-1252 or UTF-16");
  }
  return std::nullopt;
}

bool TextStream::ready() const { return size_ > 0 || !raw_.empty() || invalid_ || file_.ready(); }

std::optional<double> TextStream::fraction() const {
  if (size_ == 0) return std::nullopt;
  return static_cast<double>(bytes_read_ - std::ssize(raw_)) / static_cast<double>(size_);
}

// zlib's gzread would tell gzip from plain text for us, but on a pipe it waits until its buffer is full.
bool TextStream::read_bytes() {
  constexpr std::string_view gzip_magic = "\x1f\x8b";
  const bool first = bytes_read_ == 0;
  std::size_t count = 0;
  do {
    std::array<char, piece_bytes> buffer;
    count = file_.read(buffer);
    raw_.append(buffer.data(), count);
    bytes_read_ += static_cast<std::int64_t>(count);
  } while (first && count > 0 && raw_ == gzip_magic.substr(0, 1));
  if (first && raw_.starts_with(gzip_magic)) gzipped_ = inflateInit2(&zip_, MAX_WBITS + 16) == Z_OK;
  return !raw_.empty();
}

void TextStream::unzip() {
  const std::size_t kept = encoded_.size();
  encoded_.resize(kept + piece_bytes);
  zip_.next_in = reinterpret_cast<Bytef*>(raw_.data());
  zip_.avail_in = static_cast<uInt>(raw_.size());
  zip_.next_out = reinterpret_cast<Bytef*>(encoded_.data() + kept);
  zip_.avail_out = piece_bytes;
  const int status = inflate(&zip_, Z_SYNC_FLUSH);
  if (status != Z_OK && status != Z_STREAM_END) {
    throw FileError("the gzip data is damaged: ", zip_.msg != nullptr ? zip_.msg : zError(status));
  }
  encoded_.resize(encoded_.size() - zip_.avail_out);
  raw_.erase(0, raw_.size() - zip_.avail_in);
  inside_gzip_ = status == Z_OK;
  if (!inside_gzip_) inflateReset(&zip_);  // another member may follow
}

// Stops at a bad byte, so that the text before it is delivered and the error gets the right line.
std::string_view TextStream::decode() {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  text_.resize(4 * encoded_.size());
  char* in = encoded_.data();
  char* out = text_.data();
  std::size_t in_left = encoded_.size();
  std::size_t out_left = text_.size();
  invalid_ = iconv(decoder_, &in, &in_left, &out, &out_left) == SIZE_MAX && errno != EINVAL;
  encoded_.erase(0, encoded_.size() - in_left);
  std::string_view text(text_.data(), out);
  if (at_start_ && !text.empty()) {
    at_start_ = false;
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  }
  return text;
}

}  // namespace attend::cli
