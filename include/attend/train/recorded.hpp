// What `Recording` works on: activations that can hold a gradient. `Steps` is a back end's `Training`.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "attend/core/heads.hpp"
#include "attend/train/tape.hpp"

namespace attend::inline ATTEND_ISA::recorded {

template <class Steps>
struct Node {
  using Values = typename Steps::Matrix;

  Values value;
  RowIds ids;
  bool needs_gradient = false;  ///< a trainable variable went into it
  std::optional<Values> gradient{};

  Values blank(const Steps& steps) const { return steps.blank(value.rows(), value.columns()); }

  /// The gradient so far, to add to.
  Values& sums(const Steps& steps) {
    return gradient ? *gradient : gradient.emplace(steps.zeros(value.rows(), value.columns()));
  }

  void add(const Values& more, const Steps& steps) {
    if (!needs_gradient) return;
    if (gradient) return steps.finish(*gradient, more, {.residual = &*gradient});
    steps.finish(gradient.emplace(blank(steps)), more, {});
  }
  void add(Values&& more, const Steps& steps) {
    if (gradient || !needs_gradient) return add(more, steps);
    gradient = std::move(more);
  }
};

/// Some heads of a matrix, as [batch, heads, length, size].
template <class Steps>
struct Heads : Steps::Heads {
  using View = typename Steps::Heads;
  std::shared_ptr<Node<Steps>> node;

  Heads slice(int axis, Index first, Index count) const { return {View::slice(axis, first, count), node}; }

  /// The same places of the matrix's gradient.
  View gradient(const Steps& steps) const {
    return node->sums(steps).part(this->data() - node->value.data(), this->shape(), this->strides());
  }
};

/// Activations, [tokens, width]. Copies refer to the same values.
template <class Steps>
struct Matrix : HeadsOfRows<Matrix<Steps>> {
  std::shared_ptr<Node<Steps>> node;

  Index rows() const { return node->value.rows(); }
  Index columns() const { return node->value.columns(); }
  Shape<2> shape() const { return {rows(), columns()}; }
  Index stride() const { return node->value.stride(); }
  Heads<Steps> part(Index offset, const Shape<4>& shape, const Shape<4>& strides) const {
    return {node->value.part(offset, shape, strides), node};
  }
};

}  // namespace attend::inline ATTEND_ISA::recorded
