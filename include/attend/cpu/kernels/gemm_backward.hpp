// The gradients of a linear layer are two more calls of the same GEMM.
#pragma once

#include "attend/cpu/copy.hpp"
#include "attend/cpu/kernels/gemm.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// The columns of a matrix as the rows of a parameter. The matrix must outlive the result.
template <class T>
Parameter<T> transposed(TensorView<const T, 2> x) {
  return {x.shape(1), x.shape(0), [x](Index first, Index count, T* out) {
            copy_transposed(x.transpose().slice(0, first, count), TensorView<T, 2>(out, {count, x.shape(0)}));
          }};
}

/// For y = x W' + b, with x [rows, inputs] and the gradient dy [rows, outputs]: adds to the gradients of W
/// and b, which may be stored in parts. Each is summed over the rows in order, whatever the threads.
template <class Dot>
class WeightGradients {
  using Scalar = typename Dot::Scalar;
  using View = TensorView<Scalar, 2>;
  using ConstView = TensorView<const Scalar, 2>;

 public:
  WeightGradients(ConstView x, ConstView dy, Executor& executor)
      : executor_(executor),
        x_(PackedWeights<Dot>::for_one_use(transposed(x), {}, executor)),
        memory_(dy.shape(1) * padded_stride<Scalar>(dy.shape(0))),
        dy_(memory_.data(), dy.transpose().shape(), {padded_stride<Scalar>(dy.shape(0)), 1}) {
    cpu::copy(dy.transpose(), dy_, executor);
  }

  /// `gradient` is the rows of W from the output `first`.
  void add_to_weight(View gradient, Index first) const {
    const ConstView before = gradient;
    gemm(ConstView(dy_.slice(0, first, gradient.shape(0))), x_, gradient, {.residual = &before}, executor_);
  }

  /// `gradient` is one row: the biases from the output `first`.
  void add_to_bias(View gradient, Index first) const {
    using V = simd::Vec<Scalar>;
    parallel_ranges(executor_, gradient.size(), dy_.shape(1), [&](Index i, Index end) {
      for (; i < end; ++i)
        gradient(0, i) +=
            sum_lanes(&dy_(first + i, 0), dy_.shape(1), [](V v, V sum) { return sum + v; }).sum();
    });
  }

 private:
  Executor& executor_;
  PackedWeights<Dot> x_;
  Scratch<Scalar> memory_;
  View dy_;  // transposed
};

}  // namespace attend::inline ATTEND_ISA::cpu
