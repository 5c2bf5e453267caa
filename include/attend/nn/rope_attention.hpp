#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "attend/backend/concept.hpp"
#include "attend/cpu/backend.hpp"
#include "attend/cuda/tensor.hpp"
#include "attend/nn/kv_cache.hpp"
#include "attend/nn/rope_attention_config.hpp"
#include "attend/nn/rotation_cache.hpp"
#include "attend/ops/attention_checks.hpp"
#include "attend/ops/random.hpp"

namespace attend::inline ATTEND_ISA {

template <InferenceBackend B>
class Decoder;

/// Grouped-query self-attention with rotary positions and no biases. Weights are [outputs, inputs].
/// Immutable once built, so safe to call from many threads.
template <Real T = float, Backend B = Cpu<T>>
class RopeAttention {
 public:
  using Matrix = typename B::Matrix;
  using Cache = BasicKvCache<typename B::Store>;  // on the CPU, KvCache<T>
  using Names = std::array<const char*, 4>;       // of the query, key, value and output layers

  /// Random weights, uniform in +-1 / sqrt(inputs) like those of a new PyTorch Linear.
  explicit RopeAttention(const RopeAttentionConfig& config, B backend = B())
      : RopeAttention(std::move(backend), config, random_weights(config.seed)) {}

  RopeAttention(const RopeAttentionConfig& config, const TensorLike auto& query, const TensorLike auto& key,
                const TensorLike auto& value, const TensorLike auto& output, B backend = B())
      : RopeAttention(std::move(backend), config, [&](int index, Index, Index) {
          return std::array{Weight::of(const_view(query)), Weight::of(const_view(key)),
                            Weight::of(const_view(value)), Weight::of(const_view(output))}[index];
        }) {}

  /// Reads PREFIX + NAME + ".weight" from a Checkpoint, or from anything that has its `parameter`.
  template <class Source>
  static RopeAttention load(const RopeAttentionConfig& config, const Source& source,
                            const std::string& prefix = "",
                            const Names& names = {"W_query", "W_key", "W_value", "W_output"},
                            B backend = B()) {
    return RopeAttention(std::move(backend), config, [&](int index, Index outputs, Index inputs) {
      return source.template parameter<Scalar>(prefix + names[index] + ".weight", {outputs, inputs});
    });
  }

  /// With its defaults filled in.
  const RopeAttentionConfig& config() const { return config_; }

  /// x and the result are [batch, length, hidden_size]. With a cache, x follows the tokens in it and joins
  /// them, and the masks cover the cached keys and then the new.
  Tensor<T, 3> forward(const TensorLike auto& x, const AttentionOptions& options = {},
                       Cache* cache = nullptr) const {
    auto out = Tensor<T, 3>::uninitialized(checked_input(x).shape());
    forward_into(out, x, options, cache);
    return out;
  }

  /// `out` may be x.
  void forward_into(TensorLike auto&& out, const TensorLike auto& x, const AttentionOptions& options = {},
                    Cache* cache = nullptr) const {
    TensorView<const T, 3> from = checked_input(x);
    const TensorView<T, 3> to = attend::view(out);
    operands::check_output(op, to, from.shape());
    Tensor<T, 3> dense_from, dense_to;
    if (!is_matrix(from)) from = dense_from = Tensor<T, 3>(from);
    if (!is_matrix(to)) dense_to = Tensor<T, 3>::uninitialized(to.shape());
    const Matrix context =
        mix(backend_.linear_from(as_matrix(from), qkv_), from.shape(0), from.shape(1), options, cache);
    backend_.linear_into(as_matrix(is_matrix(to) ? to : dense_to.view()), context, output_);
    if (!is_matrix(to)) attend::copy(dense_to.view(), to);
  }

  /// The same on a GPU's own tensors, which are on the back end's stream. It does not wait.
  auto forward(const cuda::DeviceLike auto& x, const AttentionOptions& options = {},
               Cache* cache = nullptr) const {
    auto out = cuda::DeviceTensor<T, 3>::uninitialized(x.shape(), x.stream());
    forward_into(out, x, options, cache);
    return out;
  }

  void forward_into(cuda::DeviceLike auto&& out, const cuda::DeviceLike auto& x,
                    const AttentionOptions& options = {}, Cache* cache = nullptr) const {
    operands::check_output(op, out.view().addresses(), checked_input(x.view().addresses()).shape());
    cuda::shared_stream(op, backend_.stream(), x, out);
    const Matrix context =
        mix(backend_.linear_from(const_view(x), qkv_), x.shape(0), x.shape(1), options, cache);
    backend_.linear_into(out.view(), context, output_);
  }

  /// The same inside a model, on any back end: one sequence or a ragged batch, plus a residual.
  Matrix forward_rows(const Matrix& x, const AttentionOptions& options = {}, Cache* cache = nullptr,
                      const Matrix* residual = nullptr) const {
    const Matrix context = mix(backend_.linear(x, qkv_, {}), 1, x.rows(), options, cache);
    return backend_.linear(context, output_, {.residual = residual});
  }

