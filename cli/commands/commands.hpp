// The subcommands. This header reaches no model, so that the flags and the models compile apart.
#pragma once

#include <string>
#include <vector>

#include "attend/models/load_options.hpp"
#include "attend/models/sampler.hpp"
#include "attend/models/text_options.hpp"
#include "data/reader.hpp"
#include "hub/model_folder.hpp"
#include "results/batch_job.hpp"

namespace attend::cli {

/// The flags that every subcommand takes.
struct CommonOptions {
  std::string model = {};
  std::string revision = {};
  LoadOptions load = {};
  OutputOptions output = {};

  ModelName model_name() const { return {.id = model, .revision = revision}; }
};

void classify(const CommonOptions& options, const InputOptions& input, const ClassifyOptions& windows);
void evaluate(const CommonOptions& options, InputOptions input, const std::vector<std::string>& labels,
              const ClassifyOptions& windows);
void embed(const CommonOptions& options, const InputOptions& input, const EmbedOptions& prompt);
void rerank(const CommonOptions& options, const InputOptions& input, const std::string& query);
void explain(const CommonOptions& options, const InputOptions& input, const EmbedOptions& prompt);
void tokenize(const CommonOptions& options, const InputOptions& input, bool with_offsets);
void generate(const CommonOptions& options, const InputOptions& input, const GenerateOptions& sampling);
void info(const CommonOptions& options);

}  // namespace attend::cli
