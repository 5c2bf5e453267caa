#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "attend/cpu/training.hpp"
#include "attend/cuda/training.hpp"
#include "attend/ops/attention_checks.hpp"
#include "attend/train/recorded.hpp"

namespace attend::inline ATTEND_ISA {

/// The back end for training. It runs each operation on B, which is `Cpu<T>` or `Cuda<T>`, and records the
/// step that undoes it, so a model needs no backward code of its own.
///
///     backend.start({.seed = step});
///     const double loss = backend.backward_from_labels(model.forward(...), labels);
///     optimizer.step(learning_rate);
///
/// Copies share one tape, so use a back end and its models from one thread at a time. Attention masks must
/// live until `backward`.
template <Real T = float, class B = Cpu<T>>
class Recording : public SelfAttention<Recording<T, B>> {
  using Steps = typename B::Training;

 public:
  using Scalar = Wide<T>;
  using Matrix = recorded::Matrix<Steps>;
  using Heads = recorded::Heads<Steps>;
  using Store = typename B::Store;
  using Rotation = typename B::Rotation;
  using Linear = std::shared_ptr<typename Steps::Weights>;
  using Norm = NormParameters<Scalar>;

  struct Table {
    Parameter<Scalar> rows;
    TokenId padding = -1;  ///< this row gets no gradient
  };

  explicit Recording(B backend = B()) : steps_(std::make_shared<const Steps>(std::move(backend))) {}
  explicit Recording(std::shared_ptr<Executor> executor) : Recording(B(std::move(executor))) {}
  /// For a `Cpu` that was given the products of another precision, with the steps of that precision.
  Recording(B backend, const cpu::TrainingSteps<Scalar>& steps)
      : steps_(std::make_shared<const Steps>(std::move(backend), steps)) {}

  Executor& executor() const { return steps_->executor(); }

  /// Begins a forward pass, and forgets any that was not taken backward.
  void start(const PassOptions& options = {}) const { tape_->start(options); }

  /// Given the gradient of `output`, adds to those of the variables that went into it.
  void backward(const Matrix& output, const TensorLike auto& gradient) const {
    if (const_view(gradient).shape() != output.shape()) {
      throw ArgumentError("backward: got a gradient of ", shape_text(const_view(gradient).shape()), " for ",
                          shape_text(output.shape()));
    }
    output.node->add(steps_->upload(const_view(gradient)), *steps_);
    tape_->run_backward();
  }

  /// The same from `cross_entropy`, or from the binary one if there is one logit, which it returns. The
  /// logits stay on their device.
  double backward_from_labels(const Matrix& logits, std::span<const int> labels, Index batch = 0) const {
    check_labels(labels, logits.rows(), std::max<Index>(logits.columns(), 2));
    auto loss = steps_->classification_loss(logits.node->value, labels, batch > 0 ? batch : logits.rows());
    logits.node->add(std::move(loss.gradient), *steps_);
    tape_->run_backward();
    return loss.value();
  }

  Linear pack_linear(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias = {}) const {
    if (bias && bias.rows * bias.columns != weight.rows)
      throw ArgumentError("linear: got ", bias.rows * bias.columns, " biases for ", weight.rows, " outputs");
    return Linear(new typename Steps::Weights{Steps::hold(weight), Steps::hold(bias)});
  }
  Table pack_table(const Parameter<Scalar>& table, TokenId padding = -1) const {
    return {Steps::hold(table), padding};
  }
  Norm pack_norm(const Parameter<Scalar>& gain, const Parameter<Scalar>& bias, double epsilon,
                 bool centered) const {
    return {Steps::hold(gain), Steps::hold(bias), epsilon, centered};
  }

  template <class U>
  Matrix upload(TensorView<const U, 2> values) const {
    return result(steps_->upload(values), tape_->new_rows(), false, [](const Steps&, Values&) {});
  }
  Tensor<Scalar, 2> download(const Matrix& x) const { return steps_->download(x.node->value); }

