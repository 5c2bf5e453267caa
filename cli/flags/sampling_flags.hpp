// The flags of generate.
#pragma once

#include <CLI/CLI.hpp>
#include <limits>

#include "attend/models/sampler.hpp"

namespace attend::cli {

inline void add_sampling(CLI::App& command, GenerateOptions& flags) {
  constexpr int most = std::numeric_limits<int>::max();
  command.add_option("--max-tokens", flags.max_tokens, "The most tokens to add")
      ->check(CLI::Range(0, most).description(""))
      ->capture_default_str();
  command.add_option("--temperature", flags.temperature, "Above 0 samples; 0 takes the likeliest token")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->capture_default_str();
  command.add_option("--top-k", flags.top_k, "Sample from this many tokens; 0 for all")
      ->check(CLI::Range(0, most).description(""))
      ->capture_default_str();
  command
      .add_option("--top-p", flags.top_p, "Sample from the likeliest tokens that have this much probability")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  command.add_option("--seed", flags.seed, "Makes sampling repeatable");
}

}  // namespace attend::cli
