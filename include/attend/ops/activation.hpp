#pragma once

#include "attend/cpu/kernels/softmax.hpp"
#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {

/// Softmax along `axis`. Values that are all -infinity give zeros, as a fully masked row does in attention.
void softmax_into(TensorLike auto&& out, const TensorLike auto& x, int axis = -1,
                  Executor& executor = default_executor()) {
  constexpr int rank = rank_of<decltype(x)>;
  if (axis < -rank || axis >= rank)
    throw ArgumentError("softmax: ", shape_text(const_view(x).shape()), " has no axis ", axis);
  const auto kernel = [&](auto to, auto from) {
    if constexpr (rank > 1) {
      if (axis != -1 && axis != rank - 1) {
        return cpu::softmax_columns(from.transpose(axis, -2), to.transpose(axis, -2), executor);
      }
    }
    cpu::softmax_rows(from, to, executor);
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
  using T = ScalarOf<decltype(x)>;
  using V = simd::Vec<Wide<T>>;
  const auto apply = [](T* to, const T* from, Index count) {
    for (Index i = 0; i < count; i += V::size)
      simd::gelu(V::load(from + i, count - i)).store(to + i, count - i);
  };
  const auto kernel = [&](auto to, auto from) {
    if (to.contiguous() && from.contiguous()) {
      parallel_ranges(executor, to.size(), 1, [&](Index begin, Index end) {
        apply(to.data() + begin, from.data() + begin, end - begin);
      });
    } else {
      const Index width = to.shape(-1);
      cpu::for_each_row(
          executor, [=](T* y, const T* row) { apply(y, row, width); }, to, from);
    }
  };
  operands::map("gelu", attend::view(out), const_view(x), operands::Accepts::rows_in_place, executor, kernel);
}

auto gelu(const TensorLike auto& x, Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::gelu_into(out, x, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
