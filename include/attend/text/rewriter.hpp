// How a normalizer writes, so that each character can be traced to its place in the source.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/text/utf8.hpp"

namespace attend::inline ATTEND_ISA::text {

/// The first byte of a character of the source.
using Origin = std::uint32_t;

struct TracedText {
  std::string text;
  std::vector<Origin> origins;  ///< one for each byte, or none if offsets are not wanted

  void remove_prefix(std::size_t size) {
    text.erase(0, size);
    if (!origins.empty()) origins.erase(origins.begin(), origins.begin() + size);
  }
};

/// Appends a normalizer's output. A character that is read joins a queue, and one that is written takes some
/// off that queue and has the origin of the first. If it takes none, it has that of the last one taken. So
/// characters that change places do not take their origins along, which is how `tokenizers` counts.
class Rewriter {
 public:
  /// A file's replacements can make a text grow without end.
  static constexpr std::size_t max_bytes = std::size_t{1} << 28;

  /// Without `origins`, which are the input's, nothing is traced.
  Rewriter(std::string_view input, const Origin* origins, std::vector<Origin>& queue, TracedText& output)
      : input_(input), origins_(origins), queue_(queue), output_(output) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  ~Rewriter() { queue_.erase(queue_.begin(), queue_.begin() + next_); }

  bool traces() const { return origins_ != nullptr; }

  void read(std::size_t at) {
    if (traces()) queue_.push_back(origins_[at]);
  }

  void write(char32_t code, std::size_t taken) {
    append_utf8(code, output_.text);
    if (traces()) trace(output_.text.size(), taken);
  }

  /// Takes characters that leave no output.
  void drop(std::size_t taken) {
    if (!traces() || taken == 0) return;
    next_ += taken;
    last_ = queue_[next_ - 1];
  }

  /// Reads and writes a part of the input that is valid UTF-8, and returns the copy.
  char* keep(std::size_t at, std::size_t size) {
    const std::size_t start = output_.text.size();
    output_.text.append(input_.data() + at, size);
    for (std::size_t done = 0; traces() && done < size;) {
      read(at + done);
      done += character_at(input_, at + done).size;
      trace(start + done, 1);
    }
    return output_.text.data() + start;
  }

  /// Writes valid UTF-8 for `taken` characters, one for one. The last that was written takes any that are
  /// left.
  void replace(std::size_t taken, std::string_view text) {
    if (output_.text.size() + text.size() > max_bytes)
      throw ArgumentError("encode: the normalized text is longer than the limit of ", max_bytes, " bytes");
    for (std::size_t at = 0; at < text.size(); taken -= taken > 0) {
      const Character next = character_at(text, at);
      write(next.code, taken > 0);
      at += next.size;
    }
    // Before anything is written, `tokenizers` takes nothing, and all its later offsets lag. So do these.
    if (taken == 0 || last_size_ == 0) return;
    if (took_none_) {
      output_.origins.resize(output_.text.size() - last_size_);
      trace(output_.text.size(), taken);
    } else {
      drop(taken);
    }
  }

 private:
  /// Gives an origin to the character of the output that ends at `end`.
  void trace(std::size_t end, std::size_t taken) {
    last_size_ = end - output_.origins.size();
    took_none_ = taken == 0;
    output_.origins.resize(end, took_none_ ? last_ : queue_[next_]);
    drop(taken);
  }

  std::string_view input_;
  const Origin* origins_;
  std::vector<Origin>& queue_;
  TracedText& output_;
  std::size_t next_ = 0;       ///< the front of the queue
  Origin last_ = 0;            ///< of the character that was taken last
  std::size_t last_size_ = 0;  ///< of the character that was traced last
  bool took_none_ = false;     ///< also of that one
};

}  // namespace attend::inline ATTEND_ISA::text
