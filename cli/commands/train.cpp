#include "commands/train.hpp"

#include <chrono>
#include <filesystem>
#include <optional>

#include "attend/tasks/classifier_trainer.hpp"
#include "hub/model_folder.hpp"
#include "support/confusion.hpp"
#include "support/progress.hpp"
#include "training/interruption.hpp"
#include "training/loss_curve.hpp"
#include "training/output_lock.hpp"
#include "training/report.hpp"
#include "training/training_data.hpp"

namespace attend::cli {
namespace {

namespace fs = std::filesystem;

TrainOptions trainer_options(const CommonOptions& common, const TrainFlags& flags) {
  TrainOptions options = flags.recipe;
  options.load = common.load;
  options.optimizer = flags.optimizer;
  options.optimizer.weight_decay = flags.weight_decay.value_or(flags.optimizer.weight_decay);
  options.optimizer.clip = flags.recipe.optimizer.clip;
  return options;
}

std::vector<std::string> labels_of(const ModelFiles& model) {
  const Config config(model.open("config.json"));
  return Labels(config, std::ssize(config.get("id2label", Json::object())), false).names();
}

/// Gives nothing if it is interrupted.
std::optional<ConfusionMatrix> score(const ClassifierTrainer& trainer, const TrainingSet& data,
                                     const Interruption& interruption) {
  constexpr std::size_t texts_per_call = 128;
  ConfusionMatrix matrix(data.label_names);
  Progress progress("evaluate", "texts");
  for (std::span rest(data.texts); !rest.empty();) {
    if (interruption.requested()) return std::nullopt;
    for (const Prediction& prediction : trainer.classify(rest.first(std::min(texts_per_call, rest.size()))))
      matrix.add(data.labels[matrix.count()], prediction.index);
    rest = std::span(data.texts).subspan(matrix.count());
    const auto done = static_cast<double>(matrix.count());
    progress.update(done, done / static_cast<double>(data.texts.size()));
  }
  return matrix;
}

}  // namespace

void train(const CommonOptions& options, InputOptions input, const TrainFlags& flags) {
  const fs::path output = options.output.path, checkpoint = output / "training.checkpoint";
  const OutputLock lock(output);
  const bool resuming = fs::exists(checkpoint);
  if (resuming && !flags.resume) {
    throw FileError(checkpoint.string(),
                    " holds an unfinished run; continue it with --resume, or delete it to start again");
  }
  // There from when a run begins to save its model until its checkpoint is gone. A model that is found with
  // both is that run's own, and needs no --overwrite.
  const fs::path saving = output / "training.saving";
  const bool overwrite = flags.overwrite || (resuming && fs::exists(saving));
  ClassifierTrainer::check_output(output, overwrite);
  if (!resuming) fs::remove(saving);

  const ModelFiles base(model_folder(options.model));
  const TrainingData data(input, {.names = flags.labels, .of_model = labels_of(base)});
  std::optional<TrainingSet> evaluation;
  if (!flags.eval.empty()) {
    input.path = flags.eval;
    evaluation = data.read_evaluation(input);
  }
  const TrainingSet& set = data.training();
  ClassifierTrainer trainer(base, set, trainer_options(options, flags));
  if (resuming) trainer.resume(checkpoint);

  const Interruption interruption;
  note(concat("training on ", set.texts.size(), " texts with the labels ",
              excerpt(comma_separated(set.label_names), 200)));
  if (resuming) note(concat("resuming after step ", trainer.losses().size()));
  if (flags.resume && !resuming) note(concat("there is no ", checkpoint.string(), "; starting from step 1"));

  TrainingReport report(options.output.json);
  using Clock = std::chrono::steady_clock;
  Clock::time_point saved = Clock::now();
  trainer.run([&](const TrainStep& step) {
    report.step(step);
    if (evaluation && step.ends_epoch) {
      if (const auto matrix = score(trainer, *evaluation, interruption))
        report.evaluation(step.epoch, *matrix);
    }
    if (step.step == step.total_steps) return true;  // the model itself is saved next
    const bool stopping = interruption.requested();
    if (stopping || Clock::now() - saved >= std::chrono::seconds(flags.checkpoint_seconds)) {
      fs::create_directories(output);
      trainer.save_checkpoint(checkpoint);
      saved = Clock::now();
    }
    if (stopping) {
      note(concat("stopped after step ", step.step, "; run the same command with --resume to continue"));
      interruption.proceed();
    }
    return true;
  });

  ClassifierTrainer::check_output(output, overwrite);  // another's model may have come since
  if (fs::exists(checkpoint)) write_file(saving, {});
  trainer.save(output, overwrite);
  write_file(output / "loss.svg", {loss_curve(trainer.losses())});
  fs::remove(checkpoint);
  fs::remove(saving);
  fs::remove(checkpoint.string() + ".partial");  // of a run that was killed while writing one
  note(concat("saved the model and loss.svg in ", options.output.path));
  interruption.proceed();
}

}  // namespace attend::cli
