// The memory that attention needs beyond its inputs and output. It is a program of its own, so that the
// process's peak is this call's.
#include <benchmark/benchmark.h>

#include "attend/ops/attention.hpp"
#include "support.hpp"

namespace {

void causal_attention_memory(benchmark::State& state) {
  const attend::Tensor<float, 4> q(1, 9, state.range(0), 64), k(1, 3, state.range(0), 64), v(k.shape());
  attend::Tensor<float, 4> out(q.shape());
  const double before = peak_megabytes();
  for ([[maybe_unused]] auto _ : state)
    attend::scaled_dot_product_attention_into(out, q, k, v, {.causal = true});
  const double extra = peak_megabytes() - before;
  state.counters["extra_MB"] = extra;
  if (extra > 50) state.SkipWithError("over the target of 50 MB");
}
BENCHMARK(causal_attention_memory)->Arg(32768)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
