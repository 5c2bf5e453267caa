#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "attend/cpu/attention_backward.hpp"
#include "attend/cpu/norm_backward.hpp"
#include "attend/ops/attention_checks.hpp"
#include "attend/train/tape.hpp"

namespace attend::inline ATTEND_ISA {

/// The back end for training. It runs each operation on `Cpu<T>` and records the step that undoes it, so a
/// model needs no backward code of its own. With T = bfloat16 only the products are narrow.
///
///     backend.start({.seed = step});
///     const auto logits = model.forward(...);
///     backend.backward(logits, cross_entropy(backend.download(logits), labels).gradient);
///     optimizer.step(learning_rate);
///
/// Copies share one tape, so use a back end and its models from one thread at a time. What attention options
/// refer to, masks and starts, must live until `backward`.
template <Real T = float>
class Recording {
 public:
  using Scalar = Wide<T>;
  using Matrix = recorded::Matrix<T>;
  using Heads = recorded::Heads<T>;
  using Linear = std::shared_ptr<recorded::Linear<T>>;

  struct Table {
    Parameter<Scalar> rows;
    TokenId padding = -1;  ///< this row gets no gradient
  };

  struct Norm {
    Parameter<Scalar> gain, bias;
    double epsilon = 0;
    bool centered = true;
  };

  explicit Recording(std::shared_ptr<Executor> executor = shared_executor()) : inner_(std::move(executor)) {}

  Executor& executor() const { return inner_.executor(); }

  /// Begins a forward pass, and forgets any that was not taken backward.
  void start(const PassOptions& options = {}) const { tape_->start(options); }

  /// Given the gradient of `output`, adds to those of the variables that went into it.
  void backward(const Matrix& output, const TensorLike auto& gradient) const {
    if (const_view(gradient).shape() != output.view().shape()) {
      throw ArgumentError("backward: got a gradient of ", shape_text(const_view(gradient).shape()), " for ",
                          shape_text(output.view().shape()));
    }
    output.node->add(inner_.upload(const_view(gradient)), executor());
    tape_->run_backward();
  }

  Linear pack_linear(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias = {}) const {
    if (bias && bias.rows * bias.columns != weight.rows)
      throw ArgumentError("linear: got ", bias.rows * bias.columns, " biases for ", weight.rows, " outputs");
    return std::make_shared<recorded::Linear<T>>(weight, bias);
  }
  Table pack_table(const Parameter<Scalar>& table, TokenId padding = -1) const { return {table, padding}; }
  Norm pack_norm(const Parameter<Scalar>& gain, const Parameter<Scalar>& bias, double epsilon,
                 bool centered) const {
    return {gain, bias, epsilon, centered};
  }

  template <class U>
  Matrix upload(TensorView<const U, 2> values) const {
    return result(inner_.upload(values), tape_->new_rows(values.shape(0)), false, [](Values&) {});
  }
  Tensor<Scalar, 2> download(const Matrix& x) const { return inner_.download(x.node->value); }

  Matrix embed(std::span<const TokenId> ids, const Table& table, const Matrix* residual = nullptr) const {
    const NodePointer added = node_of(residual, "embed", {std::ssize(ids), table.rows.columns});
    return result(inner_.embed(ids, table.rows, added ? &added->value : nullptr),
                  tape_->new_rows(std::ssize(ids)), table.rows.trainable() || needs_gradient(added),
                  [=, &threads = executor(), ids = std::vector(ids.begin(), ids.end())](Values& dy) {
                    Scalar* gradient = recorded::gradient_of(table.rows);
                    for (Index i = 0; gradient && i < std::ssize(ids); ++i) {
                      if (ids[i] != table.padding)
                        add_row(gradient + ids[i] * table.rows.columns, dy.view()[i]);
                    }
                    if (added) added->add(std::move(dy), threads);
                  });
  }

  Matrix select_rows(const Matrix& x, std::span<const Index> rows) const {
    Values selected = inner_.select_rows(x.node->value, rows);
    auto ids = std::make_shared<std::vector<Index>>();
    for (const Index row : rows) ids->push_back((*x.node->ids)[row]);
    return result(std::move(selected), ids, x.node->needs_gradient,
                  [x, &threads = executor(), rows = std::vector(rows.begin(), rows.end())](Values& dy) {
                    for (Index i = 0; i < std::ssize(rows); ++i)
                      add_row(x.node->sums(threads)[rows[i]].data(), dy.view()[i]);
                  });
  }

