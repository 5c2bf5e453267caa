// The subcommands. This header is light, so that the flags and the models compile apart.
#pragma once

#include <string>
#include <vector>

#include "attend/tasks/load_options.hpp"
#include "attend/tasks/sampler.hpp"
#include "data/reader.hpp"

namespace attend::cli {

/// The flags that every subcommand takes.
struct CommonOptions {
  std::string model = {};
  LoadOptions load = {};
  bool json = false;
};

void classify(const CommonOptions& options, const InputOptions& input);
void evaluate(const CommonOptions& options, InputOptions input, const std::vector<std::string>& labels);
void tokenize(const CommonOptions& options, const InputOptions& input);
void generate(const CommonOptions& options, const InputOptions& input, const GenerateOptions& sampling);
void info(const CommonOptions& options);

}  // namespace attend::cli