  Matrix embed(std::span<const TokenId> ids, const Table& table, const Matrix* residual = nullptr) const {
    const NodePointer added = node_of(residual, "embed", {std::ssize(ids), table.rows.columns});
    return result(steps_->look_up(ids, table.rows, value_of(added)), tape_->new_rows(),
                  table.rows.trainable() || needs_gradient(added),
                  [=, ids = std::vector(ids.begin(), ids.end())](const Steps& steps, Values& dy) {
                    steps.look_up_backward(ids, table.rows, table.padding, dy);
                    if (added) added->add(std::move(dy), steps);
                  });
  }

  Matrix select_rows(const Matrix& x, std::span<const Index> rows) const {
    Values selected = steps_->select_rows(x.node->value, rows);
    return result(std::move(selected), x.node->ids.select(rows), x.node->needs_gradient,
                  [x, rows = std::vector(rows.begin(), rows.end())](const Steps& steps, Values& dy) {
                    steps.add_to_rows(x.node->sums(steps), rows, dy);
                  });
  }

  Matrix dropout(Matrix x, double rate) const {
    const Dropout drop = tape_->drop(rate, x.node->ids);
    if (!drop) return x;
    return result(finished(*steps_, x.node->value, {.dropout = drop}), x.node->ids, x.node->needs_gradient,
                  [x, drop](const Steps& steps, Values& dy) {
                    steps.finish(dy, dy, {.dropout = drop});
                    x.node->add(std::move(dy), steps);
                  });
  }

  Matrix norm(const Matrix& x, const Norm& weights) const {
    node_of(&x, "norm", {x.rows(), weights.gain.columns});
    return result(steps_->normalized(x.node->value, weights), x.node->ids,
                  x.node->needs_gradient || weights.gain.trainable() || weights.bias.trainable(),
                  [=](const Steps& steps, Values& dy) {
                    steps.norm_backward(x.node->value, weights, dy);
                    x.node->add(std::move(dy), steps);
                  });
  }

  /// The bias is fused with the product, and so is a residual that comes alone. An activation or a gate keeps
  /// the product for `backward`.
  Matrix linear(const Matrix& x, const Linear& weights, const Epilogue<Matrix>& epilogue = {}) const {
    const Shape<2> shape{x.rows(), weights->weight.rows};
    node_of(&x, "linear", {x.rows(), weights->weight.columns});
    const NodePointer gate = node_of(epilogue.gate, "linear's gate", shape);
    const NodePointer residual = node_of(epilogue.residual, "linear's residual", shape);
    const Finishing finishing{epilogue.activation, value_of(gate), tape_->drop(epilogue.dropout, x.node->ids),
                              value_of(residual)};

    Values y = steps_->product(x.node->value, *weights, finishing.only_adds() ? finishing.residual : nullptr);
    std::shared_ptr<const Values> z;
    if (epilogue.activation != Activation::none || gate) {
      z = std::make_shared<const Values>(std::move(y));
      y = finished(*steps_, *z, finishing);
    } else if (finishing.dropout) {
      steps_->finish(y, y, finishing);
    }
    const auto step = [=](const Steps& steps, Values& dy) {
      if (needs_gradient(gate))
        gate->add(finished(steps, *z, {finishing.activation, &dy, finishing.dropout}), steps);
      std::optional<Values> apart;  // where the residual still needs dy
      Values& dz = residual && !finishing.only_adds() ? apart.emplace(residual->blank(steps)) : dy;
      steps.linear_backward(x.node->value, *weights, z ? *z : dy, finishing, dy, dz);
      if (auto& dx = x.node->gradient; x.node->needs_gradient)
        dx = steps.input_gradient(dz, *weights, dx ? &*dx : nullptr);
      if (residual) residual->add(std::move(dy), steps);
    };
    const bool trained = weights->weight.trainable() || weights->bias.trainable();
    return result(std::move(y), x.node->ids, trained || needs_gradient(x.node, gate, residual), step);
  }

  Matrix add(const Matrix& a, const Matrix& b) const {
    node_of(&b, "add", a.shape());
    return result(finished(*steps_, a.node->value, {.residual = &b.node->value}), a.node->ids,
                  needs_gradient(a.node, b.node), [a, b](const Steps& steps, Values& dy) {
                    b.node->add(dy, steps);
                    a.node->add(std::move(dy), steps);
                  });
  }

