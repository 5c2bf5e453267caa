// What a ClassifierTrainer is given, and what it reports.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "attend/io/json.hpp"
#include "attend/models/load_options.hpp"
#include "attend/train/adamw.hpp"
#include "attend/train/plan.hpp"

namespace attend::inline ATTEND_ISA {

struct TrainingSet {
  std::vector<std::string> texts{};
  std::vector<int> labels{};  ///< for each text, an index of `label_names`
  std::vector<std::string> label_names{};

  void check() const {
    if (texts.empty()) throw ArgumentError("TrainingSet: there are no texts");
    if (labels.size() != texts.size())
      throw ArgumentError("TrainingSet: got ", labels.size(), " labels for ", texts.size(), " texts");
    for (std::set<std::string> seen; const std::string& name : label_names) {
      if (!seen.insert(name).second)
        throw ArgumentError("TrainingSet: got the label name \"", name, "\" twice");
      try {
        static_cast<void>(Json(name).dump());
      } catch (const Json::exception&) {
        throw ArgumentError("TrainingSet: the name of label ", seen.size() - 1, " is not valid UTF-8");
      }
    }
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] < 0 || labels[i] >= std::ssize(label_names)) {
        throw ArgumentError("TrainingSet: text ", i, " has the label ", labels[i], ", but there are ",
                            label_names.size(), " label names");
      }
    }
    if (std::set(labels.begin(), labels.end()).size() < 2) {
      throw ArgumentError("TrainingSet: every text has the label \"", label_names[labels.front()],
                          "\"; training needs at least two classes");
    }
  }
};

/// `standard` is Transformers' head for the model's family. `linear` is one layer on the first token, which
/// for two labels has one logit and is trained with binary cross-entropy.
enum class Head : std::uint8_t { standard, linear };

struct TrainOptions {
  LoadOptions load{};
  Index epochs = 1;
  Index batch_size = 32;
  double learning_rate = 5e-5;  ///< at the schedule's peak
  Schedule schedule = Schedule::linear;
  AdamWOptions optimizer{.clip = 1};
  Index max_steps = 0;  ///< ends the run, and its schedule, before the epochs do; 0 for no limit
  std::uint64_t seed = 0;
  std::optional<double> dropout{};  ///< in place of every rate in the model's config
  bool shuffle = true;
  Head head = Head::standard;
  bool freeze_encoder = false;
  /// A batch goes through the model in parts of at most this many tokens, or of one text. It bounds memory.
  /// Zero means 1024 on the CPU, and on a GPU as many as suit its memory.
  Index tokens_per_pass = 0;
  /// For several processes, each with all the data and otherwise the same options. Each takes a share of
  /// every batch.
  int rank = 0, ranks = 1;
  /// Called on the loss and on each gradient before every step, to replace them by their sums over all ranks.
  std::function<void(std::span<float>)> sum_across_ranks{};

  void check() const {
    const auto require = [](bool ok, const char* name, auto value, const char* expected) {
      if (!ok) throw ArgumentError("TrainOptions: ", name, " is ", value, ", expected ", expected);
    };
    if (load.precision == Precision::fp16 || load.precision == Precision::int8) {
      throw ArgumentError("training takes the precision fp32, bf16 or int16; load the trained model in ",
                          precision_name(load.precision));
    }
    constexpr Index most = Index{1} << 24;
    require(epochs >= 1 && epochs <= most, "epochs", epochs, "1 to 16777216");
    require(batch_size >= 1 && batch_size <= most, "batch_size", batch_size, "1 to 16777216");
    require(learning_rate >= 0 && std::isfinite(learning_rate), "learning_rate", learning_rate,
            "a finite number of at least 0");
    require(max_steps >= 0, "max_steps", max_steps, "at least 0");
    require(!dropout || (*dropout >= 0 && *dropout < 1), "dropout", dropout.value_or(0), "a rate in [0, 1)");
    require(tokens_per_pass >= 0, "tokens_per_pass", tokens_per_pass, "at least 0");
    require(ranks == 1 || (ranks > 1 && sum_across_ranks), "ranks", ranks,
            "1, or more with sum_across_ranks");
    require(rank >= 0 && rank < ranks, "rank", rank, "one in [0, ranks)");
  }
};

/// One step that has been taken. Its tokens are those of all ranks.
struct TrainStep {
  Index step = 0;  ///< from 1
  Index total_steps = 0;
  Index epoch = 0;          ///< from 1
  bool ends_epoch = false;  ///< also true of the run's last step
  double loss = 0;
  double learning_rate = 0;
  double gradient_norm = 0;  ///< before clipping
  double seconds = 0;
  Index tokens = 0;
  Index tokens_left = 0;  ///< in all later steps
};

}  // namespace attend::inline ATTEND_ISA
