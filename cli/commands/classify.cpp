#include "commands/prediction_writer.hpp"
#include "hub/model_folder.hpp"

namespace attend::cli {

void classify(const CommonOptions& options, const InputOptions& input, const ClassifyOptions& windows) {
  BatchJob job(input, options.output);
  const auto classifier = TextClassifier::load(model_folder(options.model), options.load);
  job.reader().before_long_text([&] { classifier.trim_memory(); });
  const PredictionWriter writer(job, classifier, windows.windows, false);
  job.for_each_batch(encoder_batch_bytes(options), "classify", [&](const std::vector<Record>& batch) {
    const std::vector<Prediction> predictions = classifier.classify(texts_of(batch), windows);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) output += writer.line(batch[i], predictions[i]);
    return output;
  });
  job.finish();
}

}  // namespace attend::cli
