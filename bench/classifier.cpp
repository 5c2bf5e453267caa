// TextClassifier on the checkpoint whose folder is in $ATTEND_MODEL.
#include <benchmark/benchmark.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <random>
#include <thread>

#include "attend/tasks/text_classifier.hpp"
#include "support.hpp"

namespace {

std::atomic<std::size_t> largest_allocation = 0;

void load(benchmark::State& state, attend::Precision precision) {
  const char* folder = model_folder(state);
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(attend::TextClassifier::load(folder, {precision, attend::Device::cpu}));
}

/// Texts of the benchmark's batch and tokens, which differ for each call.
std::vector<std::string> fresh_texts(const benchmark::State& state) {
  static std::minstd_rand random;
  const std::array words{"a ",  "good ", "bad ", "film ",  "with ",
                         "no ", "plot ", "and ", "great ", "acting "};
  std::vector<std::string> texts(state.range(0));
  for (std::string& text : texts) {
    for (int token = 2; token < state.range(1); ++token) text += words[random() % words.size()];
  }
  return texts;
}

void classify(benchmark::State& state, attend::Precision precision) {
  const char* folder = model_folder(state);
  if (folder == nullptr) return;
  const auto classifier = attend::TextClassifier::load(folder, {precision, attend::Device::cpu});
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(classifier.classify(fresh_texts(state)));
  state.SetItemsProcessed(state.iterations() * state.range(0) * state.range(1));
}

/// A process that spins on the CPU that this thread is on.
class BusyProcess {
 public:
  BusyProcess() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    id_ = fork();
    if (id_ < 0) throw attend::Error("cannot start a process");
    if (id_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sched_setaffinity(0, sizeof(one), &one);
    while (true) benchmark::ClobberMemory();
  }
  BusyProcess(const BusyProcess&) = delete;
  BusyProcess& operator=(const BusyProcess&) = delete;
  ~BusyProcess() { kill(id_, SIGKILL), waitpid(id_, nullptr, 0); }

 private:
  pid_t id_;
};

/// What a model costs its host: a warm call's largest allocation, the CPU that it uses when idle, and how
/// much slower a call is beside a busy process.
void coexist(benchmark::State& state, attend::Precision precision) {
  const char* folder = model_folder(state);
  if (folder == nullptr) return;
  const auto classifier = attend::TextClassifier::load(folder, {precision, attend::Device::cpu});
  const auto calls_in_half_a_second = [&] {
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> taken{};
    double calls = 0;
    for (; taken.count() < 0.5; taken = std::chrono::steady_clock::now() - start, ++calls)
      benchmark::DoNotOptimize(classifier.classify(fresh_texts(state)));
    return calls * 0.5 / taken.count();
  };
  for ([[maybe_unused]] auto _ : state) {
    calls_in_half_a_second();
    largest_allocation = 0;
    const double alone = calls_in_half_a_second();
    state.counters["largest_KB"] = static_cast<double>(largest_allocation) / 1000;

    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // until the last work has been counted
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    state.counters["idle_CPU_ms"] = 1000.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;

    const BusyProcess busy;
    calls_in_half_a_second();  // the fork has made each page fault once more
    state.counters["busy_slowdown"] = alone / calls_in_half_a_second();
  }
}

[[maybe_unused]] const bool registered = [] {
  for (const auto& [name, precision] : attend::precision_names) {
    if (precision == attend::Precision::fp16) continue;  // the CPU computes it as fp32
    benchmark::RegisterBenchmark(attend::concat("load/", name).c_str(), load, precision)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
    auto* shapes =
        benchmark::RegisterBenchmark(attend::concat("classify/", name).c_str(), classify, precision);
    shapes->ArgNames({"batch", "tokens"})->UseRealTime()->Unit(benchmark::kMillisecond);
    shapes->Args({1, 16})->Args({1, 128})->Args({1, 512})->Args({8, 128})->Args({32, 24});
    auto* shared = benchmark::RegisterBenchmark(attend::concat("coexist/", name).c_str(), coexist, precision);
    shared->ArgNames({"batch", "tokens"})->Iterations(1)->Args({1, 16})->Args({1, 128})->Args({8, 128});
  }
  return true;
}();

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (bytes > largest_allocation) largest_allocation = bytes;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
