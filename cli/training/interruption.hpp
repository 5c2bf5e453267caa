#pragma once

#include <atomic>
#include <csignal>

namespace attend::cli {

/// While one exists, Ctrl-C, SIGTERM and the loss of the terminal are only noted, so that work can be saved.
/// After that, Ctrl-C or SIGTERM ends the process at once.
class Interruption {
 public:
  Interruption() : on_hang_up_(std::signal(SIGHUP, SIG_IGN)) {
    if (on_hang_up_ != SIG_IGN) std::signal(SIGHUP, remember);  // under nohup, the run goes on
    handle_with(remember);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() {
    handle_with(SIG_DFL);
    std::signal(SIGHUP, on_hang_up_);
  }

  bool requested() const { return received != 0; }

  /// Ends the process by the signal that was noted, if any, which tells a calling script to stop too.
  void proceed() const {
    if (!requested()) return;
    std::signal(received, SIG_DFL);
    std::raise(received);
  }

 private:
  static void handle_with(void (*handler)(int)) {
    std::signal(SIGINT, handler);
    std::signal(SIGTERM, handler);
  }
  static void remember(int signal) {
    handle_with(SIG_DFL);
    received = signal;
  }

  static inline std::atomic<int> received = 0;
  void (*on_hang_up_)(int);
};

}  // namespace attend::cli
