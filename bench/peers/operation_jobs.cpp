// Jobs on tensors, which come from the safetensors file "inputs".
#include <cstdint>
#include <numeric>
#include <string>

#include "attend/io.hpp"
#include "attend/ops/attention.hpp"
#include "job.hpp"

namespace peers {
namespace {

using namespace attend;

template <int Rank, class T = float>
Tensor<T, Rank> input(const Checkpoint& inputs, const std::string& name) {
  const auto read = [&](auto... sizes) {
    Tensor<T, Rank> tensor(sizes...);
    const Parameter<T> parameter = inputs.parameter<T>(name, {sizes...});
    parameter.read(0, parameter.rows, tensor.data());
    return tensor;
  };
  Shape<Rank> shape{};
  const std::vector<Index> stored = inputs.shape(name);
  std::copy_n(stored.begin(), std::min(stored.size(), shape.size()), shape.begin());
  return std::apply(read, shape);
}

constexpr auto floats = [](const auto& tensor) { return std::vector<float>(tensor.begin(), tensor.end()); };

template <class T>
Job attention_job(const Checkpoint& inputs, bool causal, Executor& executor) {
  const auto q = input<4, T>(inputs, "q");
  const auto k = input<4, T>(inputs, "k");
  const auto v = input<4, T>(inputs, "v");
  const auto out = std::make_shared<Tensor<T, 4>>(q.shape());
  return {[=, &executor](Texts) {
            scaled_dot_product_attention_into(*out, q, k, v, {.causal = causal}, executor);
          },
          [out] { return floats(*out); }};
}

/// Only reads memory: the limit for a decode step. Several streams at once keep more misses in flight.
Job read_job(Index bytes, Executor& executor) {
  constexpr Index streams = 4;
  const Index length = bytes / Index{sizeof(std::uint32_t)} / executor.workers() / streams;
  const Tensor<std::uint32_t, 3> words(executor.workers(), streams, length);
  const auto read = [=, &executor](Texts) {
    std::vector<std::uint32_t> sums(executor.workers());
    executor.parallel_for(executor.workers(), [&](Index task) {
      const std::uint32_t* own = words[task].data();
      std::uint32_t sum = 0;
      for (Index i = 0; i < length; ++i) {
        for (Index stream = 0; stream < streams; ++stream) sum += own[stream * length + i];
      }
      sums[task] = sum;
    });
    return sums;
  };
  return make_job(read, floats);
}

}  // namespace

std::optional<Job> operation_job(const Config& settings, Executor& executor) {
  if (!settings.has("inputs")) return std::nullopt;
  const Checkpoint inputs(File::open(settings.get<std::string>("inputs")));
  const auto name = settings.get<std::string>("job");
  if (name == "read") return read_job(settings.get<Index>("bytes"), executor);
  if (name == "attention fp32") return attention_job<float>(inputs, settings.get<bool>("causal"), executor);
  if (name == "attention bf16")
    return attention_job<bfloat16>(inputs, settings.get<bool>("causal"), executor);
  return std::nullopt;
}

}  // namespace peers
