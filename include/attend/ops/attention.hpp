#pragma once

#include "attend/core/tensor.hpp"
#include "attend/ops/attention_checks.hpp"
#include "attend/ops/operands.hpp"
#include "attend/runtime/thread_pool.hpp"

namespace attend::inline ATTEND_ISA {
namespace attention_call {

/// A view of rank 2 is one head, and one of rank 3 is one sequence.
template <class T, int Rank>
TensorView<T, 4> heads_first(TensorView<T, Rank> x, Layout layout) {
  static_assert(Rank >= 2 && Rank <= 4, "attention takes tensors of rank 2, 3 or 4");
  if constexpr (Rank == 2) {
    return x.unsqueeze(0).unsqueeze(0);
  } else if constexpr (Rank == 3) {
    return heads_first(x.unsqueeze(0), layout);
  } else {
    return layout == Layout::heads_first ? x : x.transpose(1, 2);
  }
}

template <Real T, int Rank>
Shape<Rank> output_shape(TensorView<const T, Rank> q, TensorView<const T, Rank> v) {
  Shape<Rank> shape = q.shape();
  shape.back() = v.shape(-1);
  return shape;
}

template <Real T, int Rank>
AttentionProblem<T> problem_of(TensorView<T, Rank> out, TensorView<const T, Rank> q,
                               TensorView<const T, Rank> k, TensorView<const T, Rank> v,
                               const AttentionOptions& options) {
  const Layout layout = options.layout;
  return {heads_first(q, layout), heads_first(k, layout), heads_first(v, layout), heads_first(out, layout),
          options};
}

/// Checks a call by its shapes and addresses. Returns whether the output lies apart from every input.
template <Real T, int Rank>
bool check(const char* op, TensorView<T, Rank> out, TensorView<const T, Rank> q, TensorView<const T, Rank> k,
           TensorView<const T, Rank> v, const AttentionOptions& options) {
  const AttentionProblem<T> problem = problem_of(out, q, k, v, options);
  detail::check_attention(op, problem.q.shape(), problem.k.shape(), problem.v.shape(), options);
  operands::check_output(op, out, output_shape(q, v));

  const auto overlaps_an_input = [&](Addresses written) {
    bool overlaps = may_overlap(written, q) || may_overlap(written, k) || may_overlap(written, v);
    const auto compare = [&](Addresses mask) { overlaps = overlaps || may_overlap(written, mask); };
    options.additive_mask.visit_anywhere(compare);
    options.keep_mask.visit_anywhere(compare);
    options.key_mask.visit_anywhere(compare);
    return overlaps;
  };
  options.weights.visit_anywhere([&](auto weights) {
    operands::check_output(op, weights, weights.shape());
    if (overlaps_an_input(weights) || may_overlap(weights, out))
      throw ArgumentError(op, ": weights overlaps another argument");
  });
  return !overlaps_an_input(out);
}

template <Real T, int Rank>
void run(const char* op, TensorView<T, Rank> out, TensorView<const T, Rank> q, TensorView<const T, Rank> k,
         TensorView<const T, Rank> v, const AttentionOptions& options, Executor& executor) {
  const bool apart = check(op, out, q, k, v, options);
  const AttentionProblem<T> problem = problem_of(out, q, k, v, options);

  // The kernel wants contiguous rows, and an output that it can write while it still reads.
  using Input = operands::Input<T, 4>;
  const Input queries(problem.q, operands::Accepts::rows, executor),
      keys(problem.k, operands::Accepts::rows, executor),
      values(problem.v, operands::Accepts::rows, executor);
  const bool direct = operands::has_contiguous_rows(out) && apart;
  Tensor<T, 4> dense;
  if (!direct) dense = Tensor<T, 4>::uninitialized(problem.out.shape());
  cpu::table<cpu::AttentionKernels<T>>().attend(
      AttentionProblem<T>{*queries, *keys, *values, direct ? problem.out : dense.view(), options}, executor);
  if (!direct) cpu::copy(const_view(dense), problem.out, executor);
}

template <Real T, int Rank>
Tensor<T, Rank> run(const char* op, TensorView<const T, Rank> q, TensorView<const T, Rank> k,
                    TensorView<const T, Rank> v, const AttentionOptions& options, Executor& executor) {
  auto out = Tensor<T, Rank>::uninitialized(output_shape(q, v));
  run(op, out.view(), q, k, v, options, executor);
  return out;
}

}  // namespace attention_call

/// softmax(Q K' * scale + masks) V, for Q [batch, heads, queries, size], K [batch, kv_heads, keys, size] and
/// V [batch, kv_heads, keys, value_size]. The result is [batch, heads, queries, value_size]. `kv_heads`
/// divides `heads`, and neighbouring query heads share a KV head. Leading axes may be left out.
auto scaled_dot_product_attention(const TensorLike auto& q, const TensorLike auto& k,
                                  const TensorLike auto& v, const AttentionOptions& options = {},
                                  Executor& executor = default_executor()) {
  return attention_call::run("scaled_dot_product_attention", const_view(q), const_view(k), const_view(v),
                             options, executor);
}

void scaled_dot_product_attention_into(TensorLike auto&& out, const TensorLike auto& q,
                                       const TensorLike auto& k, const TensorLike auto& v,
                                       const AttentionOptions& options = {},
                                       Executor& executor = default_executor()) {
  attention_call::run("scaled_dot_product_attention", attend::view(out), const_view(q), const_view(k),
                      const_view(v), options, executor);
}

/// The same operation, under the name that says K and V have fewer heads than Q.
auto grouped_query_attention(const TensorLike auto& q, const TensorLike auto& k, const TensorLike auto& v,
                             const AttentionOptions& options = {}, Executor& executor = default_executor()) {
  return attention_call::run("grouped_query_attention", const_view(q), const_view(k), const_view(v), options,
                             executor);
}

void grouped_query_attention_into(TensorLike auto&& out, const TensorLike auto& q, const TensorLike auto& k,
                                  const TensorLike auto& v, const AttentionOptions& options = {},
                                  Executor& executor = default_executor()) {
  attention_call::run("grouped_query_attention", attend::view(out), const_view(q), const_view(k),
                      const_view(v), options, executor);
}

}  // namespace attend::inline ATTEND_ISA
