#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "attend/backend/parameter.hpp"
#include "attend/backend/rotation.hpp"
#include "attend/backend/self_attention.hpp"
#include "attend/backend/token_batch.hpp"
#include "attend/core/heads.hpp"
#include "attend/cuda/attention.hpp"
#include "attend/runtime/thread_pool.hpp"

namespace attend::inline ATTEND_ISA {

template <cuda::DeviceReal T>
class CudaTraining;

/// The GPU back end (see backend/concept.hpp). Weights and activations are held in T, and sums in float. Its
/// calls queue work on one stream, and only those that give values to the host wait for it. It is safe to
/// call from many threads.
template <cuda::DeviceReal T = float>
class Cuda : public SelfAttention<Cuda<T>> {
 public:
  using Element = T;
  using Scalar = float;
  using Heads = cuda::DeviceView<T, 4>;
  using Store = cuda::DeviceTensor<T, 4>;
  using Rotation = BasicRotation<cuda::DeviceTensor<float, 2>>;
  using Training = CudaTraining<T>;

  static constexpr BatchLimits limits{.tokens = 32768, .sequences = 1024, .prompt = 4096};

  /// Activations, [tokens, width], with no gaps between rows.
  class Matrix : public cuda::DeviceTensor<T, 2>, public HeadsOfRows<Matrix> {
   public:
    Matrix(cuda::DeviceTensor<T, 2> values) : cuda::DeviceTensor<T, 2>(std::move(values)) {}

    Index rows() const { return this->shape(0); }
    Index columns() const { return this->shape(1); }
    Index stride() const { return columns(); }
    cuda::Extent extent() const { return {type, rows(), columns()}; }

    Heads part(Index offset, const Shape<4>& shape, const Shape<4>& strides) const {
      return Heads({const_cast<T*>(this->data()) + offset, shape, strides}, this->stream());
    }
  };

  struct Linear {
    cuda::DeviceTensor<T, 2> weight, bias;
  };
  using Table = cuda::DeviceTensor<float, 2>;
  struct Norm {
    cuda::DeviceTensor<float, 2> gain, bias;
    float epsilon = 0;
    bool centered = true;
  };

  /// The executor does the little that is left to the host.
  explicit Cuda(cuda::Stream stream = {},
                std::shared_ptr<Executor> executor = std::make_shared<InlineExecutor>())
      : stream_(std::move(stream)), executor_(std::move(executor)) {}

  const cuda::Stream& stream() const { return stream_; }
  Executor& executor() const { return *executor_; }

  /// Outputs past the end of the bias have none.
  Linear pack_linear(const Parameter<>& weight, const Parameter<>& bias = {}) const {
    if (!bias) return {upload(const_view(weight.tensor())), {}};
    Tensor<float, 2> padded(1, weight.rows);
    bias.read(0, bias.rows, padded.data());
    return {upload(const_view(weight.tensor())), upload(const_view(padded))};
  }
  Table pack_table(const Parameter<>& table, TokenId /*padding*/ = -1) const {
    return table ? cuda::to_device(table.tensor(), stream_) : Table();
  }
  Norm pack_norm(const Parameter<>& gain, const Parameter<>& bias, double epsilon, bool centered) const {
    return {pack_table(gain), pack_table(bias), static_cast<float>(epsilon), centered};
  }

  Matrix blank(Index rows, Index columns) const {
    return cuda::DeviceTensor<T, 2>::uninitialized({rows, columns}, stream_);
  }
  Store store(const Shape<4>& shape) const { return Store::uninitialized(shape, stream_); }

  template <class U>
  Matrix upload(TensorView<const U, 2> values) const {
    if constexpr (std::same_as<U, T>) {
      return cuda::to_device(values, stream_);
    } else {
      return cuda::DeviceTensor<T, 2>(cuda::to_device(values, stream_).view());
    }
  }
  Tensor<float, 2> download(const Matrix& x) const { return Tensor<float, 2>(cuda::to_host(x).view()); }

  /// A small batch is bound by its launches, so it runs as a graph. `forward` gives a row for each token or
  /// for each sequence.
  template <class Forward>
  auto serve(const Forward& forward) const {
    return [forward, self = *this, graphs = cuda::Graphs(stream_)](const TokenBatch& batch) {
      constexpr Index most_tokens = 4096;
      if (batch.tokens() > most_tokens) return self.download(forward(batch));
      const TokenBatch padded = with_spare_tokens(batch);
      Tensor<T, 2> host;
      graphs.run({padded.tokens(), padded.sequences()}, [&] {
        const Matrix y = forward(padded);
        host = Tensor<T, 2>::uninitialized({std::min(y.rows(), batch.tokens()), y.columns()});
        return cuda::Graphs::Result{host.data(), y.memory(), host.size() * Index{sizeof(T)}};
      });
      return Tensor<float, 2>(host.view());
    };
  }

