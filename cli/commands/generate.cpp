#include <array>
#include <utility>

#include "attend/tasks/text_generator.hpp"
#include "commands/batches.hpp"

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

/// What to write in place of a prompt that the model took for a finished text.
std::string prompt_advice(const ModelFiles& files) {
  // A mark by which each of the usual chat templates is known, and a user's turn in that template.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> turns{{
      {"<|im_start|>", R"(<|im_start|>user\nQUESTION<|im_end|>\n<|im_start|>assistant\n)"},
      {"<|start_header_id|>", R"(<|start_header_id|>user<|end_header_id|>\n\nQUESTION<|eot_id|>)"
                              R"(<|start_header_id|>assistant<|end_header_id|>\n\n)"},
      {"[INST]", "[INST] QUESTION [/INST]"},
      {"<|user|>", R"(<|user|>\nQUESTION</s>\n<|assistant|>\n)"},
  }};
  std::string chat;
  if (files.has("chat_template.jinja")) {
    chat = files.open("chat_template.jinja").bytes();
  } else if (files.has("tokenizer_config.json")) {
    const Config settings(files.open("tokenizer_config.json"));
    if (settings.has("chat_template")) chat = settings.at("chat_template").dump();
  }
  std::string advice = "Give it a text to continue, such as \"The capital of France is\"";
  for (const auto& [mark, turn] : turns) {
    if (chat.contains(mark))
      return concat(advice, ", or a question in its chat form, which in bash is $'", turn, '\'');
  }
  return chat.empty() ? advice : advice + ", or a question in the form of its chat_template";
}

}  // namespace

void generate(const CommonOptions& options, const InputOptions& input, const GenerateOptions& sampling) {
  BatchJob job(input, options.output);
  Reader& reader = job.reader();
  const ModelFiles files(model_folder(options.model_name(), Task::generate));
  const auto generator = TextGenerator::load(files, options.load);
  const auto answer = [&](const Record& prompt) {
    const bool json = options.output.json;
    const Generation result = generator.generate(prompt.text, sampling, json ? nullptr : print_piece);
    JsonObject object;
    object.add("text", result.text).add("ids", result.ids).add("stop", stop_name(result.stop));
    print(json ? json_line(object, prompt) : "\n");
    if (result.stop == StopReason::context_limit && !json)
      note(concat("stopped at the model's limit of ", generator.max_length(), " tokens"));
    if (result.stop == StopReason::end_of_text && text::unicode::trim_end(result.text).empty())
      note(concat(reader.place(prompt), ": the model ended at once. ", prompt_advice(files)));
  };
  for (std::vector<Record> prompts; !(prompts = reader.next_batch(1)).empty();) {
    refuse_pairs(reader, prompts, "generate");
    try {
      answer(prompts.front());
    } catch (const ArgumentError& error) {
      throw ArgumentError(reader.place(prompts.front()), ": ", error.what());
    }
  }
}

}  // namespace attend::cli
