#pragma once

#include <exception>
#include <filesystem>
#include <random>
#include <string>

#include "attend/tasks/classifier_trainer.hpp"
#include "training/output_lock.hpp"

namespace attend::cli {

/// The folder that a run trains into: its checkpoint, and in the end its model.
class RunFolder {
  using Path = std::filesystem::path;

 public:
  /// Throws if the run could not save there, or would replace another's work unasked.
  RunFolder(const Path& folder, bool resume, bool overwrite)
      : folder_(folder),
        lock_(folder),
        resuming_(exists(checkpoint())),
        overwrite_(overwrite || (resuming_ && exists(saving()))) {
    if (resuming_ && !resume) {
      throw FileError(checkpoint().string(),
                      " holds an unfinished run; continue it with --resume, or delete it to start again");
    }
    ClassifierTrainer::check_output(folder_, overwrite_);
    if (!resuming_) remove(saving());
  }

  Path checkpoint() const { return folder_ / "training.checkpoint"; }
  bool resuming() const { return resuming_; }

  void save_checkpoint(const ClassifierTrainer& trainer) const {
    create_directories(folder_);
    trainer.save_checkpoint(checkpoint());
  }

  void save_model(const ClassifierTrainer& trainer) const {
    try {
      ClassifierTrainer::check_output(folder_, overwrite_);  // another's model may have come since
      if (exists(checkpoint())) write_file(saving(), {});
      trainer.save(folder_, overwrite_);
    } catch (const std::exception& error) {
      throw FileError(error.what(), rescue(trainer));
    }
  }

  /// Adds the loss curve to the saved model, and removes what the run no longer needs.
  void finish(const std::string& loss_curve) const {
    replace_file(folder_ / "loss.svg", {loss_curve});
    remove(checkpoint());
    remove(saving());
    remove(checkpoint() += ".partial");  // of a run that was killed while writing one
  }

  /// Keeps the work of a run that has to end early: as a checkpoint, or else as a model in the
  /// system's temporary folder, which may be on another disk. Returns the end of a message.
  std::string rescue(const ClassifierTrainer& trainer) const {
    if (trainer.losses().empty()) return "";
    try {
      save_checkpoint(trainer);
      return concat("; the run is kept in ", checkpoint().string(),
                    "; run the same command with --resume to continue");
    } catch (const std::exception& error) {
      return concat("; there is no new checkpoint (", error.what(), ')', save_elsewhere(trainer));
    }
  }

 private:
  /// There from when a run begins to save its model until its checkpoint is gone. A model that is found with
  /// both is that run's own, and needs no --overwrite.
  Path saving() const { return folder_ / "training.saving"; }

  static std::string save_elsewhere(const ClassifierTrainer& trainer) {
    try {
      const Path spare =
          std::filesystem::temp_directory_path() / concat("attend-model-", std::random_device()());
      trainer.save(spare);
      return concat("; the model after step ", trainer.losses().size(), " is saved in ", spare.string());
    } catch (const std::exception&) {
      return "; the model could not be saved in the temporary folder either";
    }
  }

  Path folder_;
  OutputLock lock_;
  bool resuming_, overwrite_;
};

}  // namespace attend::cli
