#pragma once

#include <concepts>
#include <functional>
#include <span>

#include "attend/backend/attention_options.hpp"
#include "attend/backend/epilogue.hpp"
#include "attend/backend/parameter.hpp"
#include "attend/backend/token_batch.hpp"
#include "attend/runtime/executor.hpp"

namespace attend::inline ATTEND_ISA {

/// What a model is written against: a few coarse operations that are already fused. A `Matrix` is
/// activations, [tokens, width], `Heads` is a view of some as [batch, heads, length, size], and `Linear`,
/// `Table` and `Norm` are weights in the form that the back end wants them. The models check shapes, so a
/// back end need not. Only a back end that trains applies dropout.
template <class B>
concept Backend = requires(const B& backend, const Parameter<typename B::Scalar>& parameter,
                           const typename B::Matrix& x, const typename B::Linear& linear,
                           const typename B::Heads& heads, const AttentionOptions& options, double dropout) {
  { backend.executor() } -> std::same_as<Executor&>;
  { backend.pack_linear(parameter, parameter) } -> std::same_as<typename B::Linear>;
  // With the id of a padding row, which is never trained.
  { backend.pack_table(parameter, TokenId()) } -> std::same_as<typename B::Table>;
  { backend.pack_norm(parameter, parameter, 1e-5, true) } -> std::same_as<typename B::Norm>;

  { backend.upload(TensorView<const typename B::Scalar, 2>()) } -> std::same_as<typename B::Matrix>;
  { backend.download(x) } -> std::same_as<Tensor<typename B::Scalar, 2>>;

  // The table's rows, plus a residual.
  backend.embed(std::span<const TokenId>(), backend.pack_table(parameter), &x);
  backend.select_rows(x, std::span<const Index>());
  backend.norm(x, backend.pack_norm(parameter, parameter, 1e-5, true));
  backend.linear(x, linear, Epilogue<typename B::Matrix>());
  backend.dropout(backend.linear(x, linear), dropout);

  // Self-attention on [Q | K | V], with this many heads.
  backend.attention(x, Index(), options, dropout);
  // Q over K and V, which may have fewer heads and more tokens.
  backend.grouped_attention(heads, heads, heads, options, dropout);
  // In place, by tables of cos and sin [length, pairs], with interleaved pairs or not.
  backend.rope(heads, TensorView<const float, 2>(), TensorView<const float, 2>(), true);
  // The same by tables that the back end keeps, and the row of each token in them.
  { backend.pack_rotation({}, {}, true) } -> std::same_as<typename B::Rotation>;
  backend.rope(heads, backend.pack_rotation({}, {}, true), std::span<const Index>());
};

/// A back end whose weights never change, so that a model may fold them, and keep a cache.
template <class B>
concept InferenceBackend =
    Backend<B> && requires(const B& backend, const typename B::Matrix& x, const typename B::Linear& linear,
                           const typename B::Heads& heads) {
      // Straight from, and into, the caller's contiguous rows.
      backend.linear_from(TensorView<const typename B::Scalar, 2>(), linear);
      backend.linear_into(TensorView<typename B::Scalar, 2>(), x, linear);
      // Room for a cache, as [batch, heads, length, size].
      { backend.store(Shape<4>()) } -> std::same_as<typename B::Store>;
      backend.copy(heads, heads);
      // From a function that gives a batch's Matrix, one that gives its values on the host.
      backend.serve(std::function<typename B::Matrix(const TokenBatch&)>());
      { B::limits } -> std::convertible_to<BatchLimits>;
    };

/// One that can attend to a layer's input in place of its keys and values.
template <class B>
concept SharesKeys = InferenceBackend<B> && requires(const B& backend, const typename B::Matrix& x) {
  // Each head's columns through that head's own weights.
  backend.linear_per_head(x, std::span<const typename B::Linear>());
  // Queries [rows, heads * width] over one head whose keys and values are both x.
  backend.shared_key_attention(x, x, AttentionOptions());
};

/// One whose layers can suit their rounding to a sample. A model that is built on `calibrating()` must run
/// once on that sample before any other use, if that back end `calibrates()`.
template <class B>
concept Calibrates = InferenceBackend<B> && requires(const B& backend) {
  { backend.calibrating() } -> std::same_as<B>;
  { backend.calibrates() } -> std::same_as<bool>;
};

/// A linear layer in the most accurate form that the back end has at its precision, which may be slower.
template <Backend B>
typename B::Linear pack_fine_linear(const B& b, const Parameter<typename B::Scalar>& weight,
                                    const Parameter<typename B::Scalar>& bias) {
  if constexpr (requires { b.pack_fine_linear(weight, bias); }) {
    return b.pack_fine_linear(weight, bias);
  } else {
    return b.pack_linear(weight, bias);
  }
}

// Two pairs of operations that a back end may fuse, by having a member of the same name.

/// The norm of the sum of one to three tables' rows.
template <Backend B>
typename B::Matrix embed_norm(const B& b, std::span<const Lookup<const typename B::Table*>> lookups,
                              const typename B::Norm& norm) {
  if constexpr (requires { b.embed_norm(lookups, norm); }) {
    return b.embed_norm(lookups, norm);
  } else {
    auto x = b.embed(lookups.front().ids, *lookups.front().table, nullptr);
    for (const auto& [ids, table] : lookups.subspan(1)) x = b.embed(ids, *table, &x);
    return b.norm(x, norm);
  }
}

template <Backend B>
typename B::Matrix linear_norm(const B& b, const typename B::Matrix& x, const typename B::Linear& weights,
                               const Epilogue<typename B::Matrix>& epilogue, const typename B::Norm& norm) {
  if constexpr (requires { b.linear_norm(x, weights, epilogue, norm); }) {
    return b.linear_norm(x, weights, epilogue, norm);
  } else {
    return b.norm(b.linear(x, weights, epilogue), norm);
  }
}

}  // namespace attend::inline ATTEND_ISA
