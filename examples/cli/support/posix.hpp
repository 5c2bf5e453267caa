// File descriptors, for what streams cannot do: partial reads, locks and exact errors.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "attend/core/error.hpp"

namespace attend::cli {

inline std::string errno_text() { return std::generic_category().message(errno); }

/// Returns false, with errno set, if not all of `bytes` could be written.
inline bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

/// An open file. The path "-" is standard input.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : number_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0) throw FileError("cannot open ", path, ": ", errno_text());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace attend::cli
