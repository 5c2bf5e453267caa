// The flags of the model, the input and the output, which several subcommands take.
#pragma once

#include <algorithm>
#include <iomanip>
#include <limits>
#include <sstream>

#include "attend/runtime/thread_pool.hpp"
#include "commands/commands.hpp"
#include "flags/parsing.hpp"

namespace attend::cli {

inline void add_common(CLI::App& command, CommonOptions& options, const std::string& model) {
  command.preparse_callback([&options, model](std::size_t) { options.model = model; });
  command.add_option("-m,--model", options.model, "A folder or a Hugging Face id")->default_str(model);
  command.add_option("--revision", options.revision, "A branch, tag or commit of the Hugging Face id")
      ->default_str("main");
  std::vector precisions(precision_names.begin(), precision_names.end());
  if (command.get_name() == "train") {
    std::erase_if(precisions, [](const auto& named) {
      return named.second == Precision::fp16 || named.second == Precision::int8;
    });
  }
  add_choice(command, "--precision", options.load.precision, "The precision of the products", precisions);
  add_choice(command, "--device", options.load.device,
             "Where the model runs; auto takes a GPU if there is one",
             std::vector(device_names.begin(), device_names.end()));
  command
      .add_option("--threads", options.load.threads, "The most threads to use; by default, all usable CPUs")
      ->check(CLI::Range(0, ThreadPool::most_threads));
  command.add_flag("--json", options.output.json, "Print one JSON object a line");
}

inline void add_input(CLI::App& command, InputOptions& input) {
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
  const auto set_delimiter = [&input](const std::string& name) {
    const bool tab = name == "tab" || name == "\\t";
    if (!tab && (name.size() != 1 || name.find_first_of("\"\n\r") == 0))
      throw CLI::ValidationError("--delimiter", concat("got ", name, ", expected one character or tab"));
    input.delimiter = tab ? '\t' : name[0];
  };
  command.add_option_function<std::string>("--delimiter", set_delimiter,
                                           "One character, or tab; by default, a table's header shows it");
  command.add_flag_callback(
      "--no-quotes", [&input] { input.quotes = false; }, "Take a table's quotes as text");
  input.paired = true;
  command.add_flag_callback(
      "--no-pairs", [&input] { input.paired = false; }, "Leave out the column text_pair");
}

inline void add_pair_column(CLI::App& command, InputOptions& input) {
  command
      .add_option("--pair-column", input.pair_column,
                  "The column or key of a second text; by default, text_pair")
      ->excludes("--no-pairs");
}

/// Names with commas between them. One that holds a comma itself goes in double quotes.
inline void add_labels(CLI::App& command, std::vector<std::string>& labels, const char* help) {
  const auto split = [&labels](const std::vector<std::string>& lists) {
    for (const std::string& list : lists) {
      std::istringstream items(list);
      for (std::string quoted, rest; items.peek() != EOF; quoted.clear(), rest.clear()) {
        if (items.peek() == '"') items >> std::quoted(quoted);
        std::getline(items, rest, ',');
        const std::string name = quoted + rest;
        if (std::ranges::count(labels, name) > 0)
          throw CLI::ValidationError("--labels", concat("the label \"", name, "\" is listed twice"));
        if (!name.empty()) labels.push_back(name);
      }
    }
  };
  command.add_option_function<std::vector<std::string>>("--labels", split, help);
}

/// Texts come as arguments, or from --input.
inline void add_texts(CLI::App& command, InputOptions& input) {
  add_input(command, input);
  command
      .add_option("texts", input.texts, "Texts, in place of --input; -- goes before one that starts with -")
      ->excludes("--input");
}

inline void add_labelled_input(CLI::App& command, InputOptions& input) {
  add_input(command, input);
  command.add_option("--label-column", input.label_column, "The column or key of the label")
      ->default_str("label");
}

/// Results that have a row for each text.
inline void add_table_output(CLI::App& command, OutputOptions& output,
                             const std::string& endings = ".csv, .tsv or .jsonl") {
  command.add_flag("--csv", output.csv, "Print a table: the input's columns, then the results")
      ->excludes("--json");
  command.add_option("-o,--output", output.path, "Write the results to this " + endings + " file");
}

inline void add_windows(CLI::App& command, ClassifyOptions& flags) {
  command.add_flag("--windows", flags.windows, "Read all of a long text, in overlapping windows");
  command.add_option("--overlap", flags.overlap, "The tokens that windows share; by default, a quarter")
      ->check(number_within(0, std::numeric_limits<int>::max(), "0 or more"))
      ->needs("--windows");
}

inline void add_recheck(CLI::App& command, LoadOptions& load) {
  command.add_flag_callback(
      "--no-recheck", [&load] { load.recheck = false; }, "In int8, do not run close calls again in int16");
}

inline void add_prompt(CLI::App& command, EmbedOptions& flags) {
  command.add_option("--prompt", flags.prompt, "Goes in front of each text, such as \"query: \"");
  command.add_option("--prompt-name", flags.prompt_name, "One of the model's own prompts")
      ->excludes("--prompt");
}

}  // namespace attend::cli
