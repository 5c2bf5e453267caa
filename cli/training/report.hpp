#pragma once

#include <string>

#include "attend/train/train_options.hpp"
#include "support/confusion.hpp"
#include "support/output.hpp"
#include "support/posix.hpp"
#include "support/progress.hpp"

namespace attend::cli {

/// What a run shows: results on stdout, and on stderr a progress line, which a terminal has redrawn in place
/// and a log gets now and then.
class TrainingReport {
 public:
  explicit TrainingReport(bool json) : json_(json) {}

  void step(const TrainStep& step) {
    if (json_) {
      result(JsonObject()
                 .add("step", step.step)
                 .add("epoch", step.epoch)
                 .add("loss", step.loss)
                 .add("tokens", step.tokens)
                 .add("seconds", step.seconds)
                 .add("learning_rate", step.learning_rate)
                 .add("gradient_norm", step.gradient_norm)
                 .line());
    }
    tokens_ += static_cast<double>(step.tokens);
    seconds_ += step.seconds;
    const std::string line = progress_line(
        concat("step ", step.step, '/', step.total_steps, "  loss ", fixed(step.loss, 4)), "tokens", tokens_,
        tokens_ / (tokens_ + static_cast<double>(step.tokens_left)), seconds_);
    if (step.step == step.total_steps || (!on_terminal_ && seconds_ >= next_log_)) {
      note(line);
      next_log_ = seconds_ + seconds_between_logs;
    } else {
      show_status(line);
    }
  }

  void evaluation(Index epoch, const ConfusionMatrix& matrix) const {
    result(json_ ? matrix.json().add("epoch", epoch).line()
                 : concat("epoch ", epoch, "  accuracy ", fixed(matrix.accuracy(), 4), "  macro F1 ",
                          fixed(matrix.macro_f1(), 4), "  on ", matrix.count(), " texts\n"));
  }

 private:
  static constexpr double seconds_between_logs = 10;

  void result(const std::string& line) const {
    show_status("");
    try {
      print(line);
    } catch (const OutputClosed&) {  // NOLINT(bugprone-empty-catch): the model is still wanted
    }
  }

  bool json_;
  bool on_terminal_ = is_terminal(Stream::error);
  double tokens_ = 0, seconds_ = 0, next_log_ = 0;  // since this process began
};

}  // namespace attend::cli
