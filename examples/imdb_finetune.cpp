// Fine-tunes all of DistilBERT on IMDB with a linear head and the older AdamW, and prints its accuracy on the
// test reviews.
//   imdb_finetune distilbert/distilbert-base-uncased aclImdb/train aclImdb/test [OUTPUT_FOLDER]
// scripts/fetch-imdb gets the reviews. Whatever `attend train` reads will do in their place.
#include <attend/tasks/classifier_trainer.hpp>
#include <iostream>

#include "hub/model_folder.hpp"
#include "training/training_data.hpp"

int main(int argc, char** argv) try {
  using namespace attend;
  if (argc < 4 || argc > 5) throw Error("usage: imdb_finetune MODEL TRAIN TEST [OUTPUT_FOLDER]");
  const char* output = argv[4];
  if (output) ClassifierTrainer::check_output(output, false);
  const cli::TrainingData data({.path = argv[2], .paired = true});
  const cli::MatchedSet test = data.read_evaluation({.path = argv[3], .paired = true});

  ClassifierTrainer trainer(cli::model_folder(argv[1], Task::encode), data.training(),
                            {.epochs = 1,
                             .batch_size = 32,
                             .learning_rate = 5e-5,
                             .schedule = Schedule::constant,
                             .optimizer = AdamWOptions::transformers(),  // no weight decay, no clipping
                             .head = Head::linear});  // one logit from the first token, with a BCE loss
  trainer.run([](const TrainStep& step) {
    std::cout << "step " << step.step << " of " << step.total_steps << "  loss " << step.loss << '\n'
              << std::flush;
    return true;
  });
  if (output) trainer.save(output, false);

  const std::vector<Prediction> predictions = trainer.classify(test.texts);
  double correct = 0;
  for (std::size_t i = 0; i < predictions.size(); ++i) correct += predictions[i].index == test.labels[i];
  std::cout << "test accuracy " << correct / static_cast<double>(predictions.size()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
