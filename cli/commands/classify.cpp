#include "commands/prediction_writer.hpp"

namespace attend::cli {

void classify(const CommonOptions& options, const InputOptions& input, const ClassifyOptions& windows) {
  BatchJob job(input, options.output);
  const auto classifier =
      TextClassifier::load(model_folder(options.model_name(), Task::classify), options.load);
  const PredictionWriter writer(job, classifier, windows.windows, false);
  job.run(encoder_batch_bytes(options), "classify", [&](const std::vector<Record>& batch) {
    const std::vector<Prediction> predictions = predict(classifier, job.reader(), batch, windows);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) output += writer.line(batch[i], predictions[i]);
    return output;
  });
}

}  // namespace attend::cli