  /// The same for several batches. All are queued before any is awaited, so the GPU never waits for the host.
  template <class Forward>
  auto serve_all(const Forward& forward) const {
    return [forward, self = *this](std::span<const TokenBatch> batches) {
      std::vector<Matrix> queued;
      for (const TokenBatch& batch : batches) queued.push_back(forward(batch));
      std::vector<Tensor<float, 2>> outputs;
      for (const Matrix& y : queued) outputs.push_back(self.download(y));
      return outputs;
    };
  }

  Matrix embed(std::span<const TokenId> ids, const Table& table, const Matrix* residual = nullptr) const {
    return sum_rows(std::array{Lookup<TableView>{ids, table.view().addresses()}},
                    {.residual = data_of(residual)});
  }

  Matrix embed_norm(std::span<const Lookup<const Table*>> lookups, const Norm& norm) const {
    std::vector<Lookup<TableView>> tables;
    for (const auto& [ids, table] : lookups) tables.push_back({ids, table->view().addresses()});
    return sum_rows(tables, terms_of(norm));
  }

  Matrix linear(const Matrix& x, const Linear& weights, const Epilogue<Matrix>& epilogue = {}) const {
    const auto [activation, gate, dropout, residual] = epilogue;
    Matrix y = blank(x.rows(), weights.weight.shape(0));
    cuda::Gemm g = product(x.data(), weights, y.extent(), y.data());
    g.gelu_tanh = passes_for_gelu_tanh(activation) && !gate && !residual;
    const bool fused = g.gelu_tanh || (activation == Activation::none && !gate);
    if (fused) g.addend = data_of(residual);
    launch(stream_, g);
    if (!fused)
      launch(stream_,
             cuda::Finish{y.extent(), y.data(), activation, data_of(gate), {}, data_of(residual), y.data()});
    return y;
  }

  /// The residual is added by the norm, so the sum is never rounded to T.
  Matrix linear_norm(const Matrix& x, const Linear& weights, Epilogue<Matrix> epilogue,
                     const Norm& norm) const {
    cuda::Norm terms = terms_of(norm);
    terms.residual = data_of(std::exchange(epilogue.residual, nullptr));
    Matrix y = linear(x, weights, epilogue);
    normalize(y, terms, y);
    return y;
  }

  template <class U>
  Matrix linear_from(TensorView<const U, 2> x, const Linear& weights) const {
    return linear(upload(x), weights);
  }

  /// A layer with no bias gives floats unrounded, as a decoder's logits need.
  template <class U>
  void linear_into(TensorView<U, 2> y, const Matrix& x, const Linear& weights) const {
    if (!std::same_as<U, float> || weights.bias.size() > 0)
      return attend::copy(cuda::to_host(linear(x, weights)).view(), y);
    auto wide = cuda::DeviceTensor<float, 2>::uninitialized(y.shape(), stream_);
    launch(stream_, product(x.data(), weights, {cuda::Type::f32, y.shape(0), y.shape(1)}, wide.data()));
    attend::copy(cuda::to_host(wide).view(), y);
  }

  // The same for [batch, length, width] on the device.

  Matrix linear_from(const cuda::DeviceView<const T, 3>& x, const Linear& weights) const {
    if (!x.addresses().contiguous()) return linear_from(const_view(cuda::DeviceTensor<T, 3>(x)), weights);
    Matrix y = blank(x.shape(0) * x.shape(1), weights.weight.shape(0));
    launch(stream_, product(x.data(), weights, y.extent(), y.data()));
    return y;
  }

  void linear_into(const cuda::DeviceView<T, 3>& y, const Matrix& x, const Linear& weights) const {
    if (y.addresses().contiguous())
      return launch(stream_, product(x.data(), weights, {type, x.rows(), y.shape(2)}, y.data()));
    cuda::copy(y.like(TensorView<const T, 3>(linear(x, weights).data(), y.shape())), y);
  }

  Matrix norm(const Matrix& x, const Norm& weights) const {
    Matrix y = blank(x.rows(), x.columns());
    normalize(x, terms_of(weights), y);
    return y;
  }

  Matrix dropout(Matrix x, double /*rate*/) const { return x; }

