#include "attend/tasks/text_generator.hpp"
#include "commands/batches.hpp"
#include "hub/model_folder.hpp"

namespace attend::cli {
namespace {

std::string_view stop_name(StopReason stop) {
  if (stop == StopReason::end_of_text) return "end_of_text";
  return stop == StopReason::context_limit ? "context_limit" : "max_tokens";
}

bool print_piece(std::string_view piece) {
  print(printable(piece, "\n\t"));
  return true;
}

}  // namespace

void generate(const CommonOptions& options, const InputOptions& input, const GenerateOptions& sampling) {
  BatchJob job(input, options.output);
  Reader& reader = job.reader();
  const auto generator = TextGenerator::load(model_folder(options.model), options.load);
  const auto answer = [&](const Record& prompt) {
    if (options.output.json) {
      const Generation result = generator.generate(prompt.text, sampling);
      return print(json_line(
          JsonObject().add("text", result.text).add("ids", result.ids).add("stop", stop_name(result.stop)),
          prompt));
    }
    const StopReason stop = generator.generate(prompt.text, sampling, print_piece).stop;
    print("\n");
    if (stop == StopReason::context_limit) {
      note(concat("stopped at the model's limit of ", generator.max_length(), " tokens"));
    }
  };
  for (std::vector<Record> prompts; !(prompts = reader.next_batch(1)).empty();) {
    try {
      answer(prompts.front());
    } catch (const ArgumentError& error) {
      throw ArgumentError(reader.place(prompts.front()), ": ", error.what());
    }
  }
}

}  // namespace attend::cli