  Matrix dropout(Matrix x, double rate) const {
    recorded::Drop drop = tape_->drop(rate, x.node->ids);
    if (!drop.dropout()) return x;
    Values y = x.node->blank();
    apply(drop, x.view(), y.view(), executor());
    return result(std::move(y), x.node->ids, x.node->needs_gradient,
                  [x, &threads = executor(), drop = std::move(drop)](Values& dy) {
                    apply(drop, dy.view(), dy.view(), threads);
                    x.node->add(std::move(dy), threads);
                  });
  }

  Matrix norm(const Matrix& x, const Norm& weights) const {
    node_of(&x, "norm", {x.rows(), weights.gain.columns});
    const auto packed = inner_.pack_norm(weights.gain, weights.bias, weights.epsilon, weights.centered);
    return result(inner_.norm(x.node->value, packed), x.node->ids,
                  x.node->needs_gradient || weights.gain.trainable() || weights.bias.trainable(),
                  [=, &threads = executor()](Values& dy) {
                    cpu::normalize_backward(
                        x.view(), {packed.gain.data(), nullptr, packed.epsilon, packed.centered}, dy.view(),
                        recorded::gradient_of(weights.gain), recorded::gradient_of(weights.bias), threads);
                    x.node->add(std::move(dy), threads);
                  });
  }

  /// The bias is always fused, and so is a residual that comes alone. The rest keep their inputs for
  /// `backward`.
  Matrix linear(const Matrix& x, const Linear& weights, const Epilogue<Matrix>& epilogue = {}) const {
    const Shape<2> shape{x.rows(), weights->forward(executor()).outputs()};
    node_of(&x, "linear", {x.rows(), weights->inputs()});
    const NodePointer gate = node_of(epilogue.gate, "linear's gate", shape);
    const NodePointer residual = node_of(epilogue.residual, "linear's residual", shape);
    if (epilogue.activation == Activation::none && !gate && epilogue.dropout == 0)
      return product(x, weights, residual);
    Matrix y = product(x, weights, nullptr);
    if (epilogue.activation != Activation::none) y = activate(y, epilogue.activation);
    if (gate) y = multiply(y, {gate});
    y = dropout(y, epilogue.dropout);
    return residual ? add(y, {residual}) : y;
  }

  Matrix add(const Matrix& a, const Matrix& b) const {
    node_of(&b, "add", a.view().shape());
    Values y = a.node->blank();
    cpu::map_vectors(
        executor(), y.view(), [](Index, Index, V u, V v) { return u + v; }, a.view(), b.view());
    return result(std::move(y), a.node->ids, needs_gradient(a.node, b.node),
                  [a, b, &threads = executor()](Values& dy) {
                    b.node->add(dy.view(), threads);
                    a.node->add(std::move(dy), threads);
                  });
  }

  Matrix attention(const Matrix& qkv, Index heads, const AttentionOptions& options,
                   double dropout = 0) const {
    const Index width = qkv.view().shape(1);
    if (heads < 1 || width % (3 * heads) != 0)
      throw ArgumentError("attention: a width of ", width, " is not Q, K and V of ", heads, " heads");
    const auto part = [&](Index first) {
      return qkv.heads(first, heads, width / (3 * heads), 1, qkv.rows());
    };
    return grouped_attention(part(0), part(heads), part(2 * heads), options, dropout);
  }

  Matrix grouped_attention(const Heads& q, const Heads& k, const Heads& v, const AttentionOptions& options,
                           double dropout = 0) const {
    using Dot = simd::DotFor<T>;
    const Index batch = q.shape(0), heads = q.shape(1), length = q.shape(2), size = v.shape(3);
    Values out(batch * length, heads * size);
    const auto out_heads = out.heads(0, heads, size, batch, length);
    detail::check_attention_shapes("attention", q.shape(), k.shape(), v.shape());
    detail::check_attention_options("attention", AttentionProblem<Scalar>{q, k, v, out_heads, options});
    if (options.soft_cap > 0 && options.additive_mask)
      throw ArgumentError("attention: a soft cap with an additive mask cannot be trained");

    const recorded::Drop drop = tape_->drop(dropout, q.node->ids);
    const auto summaries = std::make_shared<std::vector<SoftmaxSummary<Scalar>>>(batch * length * heads);
    const auto problem = [=] {
      return AttentionProblem<Scalar>{q, k, v, out_heads, options, drop.dropout(), summaries->data()};
    };
    cpu::attention<Dot, true>(problem(), executor());
    return result(std::move(out), q.node->ids, needs_gradient(q.node, k.node, v.node),
                  [=, &threads = executor()](Values& dy) {
                    cpu::attention_backward<Dot>(
                        problem(),
                        {dy.heads(0, heads, size, batch, length), q.gradient(threads), k.gradient(threads),
                         v.gradient(threads)},
                        threads);
                  });
  }

