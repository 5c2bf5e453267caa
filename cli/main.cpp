// The attend command: its subcommands, and how it ends.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>
#include <new>
#include <sstream>
#include <string_view>

#include "flags/sampling_flags.hpp"
#include "flags/shared_flags.hpp"
#include "flags/training_flags.hpp"
#include "support/output.hpp"
#include "support/posix.hpp"

namespace attend::cli {
namespace {

constexpr const char* default_classifier = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
constexpr const char* default_encoder = "distilbert/distilbert-base-uncased";
constexpr const char* default_embedder = "sentence-transformers/all-MiniLM-L6-v2";
constexpr const char* default_reranker = "cross-encoder/ms-marco-MiniLM-L6-v2";
constexpr const char* default_generator = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr int failed = 1;
constexpr int misused = 2;

int run(int argc, char** argv) {
  CommonOptions options;
  InputOptions input;
  std::vector<std::string> labels;
  std::string query;
  ClassifyOptions windows;
  EmbedOptions prompt;
  TrainFlags training;
  GenerateOptions sampling;
  bool offsets = false;

  CLI::App app("Runs and trains transformer models from Hugging Face checkpoints.", "attend");
  app.set_version_flag("--version", "attend " ATTEND_COMMAND_VERSION);
  app.require_subcommand(0, 1);

  // Flags take longer to define than to parse, so only a subcommand that is named gets its own.
  const auto add_command = [&](std::string_view name, const char* summary, const char* model, auto define) {
    CLI::App& command = *app.add_subcommand(std::string(name), summary);
    if (std::find(argv, argv + argc, name) == argv + argc) return;
    add_common(command, options, model);
    define(command);
  };

  add_command("classify", "Label each text", default_classifier, [&](CLI::App& command) {
    add_texts(command, input);
    add_pair_column(command, input);
    add_table_output(command, options.output);
    add_windows(command, windows);
    add_recheck(command, options.load);
    command.callback([&] { classify(options, input, windows); });
  });
  add_command("evaluate", "Score a classifier on labelled texts", default_classifier, [&](CLI::App& command) {
    add_labelled_input(command, input);
    add_pair_column(command, input);
    add_labels(command, labels, "The input's names for the model's labels, in order, such as bad,good");
    command.add_option("-o,--output", options.output.path,
                       "Write each prediction to this .csv, .tsv or .jsonl file");
    add_windows(command, windows);
    add_recheck(command, options.load);
    command.callback([&] { evaluate(options, input, labels, windows); });
  });
  add_command("embed", "Turn each text into a vector", default_embedder, [&](CLI::App& command) {
    add_texts(command, input);
    add_table_output(command, options.output, ".npy, .csv, .tsv or .jsonl");
    add_prompt(command, prompt);
    command.callback([&] { embed(options, input, prompt); });
  });
  add_command("rerank", "Order texts by how well they answer a query", default_reranker,
              [&](CLI::App& command) {
                add_texts(command, input);
                add_table_output(command, options.output);
                command.add_option("-q,--query", query, "What the texts should answer")->required();
                command.callback([&] { rerank(options, input, query); });
              });
  add_command("explain", "Draw the attention over one text as a web page", default_classifier,
              [&](CLI::App& command) {
                add_texts(command, input);
                command
                    .add_option("-o,--output", options.output.path, "The HTML file to write, or - for stdout")
                    ->required();
                add_prompt(command, prompt);
                add_recheck(command, options.load);
                command.callback([&] { explain(options, input, prompt); });
              });
  add_command("train", "Fine-tune a classifier on labelled texts", default_encoder, [&](CLI::App& command) {
    add_labelled_input(command, input);
    command.add_option("-o,--output", options.output.path, "The folder to save the model in")->required();
    add_pair_column(command, input);
    add_training(command, training);
    command.callback([&] { train(options, input, training); });
  });
  add_command("tokenize", "Split each text into the model's tokens", default_classifier,
              [&](CLI::App& command) {
                add_texts(command, input);
                add_pair_column(command, input);
                command.add_flag("--offsets", offsets, "Give each token's start and end, in code points");
                command.callback([&] { tokenize(options, input, offsets); });
              });
  add_command("generate", "Continue each prompt", default_generator, [&](CLI::App& command) {
    add_texts(command, input);
    add_sampling(command, sampling);
    command.callback([&] { generate(options, input, sampling); });
  });
  add_command("info", "Describe the build, the CPU and the model", default_classifier,
              [&](CLI::App& command) { command.callback([&] { info(options); }); });

  try {
    parse_verbatim(app, argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand, such as classify,");
    return 0;
  } catch (const CLI::Success& request) {  // --help and --version
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    note(concat(error.what(), "; see --help"));
  } catch (const FlagError& error) {
    note(error.what());
  }
  return misused;
}

}  // namespace
}  // namespace attend::cli

int main(int argc, char** argv) {
  attend::cli::prepare_process();
  try {
    return attend::cli::run(argc, argv);
  } catch (const attend::cli::OutputClosed&) {
    return 0;
  } catch (const std::bad_alloc&) {
    attend::cli::note("out of memory");
  } catch (const std::exception& error) {
    attend::cli::note(error.what());
  }
  return attend::cli::failed;
}
