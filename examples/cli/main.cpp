// The attend command: its flags, and how it ends.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <csignal>
#include <exception>
#include <limits>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/thread_pool.hpp"
#include "commands/commands.hpp"
#include "commands/train.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

constexpr const char* default_classifier = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
constexpr const char* default_encoder = "distilbert/distilbert-base-uncased";
constexpr const char* default_embedder = "sentence-transformers/all-MiniLM-L6-v2";
constexpr const char* default_reranker = "cross-encoder/ms-marco-MiniLM-L6-v2";
constexpr const char* default_generator = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr int failed = 1;
constexpr int misused = 2;

/// A flag that sets `value` by name. The first choice is the one that `value` starts with.
template <class T>
void add_choice(CLI::App& command, const char* flag, T& value, const char* help,
                const std::vector<std::pair<std::string_view, T>>& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.emplace_back(choice.first);
  const auto set = [&value, choices](const std::string& chosen) {
    for (const auto& [name, meaning] : choices) {
      if (name == chosen) value = meaning;
    }
  };
  command.add_option_function<std::string>(flag, set, help)
      ->check(CLI::IsMember(names))
      ->default_str(names[0]);
}

void add_common(CLI::App& command, CommonOptions& options, const std::string& model) {
  command.preparse_callback([&options, model](std::size_t) { options.model = model; });
  command.add_option("-m,--model", options.model, "A folder or a Hugging Face id")->default_str(model);
  add_choice(command, "--precision", options.load.precision, "The precision of the weights",
             {precision_names.begin(), precision_names.end()});

  add_choice(command, "--device", options.load.device,
             "Where the model runs; auto takes a GPU if there is one",
             {device_names.begin(), device_names.end()});
  command.add_option("--threads", options.load.threads, "Threads to use; by default, all usable CPUs")
      ->check(CLI::Range(0, ThreadPool::most_threads));
  command.add_flag("--json", options.json, "Print one JSON object a line");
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

void add_labelled_input(CLI::App& command, InputOptions& input) {
  add_input(command, input);
  command.add_option("--label-column", input.label_column, "The column or key of the label")
      ->default_str("label");
}

/// Unlike CLI::Range, it refuses NaN, and says what it expects in the words of `expected`.
CLI::Validator number_within(double least, double most, const std::string& expected) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
            return fits ? std::string() : concat("got ", text, ", expected ", expected);
          },
          ""};
}

void add_windows(CLI::App& command, WindowFlags& flags) {
  command.add_flag("--windows", flags.windows, "Read all of a long text, in overlapping windows");
  command.add_option("--overlap", flags.overlap, "The tokens that windows share; by default, a quarter")
      ->check(number_within(0, std::numeric_limits<int>::max(), "0 or more"))
      ->needs("--windows");
}

void add_prompt(CLI::App& command, PromptFlags& flags) {
  command.add_option("--prompt", flags.prompt, "Goes in front of each text, such as \"query: \"");
  command.add_option("--prompt-name", flags.name, "One of the model's own prompts")->excludes("--prompt");
}

