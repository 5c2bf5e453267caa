#include "commands/prediction_writer.hpp"
#include "data/names.hpp"
#include "hub/model_folder.hpp"
#include "support/confusion.hpp"

namespace attend::cli {

void evaluate(const CommonOptions& options, InputOptions input, const std::vector<std::string>& labels,
              const ClassifyOptions& windows) {
  input.labelled = true;
  if (options.output.path == "-")
    throw FlagError("--output: the scores take stdout, so the predictions need a file");
  BatchJob job(input, {.path = options.output.path});
  const auto classifier = TextClassifier::load(model_folder(options.model), options.load);
  job.reader().before_long_text([&] { classifier.trim_memory(); });
  if (classifier.is_regression()) {
    throw FileError(options.model,
                    " is a regression model: it gives values, not labels, so it has no accuracy. ",
                    "classify prints the values");
  }
  const LabelMatcher matcher(classifier.labels(), labels);
  const PredictionWriter writer(job, classifier, windows.windows, true);
  ConfusionMatrix matrix(classifier.labels());
  std::size_t truncated = 0;
  job.for_each_batch(encoder_batch_bytes(options), "evaluate", [&](const std::vector<Record>& batch) {
    std::vector<std::size_t> truths;
    truths.reserve(batch.size());
    for (const Record& record : batch)
      truths.push_back(matcher.index(record.label, job.reader().place(record)));
    const std::vector<Prediction> predictions = classifier.classify(texts_of(batch), windows);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto predicted = static_cast<std::size_t>(predictions[i].index);
      matrix.add(truths[i], predicted);
      if (predictions[i].truncated) ++truncated;
      if (job.form() != Form::people) output += writer.line(batch[i], predictions[i], predicted == truths[i]);
    }
    return output;
  });
  if (matrix.count() == 0) throw FileError(input_name(input), " holds no texts to evaluate");
  job.finish();
  if (options.output.json) return print(matrix.json().add("truncated", truncated).line());
  print(matrix.table());
  if (truncated > 0) print(concat("\ntexts cut to ", classifier.max_length(), " tokens: ", truncated, '\n'));
}

}  // namespace attend::cli
