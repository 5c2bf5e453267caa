#pragma once

#include <concepts>
#include <span>

#include "attend/core/attention_options.hpp"
#include "attend/core/epilogue.hpp"
#include "attend/core/parameter.hpp"

namespace attend {

/// What a model is written against: a few coarse operations that are already fused. A `Matrix` is
/// activations, [tokens, width], and `Linear`, `Table` and `Norm` are weights in the form that the back end
/// wants them. The models check shapes, so a back end need not.
template <class B>
concept Backend = requires(const B& backend, const Parameter<typename B::Scalar>& parameter,
                           const typename B::Matrix& x, const typename B::Linear& linear,
                           const AttentionOptions& options) {
  { backend.pack_linear(parameter, parameter) } -> std::same_as<typename B::Linear>;
  { backend.pack_table(parameter) } -> std::same_as<typename B::Table>;
  { backend.pack_norm(parameter, parameter, 1e-5, true) } -> std::same_as<typename B::Norm>;

  { backend.upload(TensorView<const typename B::Scalar, 2>()) } -> std::same_as<typename B::Matrix>;
  { backend.download(x) } -> std::same_as<Tensor<typename B::Scalar, 2>>;

  // The table's rows, plus a residual.
  backend.embed(std::span<const TokenId>(), backend.pack_table(parameter), &x);
  backend.select_rows(x, std::span<const Index>());
  backend.norm(x, backend.pack_norm(parameter, parameter, 1e-5, true));
  backend.linear(x, linear, Epilogue<typename B::Matrix>());
  // Each head's columns through that head's own weights.
  backend.linear_per_head(x, std::span<const typename B::Linear>());

  // Self-attention on [Q | K | V], with this many heads.
  backend.attention(x, Index(), options);
  // Queries [rows, heads * width] over one head whose keys and values are both x.
  backend.shared_key_attention(x, x, options);
};

}  // namespace attend
