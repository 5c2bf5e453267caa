// How the encoder's tasks read a text.
#pragma once

#include <optional>
#include <string>

#include "attend/core/index.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

struct ClassifyOptions {
  /// Reads all of a long text, in overlapping windows. Its logits are their mean, weighted by their lengths.
  bool windows = false;
  /// The tokens that a window shares with the next, up to half of them. By default, a quarter.
  std::optional<Index> overlap{};
};

/// With neither, the model's default prompt is used, if it has one.
struct EmbedOptions {
  std::optional<std::string> prompt{};  ///< goes in front of each text
  std::string prompt_name{};            ///< one of the model's own prompts
};

}  // namespace attend::inline ATTEND_ISA
