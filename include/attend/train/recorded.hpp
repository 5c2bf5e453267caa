// What the recording back end works on: activations that can hold a gradient, and weights that follow their
// variables.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "attend/cpu/backend.hpp"
#include "attend/cpu/elementwise.hpp"
#include "attend/cpu/gemm_backward.hpp"

namespace attend::inline ATTEND_ISA::recorded {

/// Numbers the rows of a matrix within its whole batch, so that dropout does not depend on how that was
/// split.
using RowIds = std::shared_ptr<const std::vector<Index>>;

template <Real T>
struct Node {
  using Values = typename Cpu<T>::Matrix;
  using View = TensorView<Wide<T>, 2>;

  Values value;
  RowIds ids;
  bool needs_gradient = false;  ///< a trainable variable went into it
  std::optional<Values> gradient{};

  Values blank() const { return Values(value.rows(), value.view().shape(1)); }

  /// The gradient so far, to add to.
  View sums(Executor& executor) {
    if (!gradient)
      cpu::map_vectors(executor, gradient.emplace(blank()).view(), [](Index, Index) { return V::zero(); });
    return gradient->view();
  }

  void add(View more, Executor& executor) {
    if (!needs_gradient) return;
    if (gradient)
      return cpu::map_vectors(
          executor, gradient->view(), [](Index, Index, V a, V b) { return a + b; }, gradient->view(), more);
    cpu::map_vectors(
        executor, gradient.emplace(blank()).view(), [](Index, Index, V a) { return a; }, more);
  }
  void add(Values&& more, Executor& executor) {
    if (gradient || !needs_gradient) return add(more.view(), executor);
    gradient = std::move(more);
  }

 private:
  using V = simd::Vec<Wide<T>>;
};

/// Some heads of a matrix, as [batch, heads, length, size].
template <Real T>
struct Heads : TensorView<Wide<T>, 4> {
  using View = TensorView<Wide<T>, 4>;
  std::shared_ptr<Node<T>> node;

  Heads slice(int axis, Index first, Index count) const { return {View::slice(axis, first, count), node}; }

  /// The same places of the matrix's gradient.
  View gradient(Executor& executor) const {
    return {node->sums(executor).data() + (this->data() - node->value.view().data()), this->shape(),
            this->strides()};
  }
};

/// Activations, [tokens, width]. Copies refer to the same values.
template <Real T>
struct Matrix {
  std::shared_ptr<Node<T>> node;

  Index rows() const { return node->value.rows(); }
  TensorView<const Wide<T>, 2> view() const { return node->value.view(); }
  Heads<T> heads(Index first, Index count, Index size, Index batch, Index length) const {
    return {node->value.heads(first, count, size, batch, length), node};
  }
};

/// The gradient of a parameter that is one variable, or null if it is not trained.
template <class T>
T* gradient_of(const Parameter<T>& parameter) {
  return parameter.trainable() ? parameter.variables.front()->gradient().data() : nullptr;
}

/// A linear layer, packed for the forward product and for the backward one whenever its variables have
/// changed.
template <Real T>
class Linear {
  using Scalar = Wide<T>;
  using Dot = simd::Fastest<simd::DotFor<T>>;

 public:
  Linear(Parameter<Scalar> weight, Parameter<Scalar> bias)
      : weight_(std::move(weight)), bias_(std::move(bias)) {}

  Index inputs() const { return weight_.columns; }
  bool trainable() const { return weight_.trainable() || bias_.trainable(); }

  const cpu::PackedWeights<Dot>& forward(Executor& executor) {
    if (is_stale(forward_version_)) forward_.pack(weight_, bias_, executor);
    return forward_;
  }

  const cpu::PackedWeights<Dot>& backward(Executor& executor) {
    if (!is_stale(backward_version_)) return backward_;
    if (weight_.variables.size() == 1) {
      backward_.pack(cpu::transposed(weight_.variables.front()->values()), {}, executor);
    } else {
      backward_.pack(cpu::transposed(const_view(weight_.tensor())), {}, executor);
    }
    return backward_;
  }

  void add_gradients(TensorView<const Scalar, 2> x, TensorView<const Scalar, 2> dy,
                     Executor& executor) const {
    if (!trainable()) return;
    const cpu::WeightGradients<Dot> gradients(x, dy, executor);
    for (Index first = 0; const auto& part : weight_.variables) {
      if (part->trainable()) gradients.add_to_weight(part->gradient(), first);
      first += part->values().shape(0);
    }
    for (Index first = 0; const auto& part : bias_.variables) {
      if (part->trainable()) gradients.add_to_bias(part->gradient(), first);
      first += part->values().size();
    }
  }

 private:
  bool is_stale(std::optional<std::uint64_t>& packed) const {
    const std::uint64_t now = weight_.version() + bias_.version();
    return std::exchange(packed, now) != now;
  }

  Parameter<Scalar> weight_, bias_;
  cpu::PackedWeights<Dot> forward_, backward_;
  std::optional<std::uint64_t> forward_version_, backward_version_;
};

}  // namespace attend::inline ATTEND_ISA::recorded
