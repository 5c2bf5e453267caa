// A linear layer's activation, gate, dropout and residual, and their backward step.
#pragma once

#include "attend/cuda/device/column_sums.cuh"

namespace attend::cuda {

/// A function's value and derivative. The compiler drops the one that is not used.
struct Curve {
  float value, slope;
};

/// x * sigmoid(gate)
__device__ inline Curve gated(float x, float gate, float gate_slope) {
  const float sigmoid = ptx::reciprocal(1 + ptx::exp2(-log2_e * gate));
  return {x * sigmoid, sigmoid * (1 + x * gate_slope * (1 - sigmoid))};
}

/// The exact form. The normal distribution's tail is formula 26.2.17 of Abramowitz and Stegun, which is
/// within 7.5e-8 and shares its exponential with the slope. cuBLASLt's own epilogue is the tanh form.
__device__ inline Curve gelu(float x) {
  constexpr float peak = 0.3989422804F;  // of the density
  const float bell = ptx::exp2(x * x * (-0.5F * log2_e));
  const float t = ptx::reciprocal(1 + 0.2316419F * fabsf(x));
  float series = peak * 1.330274429F;
  series = series * t - peak * 1.821255978F;
  series = series * t + peak * 1.781477937F;
  series = series * t - peak * 0.356563782F;
  series = series * t + peak * 0.319381530F;
  const float tail = series * t * bell;
  const float below = x < 0 ? tail : 1 - tail;
  return {x * below, below + x * peak * bell};
}

/// Calls `use(i, curve)` for each value. The choice stands outside the loop.
template <class T, class Use>
__device__ void each_activated(Activation activation, const Pack<T>& x, const Use& use) {
  const auto each = [&](auto curve) {
#pragma unroll
    for (int i = 0; i < pack; ++i) use(i, curve(x[i]));
  };
  constexpr float linear = 1.5957691216F, cubic = linear * 0.044715F;  // (1 + tanh u) / 2 is sigmoid(2u)
  switch (activation) {
    case Activation::none:
      return each([](float v) { return Curve{v, 1}; });
    case Activation::gelu:
      return each([](float v) { return gelu(v); });
    case Activation::gelu_tanh:
      return each([](float v) { return gated(v, v * (linear + cubic * v * v), linear + 3 * cubic * v * v); });
    case Activation::relu:
      return each([](float v) { return Curve{v < 0 ? 0 : v, v > 0 ? 1.0F : 0}; });
    case Activation::silu:
      return each([](float v) { return gated(v, v, 1); });
    case Activation::tanh:
      return each([](float v) { return Curve{tanhf(v), 1 - tanhf(v) * tanhf(v)}; });
  }
}

/// Multiplies the pack at a row and column by the gate and by the dropout's factors.
template <class T>
__device__ void gate_and_drop(const Finish& a, Index row, Index column, Floats& values) {
  if (a.gate) {
    const auto gate = Pack<T>::load(a.gate, row * a.extent.columns + column, a.extent.columns - column);
#pragma unroll
    for (int i = 0; i < pack; ++i) values[i] *= gate[i];
  }
  if (!a.dropout) return;
  const std::uint32_t key = a.dropout.key(row);
  const auto scale = static_cast<float>(a.dropout.scale);
#pragma unroll
  for (int i = 0; i < pack; ++i)
    values[i] *=
        Dropout::draw(key, static_cast<std::uint32_t>(column) + i) >= a.dropout.threshold ? scale : 0;
}

/// A thread takes two packs, of neighbouring rows, so that both loads are under way at once.
template <class T>
__global__ void __launch_bounds__(256) finish_rows(const Finish a) {
  const Index columns = a.extent.columns;
  Index pair = thread_number();
  const Index column = take_axis(pair, ceil_div(columns, pack)) * pack;
  const auto count = [&](Index row) { return row < a.extent.rows ? columns - column : 0; };
  Pack<T> x[2];
#pragma unroll
  for (int r = 0; r < 2; ++r)
    x[r] = Pack<T>::load(a.x, (2 * pair + r) * columns + column, count(2 * pair + r));
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const Index row = 2 * pair + r, at = row * columns + column;
    if (count(row) == 0) return;
    Floats y;
    each_activated(a.activation, x[r], [&](int i, Curve curve) { y[i] = curve.value; });
    gate_and_drop<T>(a, row, column, y);
    if (a.residual) {
      const auto residual = Pack<T>::load(a.residual, at, count(row));
#pragma unroll
      for (int i = 0; i < pack; ++i) y[i] += residual[i];
    }
    Pack<T>::store(a.y, at, count(row), y);
  }
}

struct UnfinishArguments : FinishBackward {
  ColumnSums<1> sums;
};

template <class T>
__global__ void __launch_bounds__(256) unfinish_rows(const UnfinishArguments a) {
  const Finish& forward = a.forward;
  a.sums.gather([&](auto& terms, Index row, Index column) {
    const Index at = row * forward.extent.columns + column, count = forward.extent.columns - column;
    const auto dy = Pack<T>::load(a.dy, at, count);
    const auto x = forward.activation == Activation::none ? dy : Pack<T>::load(forward.x, at, count);
    Floats dx;
    each_activated(forward.activation, x, [&](int i, Curve curve) { dx[i] = dy[i] * curve.slope; });
    gate_and_drop<T>(forward, row, column, dx);
    if (a.dx) Pack<T>::store(a.dx, at, count, dx);
#pragma unroll
    for (int i = 0; i < pack; ++i) terms[0][i] += dx[i];
  });
}

void launch(const Stream& stream, const Finish& a) {
  const Grid grid = threads_for(ceil_div(a.extent.rows, 2) * ceil_div(a.extent.columns, pack));
  with_type(a.extent.type, [&]<class T>(T) { run(stream, "a layer's epilogue", finish_rows<T>, grid, a); });
}

void launch(const Stream& stream, const FinishBackward& a) {
  const UnfinishArguments all{a, {a.forward.extent, {a.bias_gradient}}};
  with_type(a.forward.extent.type,
            [&]<class T>(T) { launch_with_sums(stream, "an epilogue's gradient", unfinish_rows<T>, all); });
}

}  // namespace attend::cuda
