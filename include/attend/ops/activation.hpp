#pragma once

#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {
namespace softmax_call {

/// Along the axis before the contiguous rows. Threads take strips of columns.
template <class T, int Rank>
void across_rows(TensorView<T, Rank> y, TensorView<const T, Rank> x, Executor& executor) {
  constexpr Index strip = 256;
  const Index width = x.shape(-1), strips = ceil_div(width, strip);
  const Index cost = x.shape(-2) * std::min(width, strip);
  parallel_ranges(executor, cpu::outer_size<2>(x) * strips, cost, [&](Index task, Index end) {
    for (; task < end; ++task) {
      const Index first = task % strips * strip;
      const auto part = [&](auto all) {
        return cpu::inner_view<2>(all, task / strips).slice(1, first, std::min(strip, width - first));
      };
      cpu::row_kernels<T>().softmax_of_columns(part(y), part(x));
    }
  });
}

}  // namespace softmax_call

/// Softmax along `axis`. Values that are all -infinity give zeros, as a fully masked row does in attention.
void softmax_into(TensorLike auto&& out, const TensorLike auto& x, int axis = -1,
                  Executor& executor = default_executor()) {
  constexpr int rank = rank_of<decltype(x)>;
  if (axis < -rank || axis >= rank)
    throw ArgumentError("softmax: ", shape_text(const_view(x).shape()), " has no axis ", axis);
  const auto kernel = [&](auto to, auto from) {
    if constexpr (rank > 1) {
      if (axis != -1 && axis != rank - 1) {
        return softmax_call::across_rows(to.transpose(axis, -2), from.transpose(axis, -2), executor);
      }
    }
    cpu::for_each_block(executor, cpu::row_kernels<ScalarOf<decltype(x)>>().softmax, to, from);
  };
  operands::map("softmax", attend::view(out), const_view(x), operands::Accepts::rows_in_place, executor,
                kernel);
}

auto softmax(const TensorLike auto& x, int axis = -1, Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::softmax_into(out, x, axis, executor);
  return out;
}

/// The exact GELU, x * Phi(x), of each element.
void gelu_into(TensorLike auto&& out, const TensorLike auto& x, Executor& executor = default_executor()) {
  const auto apply = cpu::row_kernels<ScalarOf<decltype(x)>>().gelu;
  const auto kernel = [&](auto to, auto from) {
    if (!to.contiguous() || !from.contiguous()) return cpu::for_each_block(executor, apply, to, from);
    parallel_ranges(executor, to.size(), 1, [&](Index begin, Index end) {  // rows may be few, or short
      apply({to.data() + begin, {1, end - begin}}, {from.data() + begin, {1, end - begin}});
    });
  };
  operands::map("gelu", attend::view(out), const_view(x), operands::Accepts::rows_in_place, executor, kernel);
}

auto gelu(const TensorLike auto& x, Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::gelu_into(out, x, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
