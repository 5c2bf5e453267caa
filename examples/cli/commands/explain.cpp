#include "attend/tasks/text_classifier.hpp"
#include "attend/tasks/token_encoder.hpp"
#include "commands/batches.hpp"
#include "explain/page.hpp"
#include "hub/model_folder.hpp"
#include "support/posix.hpp"

namespace attend::cli {
namespace {

std::string only_text(const InputOptions& input) {
  Reader reader(input);
  const std::vector<Record> records = reader.next_batch(max_text_bytes);
  if (records.size() != 1 || !reader.next_batch(1).empty())
    throw FlagError("explain takes one text, and got ",
                    records.empty() ? "none" : "several; put it in quotes, or on one line");
  return records.front().text;
}

}  // namespace

void explain(const CommonOptions& options, const InputOptions& input, const std::string& output) {
  const std::string text = only_text(input);
  const ModelFiles files(model_folder(options.model));
  const LoadOptions load = settled(options.load);
  const StoredEncoder stored(files);
  const TextInput reading(files, stored.config, load.executor);
  const Encoding encoding = reading.tokenizer().encode(
      text, {.max_length = std::min(reading.max_length(), Explanation::most_tokens)});

  Explanation explanation{.model = options.model, .truncated = encoding.truncated};
  for (const TokenId& id : encoding.ids) {
    const std::string shown = reading.tokenizer().decode({&id, 1}, false);
    explanation.tokens.push_back({shown, reading.tokenizer().decode({&id, 1}).empty()});
  }
  if (stored.has_head()) {
    const auto classifier = TextClassifier::load(files, load);
    const Prediction prediction = classifier.classify(text);
    for (std::size_t i = 0; i < prediction.scores.size(); ++i)
      explanation.labels.push_back({classifier.labels()[i], prediction.scores[i]});
    explanation.is_regression = classifier.is_regression();
  }
  explanation.weights = TokenEncoder::load(files, load).attention_weights(encoding.ids);

  const std::string page = attention_page(explanation);
  if (output == "-") return print(page);
  if (!write_all(Descriptor(output, O_WRONLY | O_CREAT | O_TRUNC).get(), page))
    throw FileError("cannot write ", output, ": ", errno_text());
  print(options.json ? JsonObject()
                           .add("output", output)
                           .add("tokens", encoding.ids.size())
                           .add("truncated", encoding.truncated)
                           .line()
                     : concat("wrote ", printable(output), '\n'));
}

}  // namespace attend::cli
