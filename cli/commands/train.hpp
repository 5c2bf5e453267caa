#pragma once

#include <optional>
#include <string>
#include <vector>

#include "attend/train/train_options.hpp"
#include "commands/commands.hpp"

namespace attend::cli {

struct TrainFlags {
  TrainOptions recipe = {};
  AdamWOptions optimizer = {};  ///< The defaults of the chosen form. The recipe holds only the clip.
  std::optional<double> weight_decay = {};
  std::string eval = {};
  std::vector<std::string> labels = {};
  int checkpoint_seconds = 300;
  bool resume = false;
  bool overwrite = false;
};

void train(const CommonOptions& options, InputOptions input, const TrainFlags& flags);

}  // namespace attend::cli