  /// In place, so nothing else may have used x yet. The gradient turns back by the same angles.
  void rope(const Heads& x, TensorView<const float, 2> cos, TensorView<const float, 2> sin,
            bool interleaved) const {
    inner_.rope(x, cos, sin, interleaved);
    if (!x.node->needs_gradient) return;
    Tensor<float, 2> back(sin);
    back.matrix() *= -1;
    tape_->record([=, inner = inner_, cos = Tensor<float, 2>(cos)] {
      inner.rope(x.gradient(inner.executor()), cos, back, interleaved);
    });
  }

 private:
  using V = simd::Vec<Scalar>;
  using Values = typename Cpu<T>::Matrix;
  using NodePointer = std::shared_ptr<recorded::Node<T>>;
  using ConstView = TensorView<const Scalar, 2>;

  static bool needs_gradient(const auto&... nodes) { return ((nodes && nodes->needs_gradient) || ...); }

  static NodePointer node_of(const Matrix* x, const char* what, const Shape<2>& shape) {
    if (x && x->view().shape() != shape)
      throw ArgumentError(what, ": got ", shape_text(x->view().shape()), ", expected ", shape_text(shape));
    return x ? x->node : nullptr;
  }

  static void add_row(Scalar* to, TensorView<const Scalar, 1> row) {
    std::transform(to, to + row.size(), row.data(), to, std::plus{});
  }

  static void apply(const recorded::Drop& drop, ConstView from, TensorView<Scalar, 2> to,
                    Executor& executor) {
    const cpu::DropoutFactors<Scalar> factors(drop.dropout());
    cpu::map_vectors(
        executor, to, [factors](Index row, Index column, V x) { return x * factors.along(row, column); },
        from);
  }

  /// An operation's output. `step` is given its gradient, to use up, if one arrives.
  template <class Step>
  Matrix result(Values value, recorded::RowIds ids, bool needs_gradient, Step step) const {
    const auto node = std::make_shared<recorded::Node<T>>(
        recorded::Node<T>{std::move(value), std::move(ids), needs_gradient});
    if (needs_gradient) {
      tape_->record([node, step = std::move(step)] {
        if (auto gradient = std::exchange(node->gradient, std::nullopt)) step(*gradient);
      });
    }
    return {node};
  }

  Matrix product(const Matrix& x, const Linear& weights, const NodePointer& residual) const {
    Values y = inner_.linear(x.node->value, weights->forward(executor()),
                             {.residual = residual ? &residual->value : nullptr});
    return result(std::move(y), x.node->ids, needs_gradient(x.node, residual) || weights->trainable(),
                  [=, inner = inner_](Values& dy) {
                    weights->add_gradients(x.view(), dy.view(), inner.executor());
                    if (auto& dx = x.node->gradient; x.node->needs_gradient) {
                      dx = inner.linear(dy, weights->backward(inner.executor()),
                                        {.residual = dx ? &*dx : nullptr});
                    }
                    if (residual) residual->add(std::move(dy), inner.executor());
                  });
  }

  Matrix activate(const Matrix& x, Activation activation) const {
    Values y = x.node->blank();
    cpu::map_vectors(
        executor(), y.view(), [=](Index, Index, V v) { return simd::activate(activation, v); }, x.view());
    return result(std::move(y), x.node->ids, x.node->needs_gradient, [=, &threads = executor()](Values& dy) {
      cpu::map_vectors(
          threads, dy.view(), [=](Index, Index, V d, V v) { return d * simd::slope(activation, v); },
          dy.view(), x.view());
      x.node->add(std::move(dy), threads);
    });
  }

  Matrix multiply(const Matrix& a, const Matrix& b) const {
    const auto times = [&threads = executor(), node = a.node](ConstView u, ConstView v) {
      Values y = node->blank();
      cpu::map_vectors(
          threads, y.view(), [](Index, Index, V s, V t) { return s * t; }, u, v);
      return y;
    };
    return result(times(a.view(), b.view()), a.node->ids, needs_gradient(a.node, b.node),
                  [=, &threads = executor()](Values& dy) {
                    a.node->add(times(dy.view(), b.view()), threads);
                    b.node->add(times(dy.view(), a.view()), threads);
                  });
  }

  Cpu<T> inner_;
  std::shared_ptr<recorded::Tape> tape_ = std::make_shared<recorded::Tape>();
};

}  // namespace attend::inline ATTEND_ISA
