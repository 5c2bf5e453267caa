#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "attend/core/thread_pool.hpp"
#include "attend/core/token_batch.hpp"
#include "attend/cpu/attention.hpp"
#include "attend/cpu/gemm.hpp"
#include "attend/cpu/norm.hpp"
#include "attend/cpu/rope.hpp"

namespace attend::inline ATTEND_ISA {

/// The CPU back end (see nn/backend.hpp). Products are taken at the precision of T, and everything between
/// them is held in `Wide<T>`. With an integer T, attention multiplies in bfloat16. It is safe to call from
/// many threads.
template <Multiplicand T = float>
class Cpu {
 public:
  using Scalar = Wide<T>;

  /// Activations, [tokens, width], in scratch memory.
  class Matrix {
   public:
    Matrix(Index rows, Index columns)
        : memory_(rows * cpu::padded_stride<Scalar>(columns)), rows_(rows), columns_(columns) {}

    TensorView<Scalar, 2> view() {
      return {memory_.data(), {rows_, columns_}, {cpu::padded_stride<Scalar>(columns_), 1}};
    }
    TensorView<const Scalar, 2> view() const { return const_cast<Matrix*>(this)->view(); }

    Index rows() const { return rows_; }

    /// `count` heads of `size` columns, from head `first`, as [batch, heads, length, size].
    TensorView<Scalar, 4> heads(Index first, Index count, Index size, Index batch, Index length) {
      const Index stride = view().stride(0);
      return {
          memory_.data() + first * size, {batch, count, length, size}, {length * stride, size, stride, 1}};
    }
    TensorView<Scalar, 4> heads(Index first, Index count, Index size) {
      return heads(first, count, size, 1, rows_);
    }
    TensorView<const Scalar, 4> heads(Index first, Index count, Index size) const {
      return const_cast<Matrix*>(this)->heads(first, count, size);
    }

   private:
    Scratch<Scalar> memory_;
    Index rows_;
    Index columns_;
  };

  using Heads = TensorView<Scalar, 4>;
  using Linear = cpu::PackedWeights<simd::Fastest<simd::DotFor<T>>>;
  using Table = Parameter<Scalar>;  // stays where it is stored: only the rows that are used are read

  struct Norm {
    Tensor<Scalar, 2> gain, bias;
    Scalar epsilon = 0;
    bool centered = true;
  };

  explicit Cpu(std::shared_ptr<Executor> executor = shared_executor()) : executor_(std::move(executor)) {}

  Executor& executor() const { return *executor_; }

  Linear pack_linear(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias = {}) const {
    return Linear(weight, bias, executor(), arena_.get());
  }
  Table pack_table(const Parameter<Scalar>& table, TokenId /*padding*/ = -1) const { return table; }
  Norm pack_norm(const Parameter<Scalar>& gain, const Parameter<Scalar>& bias, double epsilon,
                 bool centered) const {
    return {gain.tensor(), bias.tensor(), static_cast<Scalar>(epsilon), centered};
  }

  template <class U>
  Matrix upload(TensorView<const U, 2> values) const {
    Matrix x(values.shape(0), values.shape(1));
    attend::copy(values, x.view());
    return x;
  }
  Tensor<Scalar, 2> download(const Matrix& x) const { return Tensor<Scalar, 2>(x.view()); }

