#pragma once

#include <string>
#include <utility>

#include "attend/tasks/text_classifier.hpp"
#include "commands/batches.hpp"

namespace attend::cli {

/// A prediction for each record, which is one text or a pair.
inline std::vector<Prediction> predict(const TextClassifier& classifier, const Reader& reader,
                                       const std::vector<Record>& batch, const ClassifyOptions& options) {
  if (options.windows) refuse_pairs(reader, batch, "--windows");
  return for_texts_and_pairs(
      batch, [&](const auto& texts) { return classifier.classify(texts, options); },
      [&](const auto& pairs) { return classifier.classify_pairs(pairs); });
}

/// A classifier's answers in the job's form, for classify and evaluate.
class PredictionWriter {
 public:
  /// With `scored`, each line says whether the prediction is correct.
  PredictionWriter(BatchJob& job, const TextClassifier& classifier, bool windows, bool scored)
      : job_(job), max_length_(classifier.max_length()), windows_(windows), scored_(scored) {
    Cells names{"prediction", "score"};
    for (const std::string& label : classifier.labels()) names.push_back("score_" + label);
    names.emplace_back("truncated");
    if (windows) names.emplace_back("windows");
    if (scored) names.emplace_back("correct");
    job.add_columns(std::move(names));
  }

  std::string line(const Record& record, const Prediction& prediction, bool correct = false) const {
    if (job_.form() == Form::json) {
      JsonObject json;
      json.add("label", prediction.label).add("score", prediction.score).add("scores", prediction.scores);
      json.add("logits", prediction.logits).add("truncated", prediction.truncated);
      if (windows_) json.add("windows", prediction.windows);
      if (scored_) json.add("correct", correct);
      return json_line(json, record);
    }
    if (job_.form() == Form::table) {
      Cells cells{prediction.label, shortest(prediction.score)};
      for (const float score : prediction.scores) cells.push_back(shortest(score));
      cells.push_back(boolean_cell(prediction.truncated));
      if (windows_) cells.push_back(shortest(prediction.windows));
      if (scored_) cells.push_back(boolean_cell(correct));
      return job_.row(record, cells);
    }
    return concat(printable(prediction.label), "  ", fixed(prediction.score, 4), "  ",
                  line_end(record, prediction.truncated, max_length_));
  }

 private:
  const BatchJob& job_;
  Index max_length_;
  bool windows_;
  bool scored_;
};

}  // namespace attend::cli
