#pragma once

#include <exception>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "attend/train/train_options.hpp"
#include "support/confusion.hpp"
#include "support/output.hpp"
#include "support/posix.hpp"
#include "support/progress.hpp"

namespace attend::cli {

/// What a run shows: results on stdout, and on stderr a progress line, which a terminal has redrawn in place
/// and a log gets now and then. It also holds the faults that must not cost the run its model.
class TrainingReport {
 public:
  /// The first step's line of JSON starts with the keys of `opening`.
  TrainingReport(bool json, JsonObject opening) : json_(json), opening_(std::move(opening)) {}

  /// If `action` fails, that is said at once and again by `rethrow_fault`, and the run goes on.
  void attempt(const std::function<void()>& action) {
    try {
      action();
    } catch (const OutputClosed&) {  // NOLINT(bugprone-empty-catch): a reader that has gone is no fault
    } catch (const std::exception& error) {
      if (faults_.insert(error.what()).second) note(concat(error.what(), "; the run goes on"));
    }
  }

  void rethrow_fault(const std::string& output) const {
    if (!faults_.empty()) throw FileError(*faults_.begin(), "; the model is saved in ", output);
  }

  void step(const TrainStep& step) {
    if (json_) {
      JsonObject json = std::exchange(opening_, {});
      json.add("step", step.step).add("epoch", step.epoch).add("loss", step.loss).add("tokens", step.tokens);
      json.add("seconds", step.seconds).add("learning_rate", step.learning_rate);
      json.add("gradient_norm", step.gradient_norm);
      result(json.line());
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

  void evaluation(Index epoch, const ConfusionMatrix& matrix, const std::vector<LabelMatch>& matching) {
    result(json_ ? matrix.json(matching).add("epoch", epoch).line()
                 : concat("epoch ", epoch, "  accuracy ", fixed(matrix.accuracy(), 4), "  macro F1 ",
                          fixed(matrix.macro_f1(), 4), "  on ", matrix.count(), " texts  labels ",
                          matching_text(matching), '\n'));
  }

 private:
  static constexpr double seconds_between_logs = 10;

  void result(const std::string& line) {
    show_status("");
    attempt([&] { print(line); });
  }

  bool json_;
  JsonObject opening_;
  std::set<std::string> faults_;
  bool on_terminal_ = is_terminal(Stream::error);
  double tokens_ = 0, seconds_ = 0, next_log_ = 0;  // since this process began
};

}  // namespace attend::cli
