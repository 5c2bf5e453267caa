#include "attend/tasks/text_classifier.hpp"
#include "commands/batches.hpp"
#include "hub/model_folder.hpp"

namespace attend::cli {

void classify(const CommonOptions& options, const InputOptions& input, const WindowFlags& windows) {
  Reader reader(input);
  const auto classifier = TextClassifier::load(model_folder(options.model), options.load);
  reader.before_long_text([&] { classifier.trim_memory(); });
  const auto line = [&](const Record& record, const Prediction& prediction) {
    if (options.json) {
      JsonObject json;
      json.add("label", prediction.label).add("score", prediction.score).add("scores", prediction.scores);
      json.add("logits", prediction.logits).add("truncated", prediction.truncated);
      if (windows.windows) json.add("windows", prediction.windows);
      return json_line(json, record);
    }
    return concat(printable(prediction.label), "  ", fixed(prediction.score, 4), "  ",
                  line_end(record, prediction.truncated, classifier.max_length()));
  };
  for_each_batch(reader, encoder_batch_bytes(options), "classify", [&](const std::vector<Record>& batch) {
    const std::vector<Prediction> predictions =
        classifier.classify(texts_of(batch), {windows.windows, windows.overlap});
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) output += line(batch[i], predictions[i]);
    return output;
  });
}

}  // namespace attend::cli
