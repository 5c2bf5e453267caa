// Compiles all of the library's arithmetic that is outside the kernels. scripts/check-full reads its
// assembly.
#include <attend/attend.hpp>

double use_every_task(const std::filesystem::path& folder, const std::vector<std::string>& texts,
                      const attend::TrainingSet& data, const attend::LoadOptions& load,
                      const attend::GenerateOptions& sampling, const attend::RopeOptions& rope) {
  const auto embeddings = attend::TextEmbedder::load(folder, load).embed(texts);
  attend::TextGenerator::load(folder, load).generate(texts[0], sampling);
  attend::ClassifierTrainer trainer(folder, data);
  trainer.run();
  trainer.save(folder);
  return attend::TextClassifier::load(folder, load).classify(texts[0], {.windows = true}).score +
         attend::cosine_similarity(embeddings[0], embeddings[1]) +
         attend::Reranker::load(folder, load).rerank(texts[0], texts)[0].score +
         attend::RotaryEmbedder<float>(64, rope).forward(8).cos(0, 1, 0);
}
