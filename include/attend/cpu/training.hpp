#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "attend/backend/training.hpp"
#include "attend/cpu/backend.hpp"
#include "attend/cpu/copy.hpp"
#include "attend/cpu/losses.hpp"

namespace attend::inline ATTEND_ISA {
namespace cpu {

/// M is a real type or std::int16_t.
template <Multiplicand M>
const TrainingSteps<Wide<M>>& training_steps() {
  return table<TrainingKernels<M>>();
}

}  // namespace cpu

/// The steps that `Recording` takes on the CPU (see backend/training.hpp). With T = bfloat16 only the
/// products are narrow.
template <class T>
class CpuTraining : public Cpu<T> {
  using Base = Cpu<T>;

 public:
  using Base::blank;
  using Base::executor;
  using typename Base::Heads;
  using typename Base::Matrix;
  using typename Base::Scalar;

  /// Packed for the forward product, and for the backward one, whenever its variables have changed.
  struct Weights {
    struct Packed {
      typename Base::Linear panels{};
      std::optional<std::uint64_t> version{};
    };

    Parameter<Scalar> weight, bias;
    Packed forward{}, backward{};
  };

  /// The forward product and the input's gradient use the back end's products, and all else uses `steps`.
  explicit CpuTraining(Base backend, const cpu::TrainingSteps<Scalar>& steps = cpu::training_steps<T>())
      : Base(std::move(backend)), steps_(steps) {}

  static Parameter<Scalar> hold(const Parameter<Scalar>& parameter) { return parameter; }

  Matrix zeros(Index rows, Index columns) const {
    Matrix x = blank(rows, columns);
    clear(executor(), x.view());
    return x;
  }

  Matrix look_up(std::span<const TokenId> ids, const Parameter<Scalar>& table, const Matrix* residual) const {
    return Base::embed(ids, table, residual);
  }

  void look_up_backward(std::span<const TokenId> ids, const Parameter<Scalar>& table, TokenId padding,
                        const Matrix& dy) const {
    Scalar* gradient = gradient_of(table);
    for (Index i = 0; gradient && i < std::ssize(ids); ++i) {
      if (ids[i] != padding) add_row(gradient + ids[i] * table.columns, dy.view()[i]);
    }
  }

  void add_to_rows(Matrix& sums, std::span<const Index> rows, const Matrix& dy) const {
    for (Index i = 0; i < std::ssize(rows); ++i) add_row(sums.view()[rows[i]].data(), dy.view()[i]);
  }

  void finish(Matrix& y, const Matrix& x, const Epilogue<Matrix, Dropout>& e) const {
    steps_.finish(y.view(), x.view(), Base::finishing(e), executor());
  }

  Matrix product(const Matrix& x, Weights& w, const Matrix* residual) const {
    refresh(w.forward, w, w.weight, w.bias);
    return Base::linear(x, w.forward.panels, {.residual = residual});
  }

  void linear_backward(const Matrix& x, Weights& w, const Matrix& z, const Epilogue<Matrix, Dropout>& e,
                       const Matrix& dy, Matrix& dz) const {
    if (!e.only_adds())
      steps_.finish_backward(dz.view(), dy.view(), z.view(), Base::finishing(e), executor());
    if (!w.weight.trainable() && !w.bias.trainable()) return;
    steps_.linear_backward(trained_parts(w.weight, w.weight.columns), trained_parts(w.bias, 1), x.view(),
                           dz.view(), executor());
  }

  Matrix input_gradient(const Matrix& dz, Weights& w, const Matrix* addend) const {
    if (is_stale(w.backward, w)) refresh_backward(w);
    return Base::linear(dz, w.backward.panels, {.residual = addend});
  }

  Matrix normalized(const Matrix& x, const NormParameters<Scalar>& w) const {
    return Base::norm(x, Base::pack_norm(w.gain, w.bias, w.epsilon, w.centered));
  }

  void norm_backward(const Matrix& x, const NormParameters<Scalar>& w, Matrix& dy) const {
    steps_.normalize_backward(dy.view(), gradient_of(w.gain), gradient_of(w.bias), x.view(),
                              {w.gain.tensor().data(), nullptr, static_cast<Scalar>(w.epsilon), w.centered},
                              executor());
  }

