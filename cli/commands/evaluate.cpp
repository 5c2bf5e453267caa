#include <filesystem>

#include "attend/models/label_matcher.hpp"
#include "commands/prediction_writer.hpp"
#include "support/confusion.hpp"

namespace attend::cli {
namespace {

constexpr const char* list_the_labels =
    "; list the file's labels in the model's order with --labels, with any name for one that it lacks";

/// The names that the input has for the model's labels: those of --labels, or else the model's own.
std::vector<std::string> names_in_input(const std::vector<std::string>& listed,
                                        const std::vector<std::string>& own) {
  if (listed.empty()) return own;
  const std::string shown = excerpt(comma_separated(own), 200);
  if (listed.size() != own.size())
    throw FlagError("--labels has ", listed.size(), " names, but the model has ", own.size(),
                    " labels: ", shown);
  const LabelMatcher matcher(own, Positions::never);
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const LabelName label(listed[i]);
    // A number is only a code, which the input may use otherwise than the model does.
    if (label.number || matcher.find(label).value_or(i) == i) continue;
    throw FlagError("--labels would score \"", excerpt(listed[i]), "\" as ", excerpt(own[i]),
                    ", which contradicts the model's names; list them in its order: ", shown);
  }
  return listed;
}

void refuse_ambiguous_numbers(const LabelMatcher& matcher, const InputOptions& input) {
  try {
    matcher.check_complete();
  } catch (const ArgumentError& error) {
    throw FileError(input_name(input), ": ", error.what(), list_the_labels);
  }
}

/// Reads the labels of a file ahead, so that ambiguous numbers are refused before the model has done its
/// work.
void check_numbers_ahead(LabelMatcher matcher, const InputOptions& input) {
  const auto status = std::filesystem::status(input.path);
  const bool is_stream = input.path == "-" || input.path.starts_with("/dev/");
  if (matcher.is_complete() || is_stream || !(is_regular_file(status) || is_directory(status))) return;
  try {
    Reader reader(input);
    for (std::vector<Record> batch;
         !matcher.is_complete() && !(batch = reader.next_batch(1 << 16)).empty();) {
      for (const Record& record : batch) matcher.add(record.label);
    }
  } catch (const Error&) {
    return;  // the run itself reports it, after the rows before it
  }
  refuse_ambiguous_numbers(matcher, input);
}

}  // namespace

void evaluate(const CommonOptions& options, InputOptions input, const std::vector<std::string>& labels,
              const ClassifyOptions& windows) {
  input.labelled = true;
  if (options.output.path == "-")
    throw FlagError("--output: the scores take stdout, so the predictions need a file");
  BatchJob job(input, {.path = options.output.path});
  const auto classifier =
      TextClassifier::load(model_folder(options.model_name(), Task::classify), options.load);
  if (classifier.is_regression()) {
    throw FileError(options.model,
                    " is a regression model: it gives values, not labels, so it has no accuracy. ",
                    "classify prints the values");
  }
  LabelMatcher matcher(names_in_input(labels, classifier.labels()), Positions::if_all_present);
  const auto truth_of = [&](const Record& record) {
    try {
      return matcher.add(record.label);
    } catch (const ArgumentError& error) {
      const bool missing = LabelName(record.label).spelling.empty();
      throw FileError(job.reader().place(record), ": ",
                      missing ? "the label is empty; fill it in or remove the row"
                              : concat(error.what(), list_the_labels));
    }
  };
  const PredictionWriter writer(job, classifier, windows.windows, true);
  ConfusionMatrix matrix(classifier.labels());
  std::size_t truncated = 0;
  const auto score = [&](const std::vector<Record>& batch) {
    std::vector<std::size_t> truths;
    truths.reserve(batch.size());
    for (const Record& record : batch) truths.push_back(truth_of(record));
    if (matrix.count() == 0) check_numbers_ahead(matcher, input);
    const std::vector<Prediction> predictions = predict(classifier, job.reader(), batch, windows);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto predicted = static_cast<std::size_t>(predictions[i].index);
      matrix.add(truths[i], predicted);
      if (predictions[i].truncated) ++truncated;
      if (job.form() != Form::people) output += writer.line(batch[i], predictions[i], predicted == truths[i]);
    }
    return output;
  };
  const auto check = [&] {
    if (matrix.count() == 0) throw FileError(input_name(input), " holds no texts to evaluate");
    refuse_ambiguous_numbers(matcher, input);
  };
  job.run(encoder_batch_bytes(options), "evaluate", score, {.check = check});

  std::vector<LabelMatch> matching = matcher.matches();
  for (LabelMatch& match : matching) match.name = classifier.labels()[matcher.add(match.label)];
  if (options.output.json) return print(matrix.json(matching).add("truncated", truncated).line());
  print(matrix.table(matching));
  if (truncated > 0) print(concat("\ntexts cut to ", classifier.max_length(), " tokens: ", truncated, '\n'));
}

}  // namespace attend::cli
