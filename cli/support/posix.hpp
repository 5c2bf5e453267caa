// The command's calls to the operating system, for what the standard library cannot do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace attend::cli {

/// From here on, a closed pipe and a file size limit are errors of writing and no signals, and no file that
/// is opened can take the place of a closed standard stream.
void prepare_process();

/// Gives blocks of `bytes` or more back to the system as soon as they are freed.
void free_large_blocks_at_once(std::size_t bytes);

/// Loads a shared library, unless that has been done, and finds a function in it. Throws if it cannot.
void* library_function(const char* library, const char* name);

/// What the last call failed with.
std::string errno_text();

enum class Stream : std::uint8_t { input, output, error };

bool is_terminal(Stream stream);

/// A path for what the stream is connected to, to compare with others.
const char* path_of(Stream stream);

/// Returns false if not all of `bytes` could be written; `pipe_was_closed` and `errno_text` then say why.
bool write_all(Stream stream, std::string_view bytes);
bool pipe_was_closed();

/// An open file, with no buffer. Errors name it, except those of `read`.
class Descriptor {
 public:
  enum class Mode : std::uint8_t {
    read,   ///< The path "-" is standard input.
    write,  ///< Adds to what is there, such as a device or a pipe.
    lock,   ///< Creates the file if need be, and leaves its contents alone.
  };

  Descriptor(std::string path, Mode mode);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  /// Waits for at least one byte, and returns their number; 0 at the end.
  std::size_t read(std::span<char> buffer) const;
  /// Whether `read` would return without waiting.
  bool ready() const;
  /// 0 for anything but a regular file.
  std::int64_t size() const;

  void write(std::string_view bytes) const;

  /// Takes the lock on the file, unless this returns true. A file system with no locks gives false.
  bool locked_by_another() const;
  /// Waits for the lock, which lasts until the file is closed or the process ends.
  void lock() const;

 private:
  void check(bool done, const char* action) const;

  std::string path_;
  int number_;
};

}  // namespace attend::cli
