#include "support/progress.hpp"

#include <algorithm>
#include <utility>

#include "attend/core/error.hpp"
#include "support/output.hpp"
#include "support/posix.hpp"

namespace attend::cli {
namespace {

std::string clock_text(double seconds) {
  const auto whole = static_cast<long>(std::min(seconds, 1e7));
  const auto two_digits = [](long n) { return concat(n / 10, n % 10); };
  const std::string minutes =
      whole < 3600 ? concat(whole / 60) : concat(whole / 3600, ':', two_digits(whole / 60 % 60));
  return minutes + ':' + two_digits(whole % 60);
}

}  // namespace

std::string progress_line(std::string_view title, std::string_view unit, double count,
                          std::optional<double> fraction, double seconds) {
  const std::string speed =
      concat(fixed(count, 0), ' ', unit, "  ", fixed(count / seconds, 1), ' ', unit, "/s");
  if (!fraction || *fraction <= 0) return concat(title, ' ', speed);
  const double done = std::min(*fraction, 1.0);
  std::string bar(20, '-');
  std::fill_n(bar.begin(), static_cast<int>(done * 20), '#');
  return concat(title, " [", bar, "] ", static_cast<int>(done * 100), "%  ", speed, "  ",
                clock_text(seconds * (1 - done) / done), " left");
}

Progress::Progress(std::string title, std::string unit)
    : title_(std::move(title)), unit_(std::move(unit)), on_terminal_(is_terminal(Stream::error)) {}

void Progress::update(double count, std::optional<double> fraction) {
  using namespace std::chrono_literals;
  if (!on_terminal_) return;
  const Clock::time_point now = Clock::now();
  if (now - start_ < 500ms || (shown_ && now - drawn_ < 100ms)) return;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  show_status(progress_line(title_, unit_, count, fraction, seconds));
  shown_ = true;
  drawn_ = now;
}

void Progress::erase() {
  if (std::exchange(shown_, false)) show_status("");
}

}  // namespace attend::cli
