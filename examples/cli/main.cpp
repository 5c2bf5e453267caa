// The attend command: its flags, and how it ends.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <exception>
#include <limits>
#include <new>
#include <span>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/thread_pool.hpp"
#include "commands/commands.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

constexpr const char* default_classifier = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
constexpr const char* default_generator = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr int failed = 1;
constexpr int misused = 2;

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      CommonOptions& options, const std::string& model = default_classifier) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.preparse_callback([&options, model](std::size_t) { options.model = model; });
  command.add_option("-m,--model", options.model, "A folder or a Hugging Face id")->default_str(model);

  std::vector<std::string> precisions;
  precisions.reserve(precision_names.size());
  for (const auto& [text, precision] : precision_names) precisions.emplace_back(text);
  const auto set_precision = [&options](const std::string& chosen) {
    for (const auto& [text, precision] : precision_names) {
      if (text == chosen) options.load.precision = precision;
    }
  };
  command.add_option_function<std::string>("--precision", set_precision, "The precision of the weights")
      ->check(CLI::IsMember(precisions))
      ->default_str("fp32");

  const auto set_device = [](const std::string& device) {
    if (device == "cuda") throw CLI::ValidationError("--device", "this build has no CUDA; use cpu or auto");
  };
  command.add_option_function<std::string>("--device", set_device, "Where the model runs")
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}))
      ->default_str("auto");
  command.add_option("--threads", options.load.threads, "Threads to use; by default, all usable CPUs")
      ->check(CLI::Range(0, ThreadPool::most_threads));
  command.add_flag("--json", options.json, "Print one JSON object a line");
  return command;
}

void add_input(CLI::App& command, InputOptions& input) {
  command.add_option("-i,--input", input.path, "A file, a folder with a folder per label, or - for stdin")
      ->capture_default_str();
  command.add_option("--format", input.format, "The input's format; by default, its extension says")
      ->check(CLI::IsMember(std::vector<std::string>(format_names.begin(), format_names.end())));
  command.add_option("--encoding", input.encoding, "The input's encoding")->capture_default_str();
  command.add_option("--text-column", input.text_column, "The column or key of the text")
      ->default_str("text");
  command.add_option("--header", input.header, "The columns of a table with no header, such as text,label")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--no-quotes", [&input] { input.quotes = false; }, "Take a table's quotes as text");
}

/// Texts come as arguments, or from --input.
void add_texts(CLI::App& command, InputOptions& input) {
  add_input(command, input);
  command
      .add_option("texts", input.texts, "Texts, in place of --input; -- goes before one that starts with -")
      ->excludes("--input");
}

void add_sampling(CLI::App& command, GenerateOptions& flags) {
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

/// CLI11 reads "[a, b]" as a list, gives "{}" and "++" meanings too, and heeds -- only before the first text.
/// Such arguments are shielded by a leading space until they have been parsed.
void parse_verbatim(CLI::App& app, int argc, char** argv) {
  std::vector<std::string> reversed;
  bool flags_ended = false;
  for (const std::string argument : std::span(argv, argc).subspan(1)) {
    if (argument == "--" && !std::exchange(flags_ended, true)) continue;
    reversed.push_back(flags_ended || argument.find_first_of(" [{+%") == 0 ? ' ' + argument : argument);
  }
  std::reverse(reversed.begin(), reversed.end());
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      option->transform(
          [](const std::string& value) { return value.substr(value.starts_with(' ') ? 1 : 0); });
    }
  }
  app.parse(reversed);
}

int run(int argc, char** argv) {
  CommonOptions options;
  InputOptions input;
  std::vector<std::string> labels;

  CLI::App app("Runs transformer models from Hugging Face checkpoints.", "attend");
  app.set_version_flag("--version", "attend " ATTEND_COMMAND_VERSION);
  app.require_subcommand(0, 1);

  CLI::App& classifying = add_command(app, "classify", "Label each text", options);
  add_texts(classifying, input);
  classifying.callback([&] { classify(options, input); });

  CLI::App& evaluating = add_command(app, "evaluate", "Score a classifier on labelled texts", options);
  add_input(evaluating, input);
  evaluating.add_option("--label-column", input.label_column, "The column or key of the label")
      ->default_str("label");
  evaluating
      .add_option("--labels", labels, "The input's names for the model's labels, in order, such as bad,good")
      ->delimiter(',');
  evaluating.callback([&] { evaluate(options, input, labels); });

  CLI::App& tokenizing = add_command(app, "tokenize", "Split each text into the model's tokens", options);
  add_texts(tokenizing, input);
  tokenizing.callback([&] { tokenize(options, input); });

  GenerateOptions sampling;
  CLI::App& generating = add_command(app, "generate", "Continue each prompt", options, default_generator);
  add_texts(generating, input);
  add_sampling(generating, sampling);
  generating.callback([&] { generate(options, input, sampling); });

  add_command(app, "info", "Describe the build, the CPU and the model", options).callback([&] {
    info(options);
  });

  try {
    parse_verbatim(app, argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand, such as classify,");
    return 0;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);  // --help and --version
    note(concat(error.what(), "; see --help"));
    return misused;
  }
}

}  // namespace
}  // namespace attend::cli

int main(int argc, char** argv) {
  // These faults are then reported by write(), and handled like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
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