  auto attend(const Heads& q, const Heads& k, const Heads& v, const Heads& out,
              const AttentionOptions& options, const Dropout& dropout) const {
    const auto summaries =
        std::make_shared<std::vector<SoftmaxSummary<Scalar>>>(q.shape(0) * q.shape(1) * q.shape(2));
    const auto problem = [=, kept = std::make_shared<const OwnedAttentionOptions>(options)] {
      return AttentionProblem<Scalar>{q, k, v, out, *kept, dropout, summaries->data()};
    };
    steps_.attend(problem(), executor());
    return [problem, backward = steps_.attention_backward, &threads = executor()](
               const Heads& d_out, const Heads& dq, const Heads& dk, const Heads& dv, bool accumulate) {
      if (!accumulate) clear(threads, dq.transpose(1, 2), dk.transpose(1, 2), dv.transpose(1, 2));
      backward({d_out, dq, dk, dv}, problem(), threads);
    };
  }

  PendingLoss<Matrix> classification_loss(const Matrix& x, std::span<const int> labels, Index batch) const {
    const Tensor<Scalar, 2> logits = Base::download(x);
    const Loss<Scalar> loss = [&] {
      if (x.columns() > 1) return cross_entropy(logits, labels, batch);
      Tensor<Scalar, 2> targets(logits.shape());
      std::copy(labels.begin(), labels.end(), targets.begin());
      return binary_cross_entropy_with_logits(logits, targets, batch);
    }();
    return {[value = loss.value] { return value; }, Base::upload(const_view(loss.gradient))};
  }

 private:
  /// A copy that keeps its starts.
  struct OwnedAttentionOptions : AttentionOptions {
    std::vector<Index> queries{query_starts.begin(), query_starts.end()},
        keys{key_starts.begin(), key_starts.end()};

    explicit OwnedAttentionOptions(const AttentionOptions& options) : AttentionOptions(options) {
      query_starts = queries, key_starts = keys;
    }
  };

  static std::uint64_t version(const Weights& w) { return w.weight.version() + w.bias.version(); }
  static bool is_stale(const typename Weights::Packed& packed, const Weights& w) {
    return packed.version != version(w);
  }

  /// Packs `weight` and `bias`, which are made from the variables of w, if those have changed.
  void refresh(typename Weights::Packed& packed, const Weights& w, const Parameter<Scalar>& weight,
               const Parameter<Scalar>& bias) const {
    if (!is_stale(packed, w)) return;
    Arena own;
    Base::products().pack(packed.panels, weight, bias, executor(), own);
    packed.version = version(w);
  }

  /// Packs the transpose of the weights, straight from the variables that they are a stack of.
  void refresh_backward(Weights& w) const {
    std::vector<cpu::Rows<const Scalar>> parts;
    for (const auto& variable : w.weight.variables) parts.push_back(variable->values());
    const Tensor<Scalar, 2> fixed = parts.empty() ? w.weight.tensor() : Tensor<Scalar, 2>();
    if (parts.empty()) parts.push_back(fixed.view());
    const auto read = [&](Index first, Index count, Scalar* out) {
      const cpu::Rows<Scalar> columns(out, {count, w.weight.rows});
      for (Index at = 0; const auto& part : parts) {
        cpu::copy_transposed<Scalar>(part.transpose().slice(0, first, count),
                                     columns.slice(1, at, part.shape(0)));
        at += part.shape(0);
      }
    };
    refresh(w.backward, w, {w.weight.columns, w.weight.rows, read}, {});
  }

  /// The gradients of a stack's trainable variables. Each of the layer's outputs has `size` of its values.
  static std::vector<cpu::GradientPart<Scalar>> trained_parts(const Parameter<Scalar>& stack, Index size) {
    std::vector<cpu::GradientPart<Scalar>> parts;
    for (Index first = 0; const auto& variable : stack.variables) {
      if (variable->trainable()) parts.push_back({first, variable->gradient()});
      first += variable->size() / size;
    }
    return parts;
  }

  /// The views have one shape.
  static void clear(Executor& executor, auto first, auto... rest) {
    const auto clear_rows = [width = first.shape(-1)](auto*... rows) { (std::fill_n(rows, width, 0), ...); };
    cpu::for_each_row(executor, clear_rows, first, rest...);
  }

  /// Of a parameter that is one variable, or null if it is not trained.
  static Scalar* gradient_of(const Parameter<Scalar>& parameter) {
    return parameter.trainable() ? parameter.variables.front()->gradient().data() : nullptr;
  }

  static void add_row(Scalar* to, TensorView<const Scalar, 1> row) {
    std::transform(to, to + row.size(), row.data(), to, std::plus{});
  }

  cpu::TrainingSteps<Scalar> steps_;
  // A pass holds every layer's activations, which may be more than a thread keeps once it has none in use.
  std::shared_ptr<Scratch<std::byte>> keep_ = std::make_shared<Scratch<std::byte>>(1);
};

}  // namespace attend::inline ATTEND_ISA
