#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "attend/tasks/text_classifier.hpp"
#include "attend/train/checkpoint.hpp"
#include "attend/train/classifier_weights.hpp"
#include "attend/train/recording.hpp"
#include "attend/train/training_batches.hpp"

namespace attend::inline ATTEND_ISA {

/// Fine-tunes a DistilBERT, BERT or RoBERTa checkpoint to classify texts. The same data and options give the
/// same bits at any thread count. Use it from one thread at a time.
class ClassifierTrainer {
 public:
  /// It keeps no reference to its arguments.
  ClassifierTrainer(const ModelFiles& base, const TrainingSet& data, const TrainOptions& options = {})
      : options_(checked(data, options)),
        weights_(base, data.label_names, options_),
        batches_(data, EncoderTokenizer(base, weights_.config(), 0, false), options_),
        optimizer_(weights_.variables(), options_.optimizer, options_.load.executor) {}

  /// Takes the steps that are left, and calls `on_step` after each, which may call the other methods.
  /// If that returns false the run pauses, until it is called again. Returns whether training is complete.
  bool run(const std::function<bool(const TrainStep&)>& on_step = {}) {
    while (std::ssize(losses_) < total_steps()) {
      const TrainStep step = take_step();
      if (on_step && !on_step(step)) break;
    }
    return std::ssize(losses_) >= total_steps();
  }

  /// One for each step so far, those before a `resume` included.
  const std::vector<double>& losses() const { return losses_; }
  Index total_steps() const { return batches_.steps(); }

  /// Each label with the label of the base model's head that it started from. Empty if the head is new.
  const std::vector<LabelMatch>& kept_labels() const { return weights_.kept_labels(); }

  /// What the model would answer if it were saved now and loaded.
  std::vector<Prediction> classify(std::span<const std::string> texts) const {
    return classifier().classify(texts);
  }

  /// Writes a folder that attend and Transformers open. It may be the base model's.
  void save(const std::filesystem::path& folder, bool overwrite = false) const {
    weights_.with_files([&](const auto& files) { ModelWriter(folder, overwrite).write(files); });
  }

  /// Throws what `save` would about this folder, and changes nothing.
  static void check_output(const std::filesystem::path& folder, bool overwrite) {
    static_cast<void>(ModelWriter(folder, overwrite));
  }

  /// If it throws, an earlier checkpoint in `file` is still there.
  void save_checkpoint(const std::filesystem::path& file) const {
    save_training_checkpoint(file, settings(), weights_.variables(), optimizer_, losses_);
  }

  /// Goes on from a checkpoint of a run with the same model, data and options.
  void resume(const std::filesystem::path& file) {
    snapshot_.reset();
    losses_ = load_training_checkpoint(file, settings(), weights_.variables(), optimizer_, total_steps());
  }

  /// The label names of the run that a checkpoint is from.
  static std::vector<std::string> checkpoint_labels(const std::filesystem::path& file) {
    return Config(training_checkpoint_settings(file), file.string()).list<std::string>("label_names");
  }

 private:
  /// Adds a part of a batch to the gradients, and returns its share of the loss.
  using Pass = std::function<double(const TrainingBatches::Part&)>;

  struct Snapshot {
    std::map<std::string, std::string> files;
    std::optional<TextClassifier> classifier;
  };

  static TrainOptions checked(const TrainingSet& data, TrainOptions options) {
    data.check();
    options.check();
    options.load = settled(options.load);
    if (options.tokens_per_pass > 0) return options;
    // A pass of bert-base in fp32 then takes a quarter of a GPU's memory.
    const Index memory = options.load.device == Device::cuda ? find_gpu().memory : 0;
    options.tokens_per_pass = std::clamp<Index>(memory / 2'400'000, 1024, 32768);
    return options;
  }

  /// On the CPU every precision is one type, so the model is compiled once.
  static Recording<> recorder(const Cpu<>& device, Precision precision) {
    if (precision == Precision::bf16) return {device, cpu::training_steps<bfloat16>()};
    if (precision == Precision::int16) return {device, cpu::training_steps<std::int16_t>()};
    return Recording<>(device);
  }
  template <class B>
  static auto recorder(const B& device, Precision) {
    return Recording<typename B::Element, B>(device);
  }

