#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "attend/tasks/classifier_trainer.hpp"
#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {

/// A run of fixtures/training: its model, data and options, and PyTorch's losses.
struct TrainingRun {
  std::filesystem::path base;
  TrainingSet data;
  TrainOptions options{.epochs = 4, .max_steps = 10, .dropout = 0.0, .shuffle = false};
  std::vector<double> losses;

  explicit TrainingRun(const std::string& name) : base(fixture("models/" + name)) {
    const Config run(File::open(fixture("training/" + name + ".json")));
    data = {run.get<std::vector<std::string>>("texts"),
            run.get<std::vector<int>>("labels"),
            {"NEGATIVE", "POSITIVE"}};
    if (name == "bert") data.label_names = {"bad", "mixed", "good"};
    options.batch_size = run.size("batch_size");
    options.learning_rate = run.get<double>("learning_rate");
    losses = run.get<std::vector<double>>("losses");
    if (!name.ends_with("linear-head")) return;
    options.head = Head::linear;
    options.schedule = Schedule::constant;
    options.optimizer = AdamWOptions::transformers();
  }

  /// With dropout and shuffling.
  static TrainingRun random(const std::string& name) {
    TrainingRun run(name);
    run.options.dropout.reset();
    run.options.shuffle = true;
    return run;
  }

  ClassifierTrainer start() const { return {base, data, options}; }
  ClassifierTrainer finish() const {
    ClassifierTrainer trainer = start();
    EXPECT_TRUE(trainer.run());
    return trainer;
  }
};

/// The bytes of each tensor that the trainer saves.
inline std::map<std::string, std::string> saved_weights(const ClassifierTrainer& trainer) {
  const TempDir dir;
  trainer.save(dir.path());
  const Safetensors file(File::open(dir.path() / "model.safetensors"));
  std::map<std::string, std::string> weights;
  for (const auto& [name, entry] : file.entries()) weights[name] = file.bytes(entry);
  return weights;
}

inline std::vector<float> all_logits(const std::vector<Prediction>& predictions) {
  std::vector<float> logits;
  for (const Prediction& p : predictions) logits.insert(logits.end(), p.logits.begin(), p.logits.end());
  return logits;
}

}  // namespace attend::testing
