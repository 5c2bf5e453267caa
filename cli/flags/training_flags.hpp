// The flags of train.
#pragma once

#include <cmath>
#include <limits>

#include "commands/train.hpp"
#include "flags/shared_flags.hpp"

namespace attend::cli {

inline void add_training(CLI::App& command, TrainFlags& flags) {
  TrainOptions& recipe = flags.recipe;
  constexpr double most = std::numeric_limits<double>::max();
  const CLI::Validator positive = number_within(std::numeric_limits<double>::min(), most, "more than 0");
  const CLI::Validator not_negative = number_within(0, most, "0 or more");
  const auto add = [&](const char* name, auto& value, const char* help, const CLI::Validator& check) {
    command.add_option(name, value, help)->check(check)->capture_default_str();
  };
  command.add_option("--eval", flags.eval, "Labelled texts to score after each epoch, read like --input");
  add_labels(command, flags.labels, "The labels in order, such as bad,good; by default, the data's");
  add("--epochs", recipe.epochs, "Passes over the texts", positive);
  add("--batch-size", recipe.batch_size, "Texts in a step", positive);
  add("--max-steps", recipe.max_steps, "The most steps to take; 0 for no limit", not_negative);
  add("--learning-rate", recipe.learning_rate, "The rate at its peak", positive);
  add_choice(command, "--schedule", recipe.schedule, "A short warm-up and linear decay, or neither",
             {{"linear", Schedule::linear}, {"constant", Schedule::constant}});
  add_choice(command, "--optimizer", flags.optimizer, "AdamW as in PyTorch, or as it was in Transformers",
             {{"torch", AdamWOptions()}, {"transformers", AdamWOptions::transformers()}});
  add("--weight-decay", flags.weight_decay, "By default 0.01, or 0 with --optimizer transformers",
      not_negative);
  add("--clip", recipe.optimizer.clip, "The largest norm of the gradient; 0 for no clipping", not_negative);
  add("--dropout", recipe.dropout, "One rate in place of all the model's own",
      number_within(0, std::nextafter(1.0, 0.0), "0 or more, and less than 1"));
  add("--seed", recipe.seed, "Chooses the order, the dropout and a new head", not_negative);
  add_choice(command, "--head", recipe.head, "The model's usual head, or one linear layer",
             {{"standard", Head::standard}, {"linear", Head::linear}});
  add("--tokens-per-pass", recipe.tokens_per_pass, "Fewer take less memory; 0 suits the device",
      not_negative);
  add("--checkpoint-seconds", flags.checkpoint_seconds, "The time between checkpoints; 0 for one every step",
      not_negative);
  command.add_flag_callback(
      "--no-shuffle", [&recipe] { recipe.shuffle = false; }, "Take the texts in the input's order");
  command.add_flag("--freeze-encoder", recipe.freeze_encoder, "Train only the head");
  command.add_flag("--resume", flags.resume, "Continue from the checkpoint in the output folder, if any");
  command.add_flag("--overwrite", flags.overwrite, "Replace a model that is in the output folder");
}

}  // namespace attend::cli
