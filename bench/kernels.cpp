// The linear layer on DistilBERT's shapes, and attention.
#include <benchmark/benchmark.h>

#include <vector>

#include "attend/cpu.hpp"
#include "attend/ops/attention.hpp"

namespace {

using attend::Index;

template <class T, int Rank>
attend::Tensor<T, Rank> noise(const attend::Shape<Rank>& shape) {
  attend::Tensor<T, Rank> values(shape);
  values.matrix() = Eigen::MatrixXf::Random(values.matrix().rows(), shape.back()).template cast<T>();
  return values;
}

void count_operations(benchmark::State& state, Index operations) {
  state.counters["op/s"] = {static_cast<double>(operations), benchmark::Counter::kIsIterationInvariantRate};
}

/// Goes round as many layers as a model has weights, so that they come from memory.
template <class T>
void linear(benchmark::State& state) {
  const Index rows = state.range(0), inputs = state.range(1), outputs = state.range(2);
  using Backend = attend::Cpu<>;
  const Backend cpu(attend::shared_executor(), attend::cpu::products<T>());
  const auto weight = attend::Parameter<>::of(noise<float, 2>({outputs, inputs}));
  std::vector<Backend::Linear> layers(42'000'000 / (inputs * outputs));
  for (auto& layer : layers) layer = cpu.pack_linear(weight);
  const auto x = cpu.upload(attend::const_view(noise<float, 2>({rows, inputs})));
  std::size_t next = 0;
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(cpu.linear(x, layers[next++ % layers.size()]));
  count_operations(state, 2 * rows * inputs * outputs);
}

void linear_shapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "in", "out"})->UseRealTime()->Unit(benchmark::kMicrosecond);
  for (const Index rows : {1, 16, 128, 1024})
    benchmark->Args({rows, 768, 768})->Args({rows, 768, 3072})->Args({rows, 3072, 768});
}
BENCHMARK(linear<float>)->Name("linear/fp32")->Apply(linear_shapes);
BENCHMARK(linear<attend::bfloat16>)->Name("linear/bf16")->Apply(linear_shapes);
BENCHMARK(linear<std::int16_t>)->Name("linear/int16")->Apply(linear_shapes);
BENCHMARK(linear<std::int8_t>)->Name("linear/int8")->Apply(linear_shapes);

template <class T>
void attention(benchmark::State& state) {
  const Index batch = state.range(0), heads = state.range(1), kv_heads = state.range(2);
  const Index queries = state.range(3), keys = state.range(4), size = state.range(5);
  const bool causal = state.range(6) != 0;
  const auto q = noise<T, 4>({batch, heads, queries, size});
  const auto k = noise<T, 4>({batch, kv_heads, keys, size});
  const auto v = noise<T, 4>(k.shape());
  attend::Tensor<T, 4> out(q.shape());
  for ([[maybe_unused]] auto _ : state)
    attend::scaled_dot_product_attention_into(out, q, k, v, {.causal = causal});
  count_operations(state, (causal ? 2 : 4) * q.size() * keys);
  state.SetBytesProcessed(state.iterations() * 2 * k.size() * Index{sizeof(T)});
}

void attention_shapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"batch", "heads", "kv", "queries", "keys", "size", "causal"})
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
  benchmark->Args({32, 12, 12, 24, 24, 64, 0})
      ->Args({8, 12, 12, 128, 128, 64, 0})
      ->Args({8, 12, 12, 512, 512, 64, 0});
  benchmark->Args({1, 9, 3, 2048, 2048, 64, 1})
      ->Args({1, 32, 8, 2048, 2048, 128, 1})
      ->Args({1, 32, 8, 1, 4096, 128, 0});
}
BENCHMARK(attention<float>)->Name("attention/fp32")->Apply(attention_shapes);
BENCHMARK(attention<attend::bfloat16>)->Name("attention/bf16")->Apply(attention_shapes);

}  // namespace
