// Jobs on tensors, which come from the safetensors file "inputs".
#include <cstdint>
#include <string>
#include <tuple>

#include "attend/io.hpp"
#include "attend/nn/rope_attention.hpp"
#include "attend/ops.hpp"
#include "job.hpp"

#ifdef ATTEND_CUDA
#include "attend/ops/device.hpp"
#endif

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

#ifdef ATTEND_CUDA
/// One call is "launches" launches and a wait. They take turns on "copies" of the inputs, so that none finds
/// its own in the cache. In each copy, the file's sequences are repeated "repeats" times.
template <class T>
Job device_attention_job(const Config& settings, const Checkpoint& inputs) {
  using OnDevice = cuda::DeviceTensor<T, 4>;
  const cuda::Stream stream = cuda::Stream::create();
  const auto repeated = [&, repeats = settings.get<Index>("repeats", 1)](const char* name) {
    const auto part = cuda::to_device(input<4, T>(inputs, name), stream);
    Shape<4> shape = part.shape();
    shape[0] *= repeats;
    OnDevice whole(shape, stream);
    for (Index first = 0; first < shape[0]; first += part.shape(0))
      cuda::copy(part.view(), whole.view().slice(0, first, part.shape(0)));
    return whole;
  };
  using Copies = std::vector<std::tuple<OnDevice, OnDevice, OnDevice>>;
  const auto copies = std::make_shared<const Copies>(settings.get<Index>("copies", 1),
                                                     std::tuple(repeated("q"), repeated("k"), repeated("v")));
  const auto out = std::make_shared<OnDevice>(std::get<0>(copies->front()).shape(), stream);
  const auto call = [=, launches = settings.get<Index>("launches", 1),
                     causal = settings.get("causal", false)](Texts) {
    for (Index i = 0; i < launches; ++i) {
      const auto& [q, k, v] = (*copies)[i % copies->size()];
      scaled_dot_product_attention_into(*out, q, k, v, {.causal = causal});
    }
    stream.synchronize();
  };
  return {call, [out] { return floats(cuda::to_host(*out)); }};
}
#endif

std::optional<Job> device_job([[maybe_unused]] const Config& settings,
                              [[maybe_unused]] const Checkpoint& inputs) {
#ifdef ATTEND_CUDA
  const auto name = settings.get<std::string>("job");
  if (name == "attention fp32") return device_attention_job<float>(settings, inputs);
  if (name == "attention bf16") return device_attention_job<bfloat16>(settings, inputs);
  if (name == "attention fp16") return device_attention_job<half>(settings, inputs);
#endif
  return std::nullopt;
}

/// Only reads memory: the limit for a decode step. Several streams at once keep more misses in flight.
Job read_job(Index bytes, Executor& executor) {
  constexpr Index streams = 4;
  const Index length = bytes / Index{sizeof(std::uint32_t)} / executor.workers() / streams;
  const auto words =
      std::make_shared<const std::vector<std::uint32_t>>(executor.workers() * streams * length);
  const auto read = [=, &executor](Texts) {
    std::vector<std::uint32_t> sums(executor.workers());
    executor.parallel_for(executor.workers(), [&](Index task) {
      const std::uint32_t* own = words->data() + task * streams * length;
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

/// A job that makes a new tensor from `arguments` in each call.
template <class Operation, class... Arguments>
Job tensor_job(const Operation& operation, const Arguments&... arguments) {
  return make_job([=](Texts) { return operation(arguments...); }, floats);
}

Job rope_attention_job(const Config& settings, const Checkpoint& inputs,
                       const std::shared_ptr<Executor>& executor) {
  const RopeAttentionConfig config{.hidden_size = settings.size("hidden_size"),
                                   .num_heads = settings.size("num_heads"),
                                   .kv_heads = settings.size("kv_heads")};
  const auto layer = std::make_shared<const RopeAttention<float>>(RopeAttention<float>::load(
      config, inputs, "", {"W_query", "W_key", "W_value", "W_output"}, Cpu<float>(executor)));
  return tensor_job([layer](auto& x) { return layer->forward(x, {.causal = true}); }, input<3>(inputs, "x"));
}

Job rotary_job(const Checkpoint& inputs, Executor& executor) {
  const auto q = input<4>(inputs, "q");
  const auto k = input<4>(inputs, "k");
  const auto cos = input<3>(inputs, "cos");
  const auto sin = input<3>(inputs, "sin");
  const auto both = [](const auto& rotated) {
    std::vector<float> values = floats(rotated.first);
    values.insert(values.end(), rotated.second.begin(), rotated.second.end());
    return values;
  };
  return make_job([=, &executor](Texts) { return apply_rotary_pos_emb(q, k, cos, sin, {}, executor); }, both);
}

std::optional<Job> small_job(const std::string& name, const Checkpoint& in, Executor& on) {
  if (name == "apply_rotary_pos_emb") return rotary_job(in, on);
  if (name == "rotate_half")
    return tensor_job([&on](auto& x) { return rotate_half(x, on); }, input<4>(in, "x"));
  if (name == "repeat_kv")
    return tensor_job([&on](auto& x) { return repeat_kv(x, 3, on); }, input<4>(in, "x"));
  if (name == "softmax") return tensor_job([&on](auto& x) { return softmax(x, -1, on); }, input<4>(in, "x"));
  if (name == "gelu") return tensor_job([&on](auto& x) { return gelu(x, on); }, input<2>(in, "x"));
  if (name == "embedding") {
    return tensor_job([&on](auto& ids, auto& table) { return embedding(ids, table, on); },
                      Tensor<Index, 2>(input<2>(in, "ids").view()), input<2>(in, "table"));
  }
  if (name == "matmul") {
    return tensor_job([&on](auto& a, auto& b) { return matmul(a, b, on); }, input<4>(in, "a"),
                      input<4>(in, "b"));
  }
  if (name == "linear") {
    return tensor_job([&on](auto& x, auto& weight, auto& bias) { return linear(x, weight, bias, on); },
                      input<2>(in, "x"), input<2>(in, "weight"), input<1>(in, "bias"));
  }
  if (name == "layer_norm") {
    const auto normalize = [&on](auto& x, auto& weight, auto& bias) {
      return layer_norm(x, {.weight = weight, .bias = bias}, on);
    };
    return tensor_job(normalize, input<2>(in, "x"), input<1>(in, "weight"), input<1>(in, "bias"));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Job> operation_job(const Config& settings, const std::shared_ptr<Executor>& executor) {
  if (!settings.has("inputs")) return std::nullopt;
  const Checkpoint inputs(File::open(settings.get<std::string>("inputs")));
  if (settings.get<std::string>("device") == "cuda") return device_job(settings, inputs);
  const auto name = settings.get<std::string>("job");
  const bool causal = settings.get("causal", false);
  if (name == "read") return read_job(settings.get<Index>("bytes"), *executor);
  if (name == "attention fp32") return attention_job<float>(inputs, causal, *executor);
  if (name == "attention bf16") return attention_job<bfloat16>(inputs, causal, *executor);
  if (name == "rope_attention") return rope_attention_job(settings, inputs, executor);
  return small_job(name, inputs, *executor);
}

}  // namespace peers
