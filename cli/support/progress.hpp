#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace attend::cli {

/// "title [#####---------------] 25%  120 texts  40.0 texts/s  0:09 left". `fraction` is the share of the
/// work that is done, where it is known.
std::string progress_line(std::string_view title, std::string_view unit, double count,
                          std::optional<double> fraction, double seconds);

/// A progress bar on stderr. It shows only on a terminal, once the work has lasted half a second.
class Progress {
 public:
  Progress(std::string title, std::string unit);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// `count` units are done so far.
  void update(double count, std::optional<double> fraction);

  /// Takes the bar off the screen until the next update, so that something else can be printed.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  std::string title_;
  std::string unit_;
  bool on_terminal_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
};

}  // namespace attend::cli
