#pragma once

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <cstdlib>

/// $ATTEND_MODEL. Without it the benchmark is skipped, and this is null.
inline const char* model_folder(benchmark::State& state) {
  const char* folder = std::getenv("ATTEND_MODEL");
  if (folder == nullptr)
    state.SkipWithError("skipped: set ATTEND_MODEL to the folder that `attend info` prints");
  return folder;
}

/// The most resident memory that this process has had.
inline double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1000;
}
