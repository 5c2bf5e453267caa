// Eight threads share the checkpoint whose folder is in $ATTEND_MODEL, as the handlers of a service would.
#include <benchmark/benchmark.h>

#include <atomic>
#include <thread>

#include "attend/tasks/text_classifier.hpp"
#include "support.hpp"

namespace {

void eight_threads(benchmark::State& state) {
  const char* folder = model_folder(state);
  if (folder == nullptr) return;
  const auto classifier =
      attend::TextClassifier::load(folder, {attend::Precision::int8, attend::Device::cpu});
  std::vector<std::string> texts{"Good."};
  while (texts.size() < 6) texts.push_back("Not " + texts.back());
  const std::vector<attend::Prediction> serial = classifier.classify(texts);

  constexpr std::size_t calls = 100'000;
  std::atomic<std::size_t> next = 0, wrong = 0;
  double early_megabytes = 0;
  const auto serve = [&] {
    for (std::size_t call = 0; (call = next++) < calls;) {
      const std::size_t i = call % texts.size();
      if (classifier.classify(texts[i]).logits != serial[i].logits) ++wrong;
      if (call == calls / 10) early_megabytes = peak_megabytes();
    }
  };
  for ([[maybe_unused]] auto _ : state) {
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) thread = std::jthread(serve);
  }
  const double growth = peak_megabytes() - early_megabytes;
  state.counters["peak_MB"] = peak_megabytes();
  state.counters["growth_MB"] = growth;
  if (wrong > 0) state.SkipWithError("an answer differs from the serial one");
  if (growth > 1) state.SkipWithError("memory grew by over 1 MB after the first tenth of the calls");
}
BENCHMARK(eight_threads)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
