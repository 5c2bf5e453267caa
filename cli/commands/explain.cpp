#include "attend/models/sentence_settings.hpp"
#include "attend/tasks/text_classifier.hpp"
#include "attend/tasks/token_encoder.hpp"
#include "commands/batches.hpp"
#include "explain/page.hpp"
#include "results/destination.hpp"
#include "results/file_names.hpp"

namespace attend::cli {
namespace {

std::string only_text(const InputOptions& input) {
  Reader reader(input);
  const std::vector<Record> records = reader.next_batch(max_text_bytes);
  if (records.size() != 1 || !reader.next_batch(1).empty())
    throw FlagError("explain takes one text, and got ",
                    records.empty() ? "none" : "several; put it in quotes, or on one line");
  refuse_pairs(reader, records, "explain");
  return records.front().text;
}

/// A byte-level token may hold part of a character. Those bytes are spelled as \xE2.
std::string token_label(std::string_view bytes) {
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string label;
  for (std::size_t at = 0; at < bytes.size();) {
    const auto [code, size] = text::character_at(bytes, at);
    const std::string_view character = bytes.substr(at, size);
    at += size;
    if (code != 0xFFFD || character == "\xEF\xBF\xBD") {
      label += character;
    } else {
      for (const unsigned char byte : character) label += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
    }
  }
  return label;
}

}  // namespace

void explain(const CommonOptions& options, const InputOptions& input, const EmbedOptions& prompt) {
  const std::string& output = options.output.path;
  refuse_binary_name(output, "end the name in .html");
  Destination destination(output, input);
  std::string text = only_text(input);
  const ModelFiles files(model_folder(options.model_name(), Task::encode));
  const StoredEncoder stored(files);
  SentenceSettings settings;
  if (!stored.has_head())
    settings = SentenceSettings(ModelFiles(model_folder(options.model_name(), Task::embed)), embedding_task);
  text.insert(0, settings.prompt_for(prompt));
  const TextInput reading(files, stored.config, settings.max_length, settings.lowercase);
  const Encoding encoding = reading.tokenizer().encode(
      text, {.max_length = std::min(reading.max_length(), Explanation::most_tokens)});

  Explanation explanation{.model = options.model, .truncated = encoding.truncated};
  // Only the tokens that go around every text are special here: [UNK] stands for a word.
  const std::vector<TokenId> around = reading.tokenizer().encode("").ids;
  for (const TokenId& id : encoding.ids) {
    explanation.tokens.push_back({token_label(reading.tokenizer().decode({&id, 1}, false)),
                                  std::find(around.begin(), around.end(), id) != around.end()});
  }
  if (stored.has_head()) {
    const auto classifier = TextClassifier::load(files, options.load);
    const Prediction prediction = classifier.classify(text);
    for (std::size_t i = 0; i < prediction.scores.size(); ++i)
      explanation.labels.push_back({classifier.labels()[i], prediction.scores[i]});
    explanation.is_regression = classifier.is_regression();
  }
  explanation.weights = TokenEncoder::load(files, options.load).attention_weights(encoding.ids);

  destination.write(attention_page(explanation));
  destination.finish();
  if (destination.is_stdout()) return;
  print(options.output.json ? JsonObject()
                                  .add("output", output)
                                  .add("tokens", encoding.ids.size())
                                  .add("truncated", encoding.truncated)
                                  .line()
                            : concat("wrote ", printable(output), '\n'));
}

}  // namespace attend::cli
