// Data-parallel fine-tuning with the default recipe. Each rank takes a share of every batch, and the
// gradients are summed before each step, so all hold the same model. Every rank needs the model and the data.
//   mpirun -n 2 --bind-to none mpi_finetune distilbert/distilbert-base-uncased reviews.csv OUTPUT_FOLDER
#include <mpi.h>

#include <attend/tasks/classifier_trainer.hpp>
#include <iostream>

#include "hub/model_folder.hpp"
#include "training/training_data.hpp"

int main(int argc, char** argv) try {
  using namespace attend;
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);  // only this thread calls MPI
  if (argc != 4) throw Error("usage: mpirun -n RANKS mpi_finetune MODEL TRAIN OUTPUT_FOLDER");

  TrainOptions options;
  MPI_Comm_rank(MPI_COMM_WORLD, &options.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &options.ranks);
  options.sum_across_ranks = [](std::span<float> values) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  };
  const bool leader = options.rank == 0;
  if (leader) ClassifierTrainer::check_output(argv[3], false);

  const cli::TrainingData data({.path = argv[2], .paired = true});
  ClassifierTrainer trainer(cli::model_folder(argv[1], Task::encode), data.training(), options);
  trainer.run([&](const TrainStep& step) {
    if (leader) std::cout << "step " << step.step << "  loss " << step.loss << '\n' << std::flush;
    return true;
  });
  if (leader) trainer.save(argv[3], false);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);  // the other ranks would wait for this one for ever
}
