#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "attend/backend/token_batch.hpp"
#include "attend/core/heads.hpp"
#include "attend/cpu/kernels/norm.hpp"
#include "attend/cpu/kernels/rope.hpp"
#include "attend/cpu/products.hpp"
#include "attend/runtime/thread_pool.hpp"

namespace attend::inline ATTEND_ISA {

template <class T>
class CpuTraining;

/// A precision that is chosen at run time, so that a model is compiled once for all of them. The integers are
/// reached this way: `Cpu<AnyPrecision>(executor, cpu::Products<std::int8_t>())`.
struct AnyPrecision {};

template <class T>
struct ProductsOf : std::type_identity<cpu::Products<T>> {};
template <>
struct ProductsOf<AnyPrecision> : std::type_identity<cpu::AnyProducts> {};

/// The CPU back end (see backend/concept.hpp). Products are taken at the precision of T, and everything
/// between them is held in `Wide<T>`. It is safe to call from many threads.
template <class T = float>
requires Real<T> || std::same_as<T, AnyPrecision>
class Cpu {
  using Products = typename ProductsOf<T>::type;

 public:
  using Element = T;
  using Scalar = Wide<T>;
  using Heads = TensorView<Scalar, 4>;
  using Store = Tensor<Scalar, 4>;
  using Training = CpuTraining<T>;

  /// Enough tokens to hide reading the weights, and few enough to stay in cache.
  static constexpr BatchLimits limits{.tokens = 512, .sequences = 64, .prompt = 288};

  /// Activations, [tokens, width], in scratch memory.
  class Matrix : public HeadsOfRows<Matrix> {
   public:
    Matrix(Index rows, Index columns)
        : memory_(rows * cpu::padded_stride<Scalar>(columns)), rows_(rows), columns_(columns) {}

    Index rows() const { return rows_; }
    Index columns() const { return columns_; }
    Index stride() const { return cpu::padded_stride<Scalar>(columns_); }
    const Scalar* data() const { return memory_.data(); }

    TensorView<Scalar, 2> view() { return {memory_.data(), {rows_, columns_}, {stride(), 1}}; }
    TensorView<const Scalar, 2> view() const { return {data(), {rows_, columns_}, {stride(), 1}}; }
    Heads part(Index offset, const Shape<4>& shape, const Shape<4>& strides) const {
      return {const_cast<Scalar*>(data()) + offset, shape, strides};
    }

   private:
    Scratch<Scalar> memory_;
    Index rows_;
    Index columns_;
  };

  using Linear = typename Products::Linear;
  using Table = Parameter<Scalar>;  // stays where it is stored: only the rows that are used are read

  struct Norm {
    Tensor<Scalar, 2> gain, bias;
    Scalar epsilon = 0;
    bool centered = true;
  };

  explicit Cpu(std::shared_ptr<Executor> executor = shared_executor(), Products products = {})
      : executor_(std::move(executor)), products_(products) {}

  Executor& executor() const { return *executor_; }

  Linear pack_linear(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias = {}) const {
    return products_.pack(weight, bias, executor(), arena_.get());
  }
  Linear pack_fine_linear(const Parameter<Scalar>& weight,
                          const Parameter<Scalar>& bias) const requires std::same_as<T, AnyPrecision> {
    return products_.pack_fine(weight, bias, executor(), arena_.get());
  }
  Table pack_table(const Parameter<Scalar>& table, TokenId /*padding*/ = -1) const { return table; }
  Norm pack_norm(const Parameter<Scalar>& gain, const Parameter<Scalar>& bias, double epsilon,
                 bool centered) const {
    return {gain.tensor(), bias.tensor(), static_cast<Scalar>(epsilon), centered};
  }

  static Matrix blank(Index rows, Index columns) { return {rows, columns}; }
  static Store store(const Shape<4>& shape) { return Store::uninitialized(shape); }

  template <class U>
  Matrix upload(TensorView<const U, 2> values) const {
    Matrix x(values.shape(0), values.shape(1));
    attend::copy(values, x.view());
    return x;
  }
  Tensor<Scalar, 2> download(const Matrix& x) const { return Tensor<Scalar, 2>(x.view()); }

  template <class Forward>
  auto serve(Forward forward) const {
    return [forward](const TokenBatch& batch) { return Tensor<Scalar, 2>(forward(batch).view()); };
  }

  Matrix embed(std::span<const TokenId> ids, const Table& table, const Matrix* residual = nullptr) const {
    check_ids(ids, table.rows);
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
    Matrix y(x.rows(), weights.outputs());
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
    Matrix y(x.rows(), x.columns());
    const Scalar* bias = weights.bias.size() > 0 ? weights.bias.data() : nullptr;
    cpu::normalize(x.view(), {weights.gain.data(), bias, weights.epsilon, weights.centered}, y.view(),
                   executor());
    return y;
  }

  Matrix dropout(Matrix x, double /*rate*/) const { return x; }

  Matrix attention(const Matrix& qkv, Index heads, const AttentionOptions& options,
                   double /*dropout*/ = 0) const {
    const auto [q, k, v] = qkv.query_key_value(heads);
    return grouped_attention(q, k, v, options);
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
    products_.attend({q, k, v, out.heads(0, heads, size, batch, length), options}, executor());
    return out;
  }

  Matrix shared_key_attention(const Matrix& queries, const Matrix& x, const AttentionOptions& options) const {
    const Index width = x.columns();
    const Index heads = queries.columns() / width;
    Matrix out(queries.rows(), heads * width);
    const Heads keys = x.heads(0, 1, width);
    products_.attend({queries.heads(0, heads, width), keys, keys, out.heads(0, heads, width), options},
                     executor());
    return out;
  }

  Matrix linear_per_head(const Matrix& x, std::span<const Linear> weights) const {
    const Index inputs = weights.front().inputs();
    const Index outputs = weights.front().outputs();
    Matrix y(x.rows(), std::ssize(weights) * outputs);
    executor().parallel_for(std::ssize(weights), [&](Index head) {
      InlineExecutor here;
      cpu::gemm(x.view().slice(1, head * inputs, inputs), weights[head],
                y.view().slice(1, head * outputs, outputs), {}, here);
    });
    return y;
  }

  Matrix select_rows(const Matrix& x, std::span<const Index> rows) const {
    Matrix y(std::ssize(rows), x.columns());
    for (Index i = 0; i < std::ssize(rows); ++i) attend::copy(x.view()[rows[i]], y.view()[i]);
    return y;
  }

 private:
  using ConstView = TensorView<const Scalar, 2>;

  std::shared_ptr<Executor> executor_;
  Products products_;
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
};

}  // namespace attend::inline ATTEND_ISA
