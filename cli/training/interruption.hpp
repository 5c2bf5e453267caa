#pragma once

#include <atomic>
#include <csignal>

namespace attend::cli {

/// While one exists, the first Ctrl-C or SIGTERM is only noted, so that work can be saved. A second one ends
/// the process at once.
class Interruption {
 public:
  Interruption() { handle_with(remember); }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() { handle_with(SIG_DFL); }

  bool requested() const { return received != 0; }

  /// Ends the process by the signal that was noted, if any, which tells a calling script to stop too.
  void proceed() const {
    if (requested()) std::raise(received);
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
};

}  // namespace attend::cli