  Matrix embed(std::span<const TokenId> ids, const Table& table, const Matrix* residual = nullptr) const {
    for (const TokenId id : ids) {
      if (id < 0 || id >= table.rows)
        throw ArgumentError("embed: got the id ", id, " for a table of ", table.rows, " rows");
    }
    Matrix x(std::ssize(ids), table.columns);
    parallel_ranges(executor(), std::ssize(ids), table.columns, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        Scalar* row = x.view()[i].data();
        table.read(ids[i], 1, row);
        if (residual) std::transform(row, row + table.columns, residual->view()[i].data(), row, std::plus{});
      }
    });
    return x;
  }

  Matrix linear(const Matrix& x, const Linear& weights, const Epilogue<Matrix>& epilogue = {}) const {
    Matrix y(x.view().shape(0), weights.outputs());
    const auto gate = epilogue.gate ? epilogue.gate->view() : ConstView();
    const auto residual = epilogue.residual ? epilogue.residual->view() : ConstView();
    cpu::gemm(x.view(), weights, y.view(),
              {.activation = epilogue.activation,
               .gate = epilogue.gate ? &gate : nullptr,
               .residual = epilogue.residual ? &residual : nullptr},
              executor());
    return y;
  }

  template <class U>
  Matrix linear_from(TensorView<const U, 2> x, const Linear& weights) const {
    Matrix y(x.shape(0), weights.outputs());
    cpu::gemm(x, weights, y.view(), {}, executor());
    return y;
  }

  template <class U>
  void linear_into(TensorView<U, 2> y, const Matrix& x, const Linear& weights) const {
    cpu::gemm(x.view(), weights, y, {}, executor());
  }

  Matrix norm(const Matrix& x, const Norm& weights) const {
    Matrix y(x.view().shape(0), x.view().shape(1));
    const Scalar* bias = weights.bias.size() > 0 ? weights.bias.data() : nullptr;
    cpu::normalize(x.view(), {weights.gain.data(), bias, weights.epsilon, weights.centered}, y.view(),
                   executor());
    return y;
  }

  Matrix dropout(Matrix x, double /*rate*/) const { return x; }

  Matrix attention(const Matrix& qkv, Index heads, const AttentionOptions& options,
                   double /*dropout*/ = 0) const {
    const Index size = qkv.view().shape(1) / (3 * heads);
    Matrix out(qkv.view().shape(0), heads * size);
    attend_to({qkv.heads(0, heads, size), qkv.heads(heads, heads, size), qkv.heads(2 * heads, heads, size),
               out.heads(0, heads, size), options});
    return out;
  }

  void rope(Heads x, TensorView<const float, 2> cos, TensorView<const float, 2> sin, bool interleaved) const {
    const Heads by_token = x.transpose(1, 2);  // the order in memory
    cpu::rope(TensorView<const Scalar, 4>(by_token), cos.unsqueeze(1), sin.unsqueeze(1),
              {cos.shape(1), interleaved}, by_token, executor());
  }

  void copy(Heads from, Heads to) const { attend::copy(from, to); }

  Matrix grouped_attention(Heads q, Heads k, Heads v, const AttentionOptions& options,
                           double /*dropout*/ = 0) const {
    const auto [batch, heads, length, size] = q.shape();
    Matrix out(batch * length, heads * size);
    attend_to({q, k, v, out.heads(0, heads, size, batch, length), options});
    return out;
  }

  Matrix shared_key_attention(const Matrix& queries, const Matrix& x, const AttentionOptions& options) const {
    const Index width = x.view().shape(1);
    const Index heads = queries.view().shape(1) / width;
    Matrix out(queries.view().shape(0), heads * width);
    attend_to({queries.heads(0, heads, width), x.heads(0, 1, width), x.heads(0, 1, width),
               out.heads(0, heads, width), options});
    return out;
  }

  Matrix linear_per_head(const Matrix& x, std::span<const Linear> weights) const {
    const Index inputs = weights.front().inputs();
    const Index outputs = weights.front().outputs();
    Matrix y(x.view().shape(0), std::ssize(weights) * outputs);
    executor().parallel_for(std::ssize(weights), [&](Index head) {
      InlineExecutor here;
      cpu::gemm(x.view().slice(1, head * inputs, inputs), weights[head],
                y.view().slice(1, head * outputs, outputs), {}, here);
    });
    return y;
  }

  Matrix select_rows(const Matrix& x, std::span<const Index> rows) const {
    Matrix y(std::ssize(rows), x.view().shape(1));
    for (Index i = 0; i < std::ssize(rows); ++i) attend::copy(x.view()[rows[i]], y.view()[i]);
    return y;
  }

 private:
  using ConstView = TensorView<const Scalar, 2>;

  void attend_to(const AttentionProblem<Scalar>& problem) const {
    cpu::attention<simd::DotFor<std::conditional_t<Real<T>, T, bfloat16>>>(problem, executor());
  }

  std::shared_ptr<Executor> executor_;
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
};

}  // namespace attend::inline ATTEND_ISA