 private:
  template <InferenceBackend>
  friend class Decoder;  // whose layers share their rotations

  using Scalar = typename B::Scalar;
  using Weight = Parameter<Scalar>;
  static constexpr const char* op = "RopeAttention";

  /// `source(index, outputs, inputs)` gives each weight, in the order of `Names`.
  RopeAttention(B backend, const RopeAttentionConfig& config, auto source)
      : config_(config.completed()),
        backend_(std::move(backend)),
        rotations_(config_.head_size, config_.rope) {
    const auto weight = [&](int index, Index outputs, Index inputs) {
      Weight got = source(index, outputs, inputs);
      if (got.rows == outputs && got.columns == inputs) return got;
      throw ArgumentError(op, ": the ", Names{"query", "key", "value", "output"}[index], " weight is [",
                          got.rows, ", ", got.columns, "], expected [", outputs, ", ", inputs, ']');
    };
    const Index hidden = config_.hidden_size;
    const Index queries = config_.num_heads * config_.head_size;
    const Index keys = config_.kv_heads * config_.head_size;
    qkv_ = backend_.pack_linear(
        Weight::stack({weight(0, queries, hidden), weight(1, keys, hidden), weight(2, keys, hidden)}), {});
    output_ = backend_.pack_linear(weight(3, hidden, queries), {});
  }

  static auto random_weights(std::uint64_t seed) {
    return [seed](int index, Index outputs, Index inputs) {
      const double bound = 1 / std::sqrt(static_cast<double>(inputs));
      InlineExecutor here;  // the back end may have been chosen to keep the shared pool from starting
      return Weight::of(random_uniform<Scalar>(
          {outputs, inputs}, {.seed = 4 * seed + index, .low = -bound, .high = bound}, here));
    };
  }

  template <TensorLike X>
  TensorView<const T, 3> checked_input(const X& x) const {
    static_assert(rank_of<X> == 3 && std::same_as<ScalarOf<X>, T>, "x is [batch, length, hidden_size] of T");
    if (const_view(x).shape(2) == config_.hidden_size) return const_view(x);
    throw ArgumentError(op, ": x is ", shape_text(const_view(x).shape()), ", expected [batch, length, ",
                        config_.hidden_size, ']');
  }

  /// Whether the tokens of all the sequences are contiguous rows at one stride.
  static bool is_matrix(TensorView<const T, 3> x) {
    return x.stride(2) == 1 &&
           (x.shape(0) == 1 || x.shape(1) == 1 || x.stride(0) == x.shape(1) * x.stride(1));
  }
  template <class U>
  static TensorView<U, 2> as_matrix(TensorView<U, 3> x) {
    return {x.data(), {x.shape(0) * x.shape(1), x.shape(2)}, {x.stride(x.shape(1) == 1 ? 0 : 1), 1}};
  }

  /// From [Q | K | V] to the heads' contexts, each with a row for every token of the batch.
  Matrix mix(const Matrix& qkv, Index batch, Index length, AttentionOptions options, Cache* cache) const {
    const Index heads = config_.num_heads, kv_heads = config_.kv_heads;
    const auto all = qkv.heads(0, heads + 2 * kv_heads, config_.head_size, batch, length);
    const auto q = all.slice(1, 0, heads);
    const auto k = all.slice(1, heads, kv_heads);
    const auto v = all.slice(1, heads + kv_heads, kv_heads);
    const Index past = cache ? cache->length() : 0;

    if (cache && !options.query_starts.empty())
      throw ArgumentError(op, ": a ragged batch cannot use a cache");
    if (cache && !options.query_offset) options.query_offset = past;
    const Shape<4> keys{batch, kv_heads, past + length, config_.head_size};
    detail::check_attention(op, q.shape(), keys, keys, options);

    const std::vector<Index> places = positions(past, length, options);
    const Index count = places.empty() ? 0 : *std::max_element(places.begin(), places.end()) + 1;
    backend_.rope(all.slice(1, 0, heads + kv_heads), rotations_.covering(count, backend_), places);
    if (!cache) return backend_.grouped_attention(q, k, v, options);
    if constexpr (InferenceBackend<B>) {
      return cache->append(backend_, k.shape(), [&](const auto& all_keys, const auto& all_values) {
        backend_.copy(k, all_keys.slice(2, past, length));
        backend_.copy(v, all_values.slice(2, past, length));
        return backend_.grouped_attention(q, all_keys, all_values, options);
      });
    }
    throw ArgumentError(op, ": training cannot use a cache");
  }

  /// Each sequence of a ragged batch counts from 0.
  static std::vector<Index> positions(Index past, Index length, const AttentionOptions& options) {
    std::vector<Index> result = consecutive_positions(length, past);
    const std::span<const Index> starts = options.query_starts;
    for (std::size_t s = 1; s < starts.size(); ++s)
      std::iota(result.begin() + starts[s - 1], result.begin() + starts[s], Index{0});
    return result;
  }

  RopeAttentionConfig config_;
  B backend_;
  RotationCache<B> rotations_;
  typename B::Linear qkv_, output_;
};

}  // namespace attend::inline ATTEND_ISA