  static Pass make_pass(const ClassifierWeights& weights, const LoadOptions& options) {
    const EncoderParameters encoder(weights.variables(), weights.config());
    const HeadParameters head(weights.variables(), weights.config(), encoder.prefix);
    return with_backend<Use::training>(options, [&]<class B>(const B& device) -> Pass {
      using Recorder = Recording<typename B::Element, B>;
      const Recorder backend = recorder(device, options.precision);
      const auto model =
          std::make_shared<const SequenceClassifier<Recorder>>(weights.config(), encoder, head, backend);
      return [model, backend](const TrainingBatches::Part& part) {
        backend.start(part.pass);
        return backend.backward_from_labels(model->forward(part.tokens), part.labels, part.batch_size);
      };
    });
  }

  const TextClassifier& classifier() const {
    if (snapshot_) return *snapshot_->classifier;
    pass_ = nullptr;
    os::return_free_memory();
    auto snapshot = std::make_unique<Snapshot>();
    weights_.with_files([&](const auto& files) {
      for (const auto& [name, pieces] : files) snapshot->files[name] = joined(pieces);
    });
    snapshot->classifier = TextClassifier::load(
        ModelFiles::from_memory({snapshot->files.begin(), snapshot->files.end()}), options_.load);
    snapshot_ = std::move(snapshot);
    return *snapshot_->classifier;
  }

  double add_gradients(Index step) {
    snapshot_.reset();
    if (!pass_) {
      os::return_free_memory();
      pass_ = make_pass(weights_, options_.load);
    }
    double loss = 0;
    for (const TrainingBatches::Part& part : batches_.parts(step)) loss += pass_(part);
    if (!options_.sum_across_ranks) return loss;
    auto total = static_cast<float>(loss);
    options_.sum_across_ranks({&total, 1});
    for (const Moments& state : optimizer_.states()) options_.sum_across_ranks(gradient_of(state));
    return total;
  }

  TrainStep take_step() {
    const auto start = std::chrono::steady_clock::now();
    TrainStep step = batches_.describe(std::ssize(losses_) + 1);
    step.learning_rate =
        options_.learning_rate * schedule_factor(options_.schedule, step.step, total_steps());
    try {
      step.loss = add_gradients(step.step);
      if (!std::isfinite(step.loss))
        throw Error("training: the loss is not finite at step ", step.step, "; try a lower learning rate");
      step.gradient_norm = optimizer_.step(step.learning_rate);
    } catch (...) {
      // Leaves the trainer as it was before the step, with no activations of a pass that did not end.
      pass_ = nullptr;
      for (const Moments& state : optimizer_.states())
        std::fill_n(gradient_of(state).data(), state.mean.size(), 0);
      throw;
    }
    losses_.push_back(step.loss);
    step.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return step;
  }

  static std::span<float> gradient_of(const Moments& state) {
    return {state.variable->gradient().data(), static_cast<std::size_t>(state.mean.size())};
  }

  /// All that decides the result, rounding apart. A constant schedule does not depend on the run's length.
  Json settings() const {
    const TrainOptions& o = options_;
    Json json = batches_.fingerprints();
    json.update({{"model", fingerprint(weights_.config_text())},
                 {"precision", precision_name(o.load.precision)},
                 {"batch_size", o.batch_size},
                 {"learning_rate", o.learning_rate},
                 {"schedule", o.schedule == Schedule::linear ? "linear" : "constant"},
                 {"optimizer", o.optimizer.form == AdamWForm::torch ? "torch" : "transformers"},
                 {"beta1", o.optimizer.beta1},
                 {"beta2", o.optimizer.beta2},
                 {"epsilon", o.optimizer.epsilon},
                 {"weight_decay", o.optimizer.weight_decay},
                 {"clip", o.optimizer.clip},
                 {"seed", o.seed},
                 {"dropout", o.dropout ? Json(*o.dropout) : Json()},
                 {"shuffle", o.shuffle},
                 {"head", o.head == Head::linear ? "linear" : "standard"},
                 {"freeze_encoder", o.freeze_encoder}});
    if (o.schedule == Schedule::linear) json.update({{"epochs", o.epochs}, {"max_steps", o.max_steps}});
    return json;
  }

  TrainOptions options_;
  ClassifierWeights weights_;
  // Each of these two holds packed copies of the weights, so only one of them exists at a time.
  mutable Pass pass_;
  mutable std::unique_ptr<Snapshot> snapshot_;
  TrainingBatches batches_;
  AdamW optimizer_;
  std::vector<double> losses_;
};

}  // namespace attend::inline ATTEND_ISA