  Matrix grouped_attention(const Heads& q, const Heads& k, const Heads& v, const AttentionOptions& options,
                           double dropout = 0) const {
    detail::check_attention("attention", q.shape(), k.shape(), v.shape(), options);
    if (options.soft_cap > 0 && options.additive_mask)
      throw ArgumentError("attention: a soft cap with an additive mask cannot be trained");
    const Index batch = q.shape(0), heads = q.shape(1), length = q.shape(2), size = v.shape(3);
    Values out = steps_->blank(batch * length, heads * size);
    const auto undo = steps_->attend(q, k, v, out.heads(0, heads, size, batch, length), options,
                                     tape_->drop(dropout, q.node->ids));
    // Where Q, K and V are all of one matrix, its first gradient is written with no zeros to add to.
    const auto follows = [](const Heads& a, const Heads& b) {
      return a.node == b.node && a.shape() == b.shape() && b.data() == a.data() + a.shape(1) * a.shape(3);
    };
    const bool whole = follows(q, k) && follows(k, v) && 3 * heads * size == q.node->value.columns() &&
                       batch * length == q.node->value.rows();
    return result(std::move(out), q.node->ids, needs_gradient(q.node, k.node, v.node),
                  [=](const Steps& steps, Values& dy) {
                    const bool first = whole && !q.node->gradient;
                    if (first) q.node->gradient = q.node->blank(steps);
                    undo(dy.heads(0, heads, size, batch, length), q.gradient(steps), k.gradient(steps),
                         v.gradient(steps), !first);
                  });
  }

  void rope(const Heads& x, TensorView<const float, 2> cos, TensorView<const float, 2> sin,
            bool interleaved) const {
    rope(x, pack_rotation(cos, sin, interleaved), consecutive_positions(x.shape(2)));
  }

  Rotation pack_rotation(TensorView<const float, 2> cos, TensorView<const float, 2> sin,
                         bool interleaved) const {
    return steps_->pack_rotation(cos, sin, interleaved);
  }

  /// In place, so nothing else may have used x yet. The gradient turns back by the same angles.
  void rope(const Heads& x, const Rotation& rotation, std::span<const Index> positions) const {
    steps_->rope(x, rotation, positions);
    if (!x.node->needs_gradient) return;
    tape_->record([=, steps = steps_, kept = std::vector(positions.begin(), positions.end())] {
      steps->rope(x.gradient(*steps), rotation, kept, -1);
    });
  }

 private:
  using Values = typename Steps::Matrix;
  using Finishing = Epilogue<Values, Dropout>;
  using NodePointer = std::shared_ptr<recorded::Node<Steps>>;

  static bool needs_gradient(const auto&... nodes) { return ((nodes && nodes->needs_gradient) || ...); }
  static const Values* value_of(const NodePointer& node) { return node ? &node->value : nullptr; }

  static NodePointer node_of(const Matrix* x, const char* what, const Shape<2>& shape) {
    if (x && x->shape() != shape)
      throw ArgumentError(what, ": got ", shape_text(x->shape()), ", expected ", shape_text(shape));
    return x ? x->node : nullptr;
  }

  static Values finished(const Steps& steps, const Values& x, const Finishing& finishing) {
    Values y = steps.blank(x.rows(), x.columns());
    steps.finish(y, x, finishing);
    return y;
  }

  /// An operation's output. `step` is given its gradient, to use up, if one arrives.
  template <class Step>
  Matrix result(Values value, recorded::RowIds ids, bool needs_gradient, Step step) const {
    const NodePointer node(new recorded::Node<Steps>{std::move(value), std::move(ids), needs_gradient});
    if (needs_gradient) {
      tape_->record([node, steps = steps_, step = std::move(step)] {
        if (auto gradient = std::exchange(node->gradient, std::nullopt)) step(*steps, *gradient);
      });
    }
    return {{}, node};
  }

  std::shared_ptr<const Steps> steps_;
  std::shared_ptr<recorded::Tape> tape_ = std::make_shared<recorded::Tape>();
};

}  // namespace attend::inline ATTEND_ISA