void add_training(CLI::App& command, TrainFlags& flags) {
  TrainOptions& recipe = flags.recipe;
  constexpr double most = std::numeric_limits<double>::max();
  const CLI::Validator positive = number_within(std::numeric_limits<double>::min(), most, "more than 0");
  const CLI::Validator not_negative = number_within(0, most, "0 or more");
  const auto add = [&](const char* name, auto& value, const char* help, const CLI::Validator& check) {
    command.add_option(name, value, help)->check(check)->capture_default_str();
  };
  command.add_option("-o,--output", flags.output, "The folder to save the model in")->required();
  command.add_option("--eval", flags.eval, "Labelled texts to score after each epoch, read like --input");
  command
      .add_option("--labels", flags.labels, "The labels in order, such as bad,good; by default, the data's")
      ->delimiter(',');
  add("--epochs", recipe.epochs, "Passes over the texts", positive);
  add("--batch-size", recipe.batch_size, "Texts in a step", positive);
  add("--max-steps", recipe.max_steps, "The most steps to take; 0 for no limit", not_negative);
  add("--learning-rate", recipe.learning_rate, "The rate at its peak", positive);
  add_choice(command, "--schedule", recipe.schedule, "A short warm-up and linear decay, or neither",
             {{"linear", Schedule::linear}, {"constant", Schedule::constant}});
  add_choice(command, "--optimizer", flags.optimizer, "AdamW as in PyTorch, or as it was in Transformers",
             {{"torch", AdamWOptions()}, {"transformers", AdamWOptions::transformers()}});
  add("--weight-decay", flags.weight_decay, "By default 0.01, or 0 with --optimizer transformers",
      not_negative);
  add("--clip", recipe.optimizer.clip, "The largest norm of the gradient; 0 for no clipping", not_negative);
  add("--dropout", recipe.dropout, "One rate in place of all the model's own",
      number_within(0, std::nextafter(1.0, 0.0), "0 or more, and less than 1"));
  add("--seed", recipe.seed, "Chooses the order, the dropout and a new head", not_negative);
  add_choice(command, "--head", recipe.head, "The model's usual head, or one linear layer",
             {{"standard", Head::standard}, {"linear", Head::linear}});
  add("--tokens-per-pass", recipe.tokens_per_pass, "Fewer take less memory; 0 suits the device",
      not_negative);
  add("--checkpoint-seconds", flags.checkpoint_seconds, "The time between checkpoints; 0 for one every step",
      not_negative);
  command.add_flag_callback(
      "--no-shuffle", [&recipe] { recipe.shuffle = false; }, "Take the texts in the input's order");
  command.add_flag("--freeze-encoder", recipe.freeze_encoder, "Train only the head");
  command.add_flag("--resume", flags.resume, "Continue from the checkpoint in the output folder, if any");
  command.add_flag("--overwrite", flags.overwrite, "Replace a model that is in the output folder");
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
  std::string query, page;
  WindowFlags windows;
  PromptFlags prompt;
  TrainFlags training;
  GenerateOptions sampling;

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
    add_windows(command, windows);
    command.callback([&] { classify(options, input, windows); });
  });
  add_command("evaluate", "Score a classifier on labelled texts", default_classifier, [&](CLI::App& command) {
    add_labelled_input(command, input);
    command
        .add_option("--labels", labels,
                    "The input's names for the model's labels, in order, such as bad,good")
        ->delimiter(',');
    add_windows(command, windows);
    command.callback([&] { evaluate(options, input, labels, windows); });
  });
  add_command("embed", "Turn each text into a vector", default_embedder, [&](CLI::App& command) {
    add_texts(command, input);
    add_prompt(command, prompt);
    command.callback([&] { embed(options, input, prompt); });
  });
  add_command("rerank", "Order texts by how well they answer a query", default_reranker,
              [&](CLI::App& command) {
                add_texts(command, input);
                command.add_option("-q,--query", query, "What the texts should answer")->required();
                command.callback([&] { rerank(options, input, query); });
              });
  add_command(
      "explain", "Draw the attention over one text as a web page", default_classifier,
      [&](CLI::App& command) {
        add_texts(command, input);
        command.add_option("-o,--output", page, "The HTML file to write, or - for stdout")->required();
        command.callback([&] { explain(options, input, page); });
      });
  add_command("train", "Fine-tune a classifier on labelled texts", default_encoder, [&](CLI::App& command) {
    add_labelled_input(command, input);
    add_training(command, training);
    command.callback([&] { train(options, input, training); });
  });
  add_command("tokenize", "Split each text into the model's tokens", default_classifier,
              [&](CLI::App& command) {
                add_texts(command, input);
                command.callback([&] { tokenize(options, input); });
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
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);  // --help and --version
    note(concat(error.what(), "; see --help"));
  } catch (const FlagError& error) {
    note(error.what());
  }
  return misused;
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