  Matrix grouped_attention(const Heads& q, const Heads& k, const Heads& v, const AttentionOptions& options,
                           double /*dropout*/ = 0) const {
    const Index batch = q.shape(0), heads = q.shape(1), length = q.shape(2), size = v.shape(3);
    Matrix out = blank(batch * length, heads * size);
    cuda::AttentionCall<T>({q.addresses(), k.addresses(), v.addresses(),
                            out.heads(0, heads, size, batch, length).addresses(), options},
                           stream_)
        .forward(options);
    return out;
  }

  void rope(const Heads& x, TensorView<const float, 2> cos, TensorView<const float, 2> sin,
            bool interleaved) const {
    rope(x, pack_rotation(cos, sin, interleaved), consecutive_positions(x.shape(2)));
  }

  Rotation pack_rotation(TensorView<const float, 2> cos, TensorView<const float, 2> sin,
                         bool interleaved) const {
    return {cuda::to_device(cos, stream_), cuda::to_device(sin, stream_), interleaved};
  }

  /// A `direction` of -1 turns back.
  void rope(const Heads& x, const Rotation& rotation, std::span<const Index> positions,
            float direction = 1) const {
    const Index pairs = rotation.cos->shape(1);
    const auto table = [&](const auto& values) {
      return cuda::Strided<4>{values->data(), cuda::Type::f32, {0, pairs, 0, 1}};
    };
    const TensorView<T, 4> by_token = x.addresses().transpose(1, 2);  // the order in memory
    launch(stream_, cuda::Rope{by_token.shape(), cuda::strided<4>(const_view(by_token)), table(rotation.cos),
                               table(rotation.sin), cuda::strided<4>(by_token), pairs, 0,
                               rotation.interleaved, stream_.stage(positions).get(), direction});
  }

  void copy(const Heads& from, const Heads& to) const { cuda::copy(from, to); }

  Matrix select_rows(const Matrix& x, std::span<const Index> rows) const {
    for (const Index row : rows) {
      if (row < 0 || row >= x.rows()) throw ArgumentError("select_rows: got the row ", row, " of ", x.rows());
    }
    Matrix y = blank(std::ssize(rows), x.columns());
    launch(stream_, cuda::Gather{y.extent(), x.data(), stream_.stage(rows).get(), y.data()});
    return y;
  }

 protected:
  static constexpr cuda::Type type = cuda::type_of<T>;
  using TableView = TensorView<const float, 2>;  // of device addresses

  static const T* data_of(const Matrix* x) { return x ? x->data() : nullptr; }

  void normalize(const Matrix& x, cuda::Norm terms, Matrix& y) const {
    terms.extent = x.extent(), terms.x = x.data(), terms.y = y.data();
    launch(stream_, terms);
  }

  /// `terms` with the rows of up to three tables added to them.
  Matrix sum_rows(std::span<const Lookup<TableView>> lookups, cuda::Norm terms) const {
    std::array<std::shared_ptr<const TokenId>, 3> staged;
    for (std::size_t i = 0; const auto& [ids, table] : lookups) {
      check_ids(ids, table.shape(0));
      staged.at(i) = stream_.stage(ids);
      terms.lookups[i] = {table.data(), staged[i].get()};
      ++i;
    }
    Matrix y = blank(std::ssize(lookups[0].ids), lookups[0].table.shape(1));
    terms.extent = y.extent(), terms.y = y.data();
    launch(stream_, terms);
    return y;
  }

 private:
  static cuda::Norm terms_of(const Norm& norm) {
    return {.gain = norm.gain.data(),
            .bias = norm.bias.data(),
            .epsilon = norm.epsilon,
            .centered = norm.centered};
  }

  static cuda::Gemm product(const T* x, const Linear& weights, const cuda::Extent& extent, void* y) {
    return {.extent = extent,
            .operands = type,
            .depth = weights.weight.shape(1),
            .a = x,
            .b = weights.weight.data(),
            .b_transposed = true,
            .bias = weights.bias.data(),
            .y = y};
  }

  /// cuBLASLt applies only the tanh form, which is within 4.7e-4 of the exact one. That is lost in bf16's
  /// rounding, but it would be as large as all of fp16's.
  static bool passes_for_gelu_tanh(Activation activation) {
    return std::same_as<T, bfloat16> &&
           (activation == Activation::gelu || activation == Activation::gelu_tanh);
  }

  /// So that few graphs serve all batches. The tokens belong to no sequence, so no other row depends on
  /// theirs.
  static TokenBatch with_spare_tokens(TokenBatch batch) {
    batch.ids.resize(cuda::coarse(batch.tokens()));
    if (!batch.positions.empty()) batch.positions.resize(batch.ids.size());
    return batch;
  }

  cuda::Stream stream_;
  std::shared_ptr<Executor> executor_;
};

}  // namespace attend::inline ATTEND_ISA
