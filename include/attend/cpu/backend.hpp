#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "attend/backend/rotation.hpp"
#include "attend/backend/self_attention.hpp"
#include "attend/backend/token_batch.hpp"
#include "attend/core/heads.hpp"
#include "attend/cpu/calibration.hpp"
#include "attend/cpu/rope.hpp"
#include "attend/runtime/scratch.hpp"
#include "attend/runtime/thread_pool.hpp"

namespace attend::inline ATTEND_ISA {

template <class T>
class CpuTraining;

/// The CPU back end (see backend/concept.hpp). Everything between the products is held in `Wide<T>`. It is
/// safe to call from many threads.
template <Real T = float>
class Cpu : public SelfAttention<Cpu<T>> {
 public:
  using Element = T;
  using Scalar = Wide<T>;
  using Heads = TensorView<Scalar, 4>;
  using Store = Tensor<Scalar, 4>;
  using Rotation = BasicRotation<Tensor<float, 2>>;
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

  using Linear = cpu::Linear<Scalar>;
  using Table = Parameter<Scalar>;  // stays where it is stored: only the rows that are used are read

  struct Norm {
    Tensor<Scalar, 2> gain, bias;
    Scalar epsilon = 0;
    bool centered = true;
  };

  /// The products are at the precision of T, unless others are given. That is how a model is compiled once
  /// for every precision: `Cpu<>(executor, cpu::products<std::int8_t>())`.
  explicit Cpu(std::shared_ptr<Executor> executor = shared_executor(),
               const cpu::Products<Scalar>& products = cpu::products<T>())
      : executor_(std::move(executor)), products_(products) {}

  Executor& executor() const { return *executor_; }

  /// Only 8-bit layers gain from it; see cpu/calibration.hpp.
  Cpu calibrating() const {
    Cpu copy = *this;
    copy.calibrates_ = products_.coarse;
    return copy;
  }
  bool calibrates() const { return calibrates_; }

  Linear pack_linear(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias = {}) const {
    return pack_with(products_.pack, weight, bias);
  }
  Linear pack_fine_linear(const Parameter<Scalar>& weight, const Parameter<Scalar>& bias) const {
    return pack_with(products_.pack_fine, weight, bias);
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
  auto serve(const Forward& forward) const {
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
    Matrix y(x.rows(), weights.outputs);
    weights.multiply(y.view(), x.view(), finishing(epilogue), executor());
    return y;
  }

  template <Real U>
  Matrix linear_from(TensorView<const U, 2> x, const Linear& weights) const {
    if constexpr (std::same_as<U, Scalar>) {
      Matrix y(x.shape(0), weights.outputs);
      weights.multiply(y.view(), x, {}, executor());
      return y;
    } else {
      Matrix wide(x.shape(0), x.shape(1));
      cpu::for_each_block(executor(), cpu::row_kernels<U>().widen, wide.view(), x);
      return linear(wide, weights);
    }
  }

  template <Real U>
  void linear_into(TensorView<U, 2> y, const Matrix& x, const Linear& weights) const {
    if constexpr (std::same_as<U, Scalar>) {
      weights.multiply(y, x.view(), {}, executor());
    } else {
      const Matrix wide = linear(x, weights);
      cpu::for_each_block(executor(), cpu::row_kernels<U>().narrow, y, wide.view());
    }
  }

  Matrix norm(const Matrix& x, const Norm& weights) const {
    Matrix y(x.rows(), x.columns());
    const Scalar* bias = weights.bias.size() > 0 ? weights.bias.data() : nullptr;
    const cpu::NormTerms<Scalar> terms{weights.gain.data(), bias, weights.epsilon, weights.centered};
    const auto normalize = [&](auto to, auto from) { cpu::row_kernels<Scalar>().normalize(to, from, terms); };
    cpu::for_each_block(executor(), normalize, y.view(), x.view());
    return y;
  }

  Matrix dropout(Matrix x, double /*rate*/) const { return x; }

  void rope(Heads x, TensorView<const float, 2> cos, TensorView<const float, 2> sin, bool interleaved) const {
    const Heads by_token = x.transpose(1, 2);  // the order in memory
    cpu::rope(by_token, const_view(by_token), cos.unsqueeze(1), sin.unsqueeze(1), {cos.shape(1), interleaved},
              executor());
  }

  Rotation pack_rotation(TensorView<const float, 2> cos, TensorView<const float, 2> sin,
                         bool interleaved) const {
    return {Tensor<float, 2>(cos), Tensor<float, 2>(sin), interleaved};
  }

  /// A `direction` of -1 turns back.
  void rope(Heads x, const Rotation& rotation, std::span<const Index> positions, float direction = 1) const {
    const auto rows_of = [&](const Tensor<float, 2>& table, float factor) {
      const Index pairs = table.shape(1);
      auto rows = Tensor<float, 2>::uninitialized({std::ssize(positions), pairs});
      for (float* to = rows.data(); const Index position : positions) {
        const float* from = table.data() + position * pairs;
        to = std::transform(from, from + pairs, to, [factor](float value) { return factor * value; });
      }
      return rows;
    };
    rope(x, rows_of(*rotation.cos, 1), rows_of(*rotation.sin, direction), rotation.interleaved);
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
    const Index inputs = weights.front().inputs;
    const Index outputs = weights.front().outputs;
    Matrix y(x.rows(), std::ssize(weights) * outputs);
    executor().parallel_for(std::ssize(weights), [&](Index head) {
      InlineExecutor here;
      weights[head].multiply(y.view().slice(1, head * outputs, outputs),
                             x.view().slice(1, head * inputs, inputs), {}, here);
    });
    return y;
  }

  Matrix select_rows(const Matrix& x, std::span<const Index> rows) const {
    Matrix y(std::ssize(rows), x.columns());
    for (Index i = 0; i < std::ssize(rows); ++i) attend::copy(x.view()[rows[i]], y.view()[i]);
    return y;
  }

 protected:
  template <class Drop>
  static cpu::Finishing<Scalar> finishing(const Epilogue<Matrix, Drop>& epilogue) {
    cpu::Finishing<Scalar> result{epilogue.activation};
    if (epilogue.gate) result.gate = epilogue.gate->view();
    if (epilogue.residual) result.residual = epilogue.residual->view();
    if constexpr (std::same_as<Drop, Dropout>) result.dropout = epilogue.dropout;
    return result;
  }

  const cpu::Products<Scalar>& products() const { return products_; }

 private:
  Linear pack_with(typename cpu::Products<Scalar>::Pack pack, const Parameter<Scalar>& weight,
                   const Parameter<Scalar>& bias) const {
    if (calibrates_) return cpu::calibrate_on_first_use(pack, weight, bias, arena_);
    Linear linear;
    pack(linear, weight, bias, executor(), *arena_);
    return linear;
  }

  std::shared_ptr<Executor> executor_;
  cpu::Products<Scalar> products_;
  bool calibrates_ = false;
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
};

}  // namespace attend::inline ATTEND_ISA
