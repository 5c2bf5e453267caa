// TextClassifier on the checkpoint whose folder is in $ATTEND_MODEL.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <random>

#include "attend/tasks/text_classifier.hpp"

namespace {

const char* model_folder(benchmark::State& state) {
  const char* folder = std::getenv("ATTEND_MODEL");
  if (folder == nullptr)
    state.SkipWithError("skipped: set ATTEND_MODEL to the folder that `attend info` prints");
  return folder;
}

void load(benchmark::State& state, attend::Precision precision) {
  const char* folder = model_folder(state);
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(attend::TextClassifier::load(folder, {precision, attend::Device::cpu}));
}

void classify(benchmark::State& state, attend::Precision precision) {
  const char* folder = model_folder(state);
  if (folder == nullptr) return;
  const auto classifier = attend::TextClassifier::load(folder, {precision, attend::Device::cpu});
  const std::array words{"a ",  "good ", "bad ", "film ",  "with ",
                         "no ", "plot ", "and ", "great ", "acting "};
  std::minstd_rand random;
  for ([[maybe_unused]] auto _ : state) {
    std::vector<std::string> texts(state.range(0));
    for (std::string& text : texts) {
      for (int token = 2; token < state.range(1); ++token) text += words[random() % words.size()];
    }
    benchmark::DoNotOptimize(classifier.classify(texts));
  }
  state.SetItemsProcessed(state.iterations() * state.range(0) * state.range(1));
}

[[maybe_unused]] const bool registered = [] {
  for (const auto& [name, precision] : attend::precision_names) {
    benchmark::RegisterBenchmark(attend::concat("load/", name).c_str(), load, precision)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
    auto* shapes =
        benchmark::RegisterBenchmark(attend::concat("classify/", name).c_str(), classify, precision);
    shapes->ArgNames({"batch", "tokens"})->UseRealTime()->Unit(benchmark::kMillisecond);
    shapes->Args({1, 16})->Args({1, 128})->Args({1, 512})->Args({8, 128})->Args({32, 24});
  }
  return true;
}();

}  // namespace
