// The subcommands. This header is light, so that the flags and the models compile apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "attend/tasks/load_options.hpp"
#include "data/reader.hpp"

namespace attend::cli {

/// The flags that every subcommand takes.
struct CommonOptions {
  std::string model = {};
  LoadOptions load = {};
  bool json = false;
};

struct GenerateFlags {
  int max_tokens = 128;
  float temperature = 0;
  int top_k = 0;
  float top_p = 1;
  std::optional<std::uint64_t> seed = {};
};

void classify(const CommonOptions& options, const InputOptions& input);
void evaluate(const CommonOptions& options, InputOptions input, const std::vector<std::string>& labels);
void tokenize(const CommonOptions& options, const InputOptions& input);
void generate(const CommonOptions& options, const InputOptions& input, const GenerateFlags& flags);
void info(const CommonOptions& options);

}  // namespace attend::cli
