#pragma once

#include <numeric>
#include <vector>

#include "attend/backend/training.hpp"
#include "attend/cuda/backend.hpp"
#include "attend/cuda/residence.hpp"

namespace attend::inline ATTEND_ISA {

/// The steps that `Recording` takes on a GPU (see backend/training.hpp). Activations and their gradients are
/// held in T, and the variables and theirs in float.
template <cuda::DeviceReal T>
class CudaTraining : public Cuda<T> {
  static_assert(!std::same_as<T, half>, "gradients underflow in fp16: train in bfloat16, which is as fast");
  using Base = Cuda<T>;
  using Base::data_of;
  using Base::type;
  using Home = cuda::Home<T>;

 public:
  using Base::blank;
  using Base::stream;
  using typename Base::Heads;
  using typename Base::Matrix;

  struct Weights {
    Parameter<> weight, bias;
  };

  explicit CudaTraining(Base backend) : Base(std::move(backend)) {}

  /// Fixed values become a frozen variable, since it is variables that live on the device.
  static Parameter<> hold(const Parameter<>& parameter) {
    if (!parameter || !parameter.variables.empty()) return parameter;
    return Parameter<>::of(std::make_shared<Variable<>>("", std::vector{parameter.rows, parameter.columns},
                                                        parameter.tensor(), false));
  }

  Matrix zeros(Index rows, Index columns) const {
    return cuda::DeviceTensor<T, 2>({rows, columns}, stream());
  }

  Matrix look_up(std::span<const TokenId> ids, const Parameter<>& table, const Matrix* residual) const {
    const TensorView<const float, 2> rows(floats(table), {table.rows, table.columns});
    return Base::sum_rows(std::array{Lookup<TensorView<const float, 2>>{ids, rows}},
                          {.residual = data_of(residual)});
  }

  void look_up_backward(std::span<const TokenId> ids, const Parameter<>& table, TokenId padding,
                        const Matrix& dy) const {
    if (float* sums = gradient(table)) scatter(dy, ids, padding, {sums, cuda::Type::f32, {table.columns, 1}});
  }

  void add_to_rows(Matrix& sums, std::span<const Index> rows, const Matrix& dy) const {
    scatter(dy, rows, -1, {sums.data(), type, {sums.columns(), 1}});
  }

  void finish(Matrix& y, const Matrix& x, const Epilogue<Matrix, Dropout>& epilogue) const {
    std::shared_ptr<const Index> rows;
    cuda::Finish arguments = finishing(x, epilogue, rows);
    arguments.y = y.data();
    launch(stream(), arguments);
  }

  Matrix product(const Matrix& x, Weights& w, const Matrix* residual) const {
    Matrix y = blank(x.rows(), w.weight.rows);
    launch(stream(), cuda::Gemm{y.extent(), type, x.columns(), x.data(), narrow(w.weight), false, true,
                                narrow(w.bias), data_of(residual), y.data()});
    return y;
  }

  void linear_backward(const Matrix& x, Weights& w, const Matrix& z,
                       const Epilogue<Matrix, Dropout>& epilogue, const Matrix& dy, Matrix& dz) const {
    std::shared_ptr<const Index> rows;
    const cuda::FinishBackward arguments{finishing(z, epilogue, rows), dy.data(),
                                         epilogue.only_adds() ? nullptr : dz.data(), gradient(w.bias)};
    if (arguments.dx || arguments.bias_gradient) launch(stream(), arguments);
    if (float* sums = gradient(w.weight)) {
      launch(stream(), cuda::Gemm{{cuda::Type::f32, w.weight.rows, w.weight.columns},
                                  type,
                                  x.rows(),
                                  dz.data(),
                                  x.data(),
                                  true,
                                  false,
                                  nullptr,
                                  sums,
                                  sums});
    }
  }

  Matrix input_gradient(const Matrix& dz, Weights& w, const Matrix* addend) const {
    Matrix dx = blank(dz.rows(), w.weight.columns);
    launch(stream(), cuda::Gemm{dx.extent(), type, dz.columns(), dz.data(), narrow(w.weight), false, false,
                                nullptr, data_of(addend), dx.data()});
    return dx;
  }

  Matrix normalized(const Matrix& x, const NormParameters<float>& w) const {
    Matrix y = blank(x.rows(), x.columns());
    Base::normalize(x, terms_of(x, w), y);
    return y;
  }

