// The machine's limits, which the other benchmarks are read against.
#include <benchmark/benchmark.h>

#include "attend/core.hpp"
#include "attend/runtime.hpp"
#include "attend/simd.hpp"

namespace {

using attend::Index;
using V = attend::simd::Vec<float>;

/// Independent chains of the dot-product instruction, on registers alone, on every thread.
template <class Dot>
void multiply_peak(benchmark::State& state) {
  constexpr Index chains = attend::simd::registers - 4;
  constexpr Index steps = 100'000;
  attend::Executor& executor = attend::default_executor();
  for ([[maybe_unused]] auto _ : state) {
    executor.parallel_for(executor.workers(), [](Index) {
      std::array<V, chains> sums;
      V factor = V::zero();
      benchmark::DoNotOptimize(factor);
      for (Index i = 0; i < chains; ++i) sums[i] = V::of(static_cast<float>(i));
      for (Index step = 0; step < steps; ++step) {
        ATTEND_UNROLL for (V& sum : sums) {
          factor = attend::simd::in_order(factor);  // or a multiply of its own is taken out of the loop
          sum = Dot::accumulate(sum, factor, factor);
        }
      }
      V total = V::zero();
      ATTEND_UNROLL for (const V& sum : sums) total = total + sum;
      benchmark::DoNotOptimize(total.sum());
    });
  }
  const auto operations = static_cast<double>(2 * Dot::depth * V::size * chains * steps * executor.workers());
  state.counters["op/s"] = {operations, benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(multiply_peak<attend::simd::DotFor<float>>)->Name("multiply_peak/fp32")->UseRealTime();
BENCHMARK(multiply_peak<attend::simd::DotFor<attend::bfloat16>>)->Name("multiply_peak/bf16")->UseRealTime();
BENCHMARK(multiply_peak<attend::simd::DotFor<std::int16_t>>)->Name("multiply_peak/int16")->UseRealTime();
BENCHMARK(multiply_peak<attend::simd::DotFor<std::int8_t>>)->Name("multiply_peak/int8")->UseRealTime();

/// Sums a buffer of this many MiB on every thread.
void read_bandwidth(benchmark::State& state) {
  const attend::Tensor<float, 2> values(state.range(0), Index{1} << 18);
  for ([[maybe_unused]] auto _ : state) {
    attend::default_executor().parallel_for(
        values.shape(0), [&](Index r) { benchmark::DoNotOptimize(values.matrix().row(r).sum()); });
  }
  state.SetBytesProcessed(state.iterations() * values.size() * Index{sizeof(float)});
}
BENCHMARK(read_bandwidth)->Arg(16)->Arg(32)->Arg(170)->Arg(512)->UseRealTime();

}  // namespace
