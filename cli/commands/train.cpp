#include "commands/train.hpp"

#include <chrono>
#include <filesystem>
#include <new>
#include <optional>

#include "attend/tasks/classifier_trainer.hpp"
#include "results/file_names.hpp"
#include "support/confusion.hpp"
#include "support/progress.hpp"
#include "training/interruption.hpp"
#include "training/loss_curve.hpp"
#include "training/report.hpp"
#include "training/run_folder.hpp"
#include "training/training_data.hpp"

namespace attend::cli {
namespace {

constexpr std::size_t longest_list = 2000;  // characters of labels in a message

TrainOptions trainer_options(const CommonOptions& common, const TrainFlags& flags) {
  TrainOptions options = flags.recipe;
  options.load = common.load;
  options.optimizer = flags.optimizer;
  options.optimizer.weight_decay = flags.weight_decay.value_or(flags.optimizer.weight_decay);
  options.optimizer.clip = flags.recipe.optimizer.clip;
  return options;
}

/// The names that the model's config gives the labels of its head, if that classifies whole texts.
std::vector<std::string> labels_of(const ModelFiles& model) {
  const StoredEncoder stored(model);
  if (!stored.has_head()) return {};
  return Labels(stored.json, std::ssize(stored.json.get("id2label", Json::object())), false).names();
}

std::string head_text(const ClassifierTrainer& trainer) {
  if (trainer.kept_labels().empty())
    return "the head is new, since the model has none of this kind for these labels";
  return "the model's head is kept: " + excerpt(matching_text(trainer.kept_labels()), longest_list);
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
  const std::string& output = options.output.path;
  if (std::error_code absent; !std::filesystem::is_directory(output, absent))
    refuse_binary_name(output, "train writes a folder, so choose a name without that ending");
  const RunFolder folder(output, flags.resume, flags.overwrite);

  const ModelFiles base(model_folder(options.model_name(), Task::encode));
  LabelOptions labels{.names = flags.labels};
  if (folder.resuming()) {
    labels.of_checkpoint = ClassifierTrainer::checkpoint_labels(folder.checkpoint());
    input.paired = false;  // the run goes on with the texts that it began with
  } else {
    labels.of_model = labels_of(base);
  }
  const TrainingData data(input, labels);
  std::optional<MatchedSet> evaluation;
  if (!flags.eval.empty()) {
    input.path = flags.eval;
    evaluation = data.read_evaluation(input);
  }
  const MatchedSet& set = data.training();
  ClassifierTrainer trainer(base, set, trainer_options(options, flags));
  if (folder.resuming()) trainer.resume(folder.checkpoint());

  const Interruption interruption;
  note(concat("training on ", set.texts.size(), " texts with the labels ",
              excerpt(matching_text(set.matching), longest_list)));
  note(folder.resuming() ? concat("resuming after step ", trainer.losses().size()) : head_text(trainer));
  if (flags.resume && !folder.resuming())
    note(concat("there is no ", folder.checkpoint().string(), "; starting from step 1"));

  JsonObject opening = JsonObject().add("matching", matching_json(set.matching));
  if (!folder.resuming()) opening.add("kept_labels", matching_json(trainer.kept_labels()));
  TrainingReport report(options.output.json, opening);
  const auto evaluate = [&](Index epoch) {
    report.attempt([&] {
      if (!evaluation) return;
      if (const auto matrix = score(trainer, *evaluation, interruption))
        report.evaluation(epoch, *matrix, evaluation->matching);
    });
  };
  using Clock = std::chrono::steady_clock;
  Clock::time_point saved = Clock::now();
  const auto after_step = [&](const TrainStep& step) {
    report.step(step);
    if (step.step == step.total_steps) return true;  // the model is saved next, before it is scored
    if (step.ends_epoch) evaluate(step.epoch);
    if (interruption.requested()) {
      note(concat("stopped after step ", step.step, folder.rescue(trainer)));
      interruption.proceed();
    }
    if (Clock::now() - saved >= std::chrono::seconds(flags.checkpoint_seconds)) {
      report.attempt([&] { folder.save_checkpoint(trainer); });
      saved = Clock::now();
    }
    return true;
  };
  // A run that diverged would do so again. One that lacked memory can go on with a smaller --tokens-per-pass.
  try {
    trainer.run(after_step);
  } catch (const std::bad_alloc&) {
    throw Error("out of memory", folder.rescue(trainer));
  } catch (const DeviceError& error) {
    throw Error(error.what(), folder.rescue(trainer));
  }

  folder.save_model(trainer);
  report.attempt([&] {
    folder.finish(loss_curve(trainer.losses()));
    note(concat("saved the model and loss.svg in ", output));
  });
  const Index steps_per_epoch = ceil_div(std::ssize(set.texts), flags.recipe.batch_size);
  evaluate(ceil_div(trainer.total_steps(), steps_per_epoch));
  interruption.proceed();
  report.rethrow_fault(output);
}

}  // namespace attend::cli