  void norm_backward(const Matrix& x, const NormParameters<float>& w, Matrix& dy) const {
    Matrix dx = blank(x.rows(), x.columns());
    launch(stream(),
           cuda::NormBackward{terms_of(x, w), dy.data(), dx.data(), gradient(w.gain), gradient(w.bias)});
    dy = std::move(dx);
  }

  auto attend(const Heads& q, const Heads& k, const Heads& v, const Heads& out,
              const AttentionOptions& options, const Dropout& dropout) const {
    const auto call = std::make_shared<const cuda::AttentionCall<T>>(
        AttentionProblem<T>{q.addresses(), k.addresses(), v.addresses(), out.addresses(), options, dropout},
        stream(), true);
    call->forward(options);
    return [call](const Heads& d_out, const Heads& dq, const Heads& dk, const Heads& dv, bool accumulate) {
      call->backward(d_out.addresses(), dq.addresses(), dk.addresses(), dv.addresses(), accumulate);
    };
  }

  PendingLoss<Matrix> classification_loss(const Matrix& logits, std::span<const int> labels,
                                          Index batch) const {
    const auto losses = std::make_shared<cuda::DeviceTensor<float, 1>>(
        cuda::DeviceTensor<float, 1>::uninitialized({logits.rows()}, stream()));
    Matrix slopes = blank(logits.rows(), logits.columns());
    launch(stream(), cuda::CrossEntropy{logits.extent(), logits.data(), stream().stage(labels).get(),
                                        logits.columns() == 1, 1 / static_cast<float>(batch), losses->data(),
                                        slopes.data()});
    const auto value = [losses] {
      const Tensor<float, 1> each = cuda::to_host(*losses);
      return std::accumulate(each.begin(), each.end(), 0.0);
    };
    return {value, std::move(slopes)};
  }

 private:
  const float* floats(const Parameter<>& p) const {
    return Home::template values<float>(p.variables, stream());
  }
  const T* narrow(const Parameter<>& p) const { return Home::template values<T>(p.variables, stream()); }
  float* gradient(const Parameter<>& p) const { return Home::gradient(p.variables, stream()); }

  cuda::Norm terms_of(const Matrix& x, const NormParameters<float>& w) const {
    return {.extent = x.extent(),
            .x = x.data(),
            .gain = floats(w.gain),
            .bias = floats(w.bias),
            .epsilon = static_cast<float>(w.epsilon),
            .centered = w.centered};
  }

  cuda::Finish finishing(const Matrix& x, const Epilogue<Matrix, Dropout>& e,
                         std::shared_ptr<const Index>& rows) const {
    return {x.extent(),
            x.data(),
            e.activation,
            data_of(e.gate),
            cuda::on_device(e.dropout, stream(), rows),
            data_of(e.residual)};
  }

  /// Adds row i of x to the row `targets[i]`. The host groups them, by counting, so the order is fixed.
  template <class Id>
  void scatter(const Matrix& x, std::span<const Id> targets, Index skipped, cuda::Strided<2, void> to) const {
    if (targets.empty()) return;
    std::vector<std::int32_t> places(*std::max_element(targets.begin(), targets.end()) + 1), starts{0},
        distinct;
    for (const Id target : targets) places[target] += target != skipped;
    for (std::int32_t target = 0; target < std::ssize(places); ++target) {
      if (places[target] == 0) continue;
      distinct.push_back(target);
      starts.push_back(starts.back() + std::exchange(places[target], starts.back()));
    }
    std::vector<std::int32_t> plan(starts.back());  // the sources, the starts and the distinct targets
    for (std::int32_t row = 0; row < std::ssize(targets); ++row) {
      if (targets[row] != skipped) plan[places[targets[row]]++] = row;
    }
    plan.insert(plan.end(), starts.begin(), starts.end());
    plan.insert(plan.end(), distinct.begin(), distinct.end());
    const auto staged = stream().stage(std::span<const std::int32_t>(plan));
    const std::int32_t* staged_starts = staged.get() + starts.back();
    launch(stream(), cuda::Scatter{{type, std::ssize(distinct), x.columns()},
                                   x.data(),
                                   staged.get(),
                                   staged_starts,
                                   staged_starts + starts.size(),
                                   to});
  }
};

}  // namespace attend::inline ATTEND_ISA
