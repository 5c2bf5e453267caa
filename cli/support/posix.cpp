#include "support/posix.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "attend/core/error.hpp"

namespace attend::cli {
namespace {

bool write_to(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

int open_as(const std::string& path, Descriptor::Mode mode) {
  if (mode == Descriptor::Mode::read && path == "-") return dup(STDIN_FILENO);
  constexpr std::array flags{O_RDONLY, O_WRONLY | O_APPEND, O_RDWR | O_CREAT};
  return open(path.c_str(), flags[static_cast<std::size_t>(mode)] | O_CLOEXEC, 0666);
}

}  // namespace

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Each is opened the wrong way round, so that using it still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void free_large_blocks_at_once([[maybe_unused]] std::size_t bytes) {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, static_cast<int>(bytes));
#endif
}

void* library_function(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_LAZY);
  void* const function = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (function == nullptr) throw Error("cannot load ", library, ": ", dlerror());
  return function;
}

std::string errno_text() { return std::generic_category().message(errno); }

bool is_terminal(Stream stream) { return isatty(static_cast<int>(stream)) != 0; }

const char* path_of(Stream stream) {
  return std::array{"/dev/stdin", "/dev/stdout", "/dev/stderr"}[static_cast<std::size_t>(stream)];
}

bool write_all(Stream stream, std::string_view bytes) { return write_to(static_cast<int>(stream), bytes); }

bool pipe_was_closed() { return errno == EPIPE; }

Descriptor::Descriptor(std::string path, Mode mode) : path_(std::move(path)), number_(open_as(path_, mode)) {
  check(number_ >= 0, "open");
}

Descriptor::~Descriptor() { close(number_); }

std::size_t Descriptor::read(std::span<char> buffer) const {
  const ssize_t count = ::read(number_, buffer.data(), buffer.size());
  if (count < 0) throw FileError("cannot read: ", errno_text());
  return static_cast<std::size_t>(count);
}

bool Descriptor::ready() const {
  pollfd request{.fd = number_, .events = POLLIN, .revents = 0};
  return poll(&request, 1, 0) > 0;
}

std::int64_t Descriptor::size() const {
  struct stat status{};
  return fstat(number_, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

void Descriptor::write(std::string_view bytes) const { check(write_to(number_, bytes), "write"); }

bool Descriptor::locked_by_another() const {
  return flock(number_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

void Descriptor::lock() const { check(flock(number_, LOCK_EX) == 0, "lock"); }

void Descriptor::check(bool done, const char* action) const {
  if (!done) throw FileError("cannot ", action, ' ', path_, ": ", errno_text());
}

}  // namespace attend::cli
