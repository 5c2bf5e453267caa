#pragma once

#include <algorithm>

#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {
namespace matmul_call {

/// A vector counts as one row on the left and as one column on the right, and the result lacks that axis.
template <class T, int RankA, int RankB>
auto output_shape(TensorView<const T, RankA> a, TensorView<const T, RankB> b) {
  static_assert(RankA > 1 || RankB > 1, "a tensor cannot hold the product of two vectors: unsqueeze one");
  constexpr int batch = std::max({RankA, RankB, 2}) - 2;
  const auto fail = [&](const auto&... reason) {
    throw ArgumentError("matmul: cannot multiply ", shape_text(a.shape()), " by ", shape_text(b.shape()),
                        ": ", reason...);
  };
  if (const Index depth = b.shape(RankB > 1 ? -2 : -1); a.shape(-1) != depth) {
    fail("the inner sizes are ", a.shape(-1), " and ", depth);
  }
  Shape<batch + (RankA > 1) + (RankB > 1)> shape;
  for (int axis = 0; axis < batch; ++axis) {
    const int back = axis - batch - 2;
    const Index left = -back <= RankA ? a.shape(back) : 1;
    const Index right = -back <= RankB ? b.shape(back) : 1;
    if (left != right && left != 1 && right != 1)
      fail("the batch sizes ", left, " and ", right, " do not broadcast");
    shape[axis] = left == 1 ? right : left;
  }
  if constexpr (RankA > 1) shape[batch] = a.shape(-2);
  if constexpr (RankB > 1) shape.back() = b.shape(-1);
  return shape;
}

/// The shapes are known to fit.
template <Real T, int Rank, int RankA, int RankB>
void run(TensorView<T, Rank> out, TensorView<const T, RankA> a, TensorView<const T, RankB> b,
         const Wide<T>* bias, Executor& executor) {
  using operands::Accepts;
  if constexpr (RankA == 1) {
    run(out.unsqueeze(-2), a.unsqueeze(0), b, bias, executor);
  } else if constexpr (RankB == 1) {
    run(out.unsqueeze(-1), a, b.unsqueeze(-1), bias, executor);
  } else {
    const operands::Input left(a, Accepts::rows, executor, out);
    const bool by_columns = b.stride(-2) == 1 || (b.stride(-1) != 1 && b.shape(-1) == 1);
    const operands::Input right(by_columns ? b.transpose() : b, Accepts::rows, executor, out);
    const auto batched = [&](auto x) {
      Shape<Rank> shape = out.shape();
      std::copy_n(x.shape().end() - 2, 2, shape.end() - 2);
      return x.broadcast(shape);
    };
    const auto as = batched(*left);
    const auto bs = batched(by_columns ? (*right).transpose() : *right);
    const auto matmul = cpu::table<cpu::MatmulKernels<T>>().multiply;
    operands::write(out, executor, [&](TensorView<T, Rank> ys) {
      const Index rows = cpu::outer_size<1>(ys);
      if (cpu::outer_size<2>(b) == 1 && cpu::run_length(as) == rows && cpu::run_length(ys) == rows) {
        // One B for evenly spaced rows is one product.
        const auto all_rows = [&]<class U>(TensorView<U, Rank> x) {
          return TensorView<U, 2>(x.data(), {rows, x.shape(-1)}, {x.stride(cpu::run_axis(ys)), 1});
        };
        return matmul({all_rows(as), cpu::inner_view<2>(bs, 0), bias, all_rows(ys)}, executor);
      }
      const Index products = cpu::outer_size<2>(ys);
      const auto multiply = [&](Index i, Index end, Executor& threads) {
        for (; i < end; ++i) {
          matmul({cpu::inner_view<2>(as, i), cpu::inner_view<2>(bs, i), bias, cpu::inner_view<2>(ys, i)},
                 threads);
        }
      };
      if (products < 2 * executor.workers()) return multiply(0, products, executor);
      const Index cost = b.shape(-2) * b.shape(-1) * ceil_div(ys.shape(-2), 16);
      parallel_ranges(executor, products, cost, [&](Index begin, Index end) {
        InlineExecutor here;
        multiply(begin, end, here);
      });
    });
  }
}

template <class T, int Rank>
Shape<Rank> linear_shape(TensorView<const T, Rank> x, TensorView<const T, 2> weight) {
  if (x.shape(-1) != weight.shape(1)) {
    throw ArgumentError("linear: the input is ", shape_text(x.shape()), ", but the weight ",
                        shape_text(weight.shape()), " takes rows of ", weight.shape(1));
  }
  Shape<Rank> shape = x.shape();
  shape.back() = weight.shape(0);
  return shape;
}

}  // namespace matmul_call

/// [..., m, k] times [..., k, n] gives [..., m, n]. Leading axes broadcast. One operand may be a vector.
void matmul_into(TensorLike auto&& out, const TensorLike auto& a, const TensorLike auto& b,
                 Executor& executor = default_executor()) {
  operands::check_output("matmul", attend::view(out),
                         matmul_call::output_shape(const_view(a), const_view(b)));
  matmul_call::run(attend::view(out), const_view(a), const_view(b), nullptr, executor);
}

auto matmul(const TensorLike auto& a, const TensorLike auto& b, Executor& executor = default_executor()) {
  auto out = operands::result(a, matmul_call::output_shape(const_view(a), const_view(b)));
  attend::matmul_into(out, a, b, executor);
  return out;
}

/// x W' + bias, for x [..., inputs] and W [outputs, inputs].
void linear_into(TensorLike auto&& out, const TensorLike auto& x, const TensorLike auto& weight,
                 const OptionalVector& bias = {}, Executor& executor = default_executor()) {
  const auto y = attend::view(out);
  operands::check_output("linear", y, matmul_call::linear_shape(const_view(x), const_view(weight)));
  const operands::Vector<Wide<ScalarOf<decltype(x)>>> biases("linear", "bias", bias, y.shape(-1), y);
  matmul_call::run(y, const_view(x), const_view(weight).transpose(), biases.data(), executor);
}

auto linear(const TensorLike auto& x, const TensorLike auto& weight, const OptionalVector& bias = {},
            Executor& executor = default_executor()) {
  auto out = operands::result(x, matmul_call::linear_shape(const_view(x), const_view(weight)));
  attend::linear_into(out, x, weight, bias, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
