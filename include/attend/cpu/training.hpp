#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "attend/backend/training.hpp"
#include "attend/cpu/backend.hpp"
#include "attend/cpu/kernels/attention_backward.hpp"
#include "attend/cpu/kernels/elementwise.hpp"
#include "attend/cpu/kernels/gemm_backward.hpp"
#include "attend/cpu/kernels/norm_backward.hpp"
#include "attend/cpu/losses.hpp"

namespace attend::inline ATTEND_ISA {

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

    bool is_stale(Packed& packed) const {
      const std::uint64_t now = weight.version() + bias.version();
      return std::exchange(packed.version, now) != now;
    }
  };

  explicit CpuTraining(Base backend) : Base(std::move(backend)) {}

  static Parameter<Scalar> hold(const Parameter<Scalar>& parameter) { return parameter; }

  Matrix zeros(Index rows, Index columns) const {
    Matrix x = blank(rows, columns);
    cpu::map_vectors(executor(), x.view(), {}, [](const auto&, Index) { return V::zero(); });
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
    const auto f = [e](const cpu::DropoutFactors<Scalar>& factors, Index column, V v, V gate, V residual) {
      v = gated_and_dropped(simd::activate(e.activation, v), e, gate, factors, column);
      return e.residual ? v + residual : v;
    };
    cpu::map_vectors(executor(), y.view(), e.dropout, f, x.view(), (e.gate ? e.gate : &x)->view(),
                     (e.residual ? e.residual : &x)->view());
  }

  Matrix product(const Matrix& x, Weights& w, const Matrix* residual) const {
    if (w.is_stale(w.forward)) w.forward.panels.pack(w.weight, w.bias, executor());
    return Base::linear(x, w.forward.panels, {.residual = residual});
  }

  void linear_backward(const Matrix& x, Weights& w, const Matrix& z, const Epilogue<Matrix, Dropout>& e,
                       const Matrix& dy, Matrix& dz) const {
    const auto f = [e](const cpu::DropoutFactors<Scalar>& factors, Index column, V d, V v, V gate) {
      return gated_and_dropped(d * simd::slope(e.activation, v), e, gate, factors, column);
    };
    if (!e.only_adds())
      cpu::map_vectors(executor(), dz.view(), e.dropout, f, dy.view(), z.view(),
                       (e.gate ? e.gate : &dy)->view());

    if (!w.weight.trainable() && !w.bias.trainable()) return;
    const cpu::WeightGradients<simd::Fastest<Dot>> gradients(x.view(), dz.view(), executor());
    for (Index first = 0; const auto& part : w.weight.variables) {
      if (part->trainable()) gradients.add_to_weight(part->gradient(), first);
      first += part->matrix_shape()[0];
    }
    for (Index first = 0; const auto& part : w.bias.variables) {
      if (part->trainable()) gradients.add_to_bias(part->gradient(), first);
      first += part->size();
    }
  }

  Matrix input_gradient(const Matrix& dz, Weights& w, const Matrix* addend) const {
    const auto pack = [&](TensorView<const Scalar, 2> weight) {
      w.backward.panels.pack(cpu::transposed(weight), {}, executor());
    };
    if (w.is_stale(w.backward))
      w.weight.variables.size() == 1 ? pack(w.weight.variables.front()->values()) : pack(w.weight.tensor());
    return Base::linear(dz, w.backward.panels, {.residual = addend});
  }

  Matrix normalized(const Matrix& x, const NormParameters<Scalar>& w) const {
    return Base::norm(x, Base::pack_norm(w.gain, w.bias, w.epsilon, w.centered));
  }

  void norm_backward(const Matrix& x, const NormParameters<Scalar>& w, Matrix& dy) const {
    cpu::normalize_backward(x.view(),
                            {w.gain.tensor().data(), nullptr, static_cast<Scalar>(w.epsilon), w.centered},
                            dy.view(), gradient_of(w.gain), gradient_of(w.bias), executor());
  }

  auto attend(const Heads& q, const Heads& k, const Heads& v, const Heads& out,
              const AttentionOptions& options, const Dropout& dropout) const {
    const auto summaries =
        std::make_shared<std::vector<SoftmaxSummary<Scalar>>>(q.shape(0) * q.shape(1) * q.shape(2));
    const auto problem = [=, kept = std::make_shared<const OwnedAttentionOptions>(options)] {
      return AttentionProblem<Scalar>{q, k, v, out, *kept, dropout, summaries->data()};
    };
    cpu::attention<Dot, true>(problem(), executor());
    return [problem, &threads = executor()](const Heads& d_out, const Heads& dq, const Heads& dk,
                                            const Heads& dv, bool accumulate) {
      const auto clear = [size = dq.shape(3)](auto*... rows) { (std::fill_n(rows, size, 0), ...); };
      if (!accumulate)
        cpu::for_each_row(threads, clear, dq.transpose(1, 2), dk.transpose(1, 2), dv.transpose(1, 2));
      cpu::attention_backward<Dot>(problem(), {d_out, dq, dk, dv}, threads);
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
  using V = simd::Vec<Scalar>;
  using Dot = simd::DotFor<T>;

  /// A copy that keeps its starts.
  struct OwnedAttentionOptions : AttentionOptions {
    std::vector<Index> queries{query_starts.begin(), query_starts.end()},
        keys{key_starts.begin(), key_starts.end()};

    explicit OwnedAttentionOptions(const AttentionOptions& options) : AttentionOptions(options) {
      query_starts = queries, key_starts = keys;
    }
  };

  /// Of a parameter that is one variable, or null if it is not trained.
  static Scalar* gradient_of(const Parameter<Scalar>& parameter) {
    return parameter.trainable() ? parameter.variables.front()->gradient().data() : nullptr;
  }

  static void add_row(Scalar* to, TensorView<const Scalar, 1> row) {
    std::transform(to, to + row.size(), row.data(), to, std::plus{});
  }

  ATTEND_INLINE static V gated_and_dropped(V v, const Epilogue<Matrix, Dropout>& e, V gate,
                                           const cpu::DropoutFactors<Scalar>& factors, Index column) {
    if (e.gate) v = v * gate;
    return e.dropout ? v * factors.along(column) : v;
  }

  // A pass holds every layer's activations.
  std::shared_ptr<KeepScratch> keep_ = std::make_shared<KeepScratch>();
};

}  // namespace attend::inline ATTEND_ISA
