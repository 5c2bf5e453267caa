#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "attend/cpu/dispatch.hpp"
#include "attend/runtime/thread_pool.hpp"
#include "attend/train/variables.hpp"

namespace attend::inline ATTEND_ISA {

/// Two optimizers go by the name. Transformers' older one adds epsilon before the bias correction, where it
/// counts 32 times as much on the first step, and decays the weights after the step and not before.
enum class AdamWForm : std::uint8_t { torch, transformers };

struct AdamWOptions {
  AdamWForm form = AdamWForm::torch;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  /// The gradients are scaled down together if their norm is above this. Zero leaves them as they are.
  double clip = 0;

  /// With the defaults of `transformers.AdamW`.
  static AdamWOptions transformers() {
    return {.form = AdamWForm::transformers, .epsilon = 1e-6, .weight_decay = 0};
  }
};

/// One pass over each variable clips its gradient, updates its moments and values, and clears the gradient.
/// It runs on the GPU once a back end has taken the variables there.
class AdamW {
 public:
  /// It updates those of `variables` that are trainable.
  explicit AdamW(const Variables<>& variables, const AdamWOptions& options = {},
                 std::shared_ptr<Executor> executor = shared_executor())
      : options_(options), executor_(std::move(executor)) {
    const auto fraction = [](double x) { return x >= 0 && x < 1; };
    if (!fraction(options.beta1) || !fraction(options.beta2) || !(options.epsilon > 0) ||
        !(options.weight_decay >= 0) || !(options.clip >= 0)) {
      throw ArgumentError(
          "AdamW: expected betas in [0, 1), epsilon above 0, and a weight decay and clip of at least 0; got ",
          options.beta1, ", ", options.beta2, ", ", options.epsilon, ", ", options.weight_decay, " and ",
          options.clip);
    }
    for (const auto& variable : variables) {
      if (!variable->trainable()) continue;
      const Index size = variable->size();
      for (Index first = 0; first < size; first += piece)
        pieces_.push_back({states_.size(), first, std::min(piece, size - first)});
      const auto zeros = [&] { return Mirrored(Tensor<float, 2>(variable->matrix_shape())); };
      states_.push_back({variable, zeros(), zeros()});
    }
  }

  /// Returns the norm of the gradients before clipping. If that is not finite, it throws and changes nothing.
  double step(double learning_rate) {
    const std::shared_ptr<const Residence> device = residence();
    const double norm = std::sqrt(device ? device->squared_gradient_norm(states_) : squared_gradient_norm());
    if (!std::isfinite(norm)) throw Error("AdamW: the gradient is not finite at step ", steps_ + 1);
    const AdamWStep numbers = next_step(learning_rate, norm);
    device ? device->update(states_, numbers) : update(numbers);
    ++steps_;
    return norm;
  }

  /// With `steps`, all that a checkpoint has to keep.
  std::vector<Moments>& states() { return states_; }
  const std::vector<Moments>& states() const { return states_; }
  Index& steps() { return steps_; }

 private:
  static constexpr Index piece = 16384;  // fixed, so that the norm does not depend on the threads

  struct Piece {
    std::size_t state;
    Index first, count;
  };

  static const cpu::OptimizerKernels<float>& kernels() { return cpu::table<cpu::OptimizerKernels<float>>(); }

  /// Null unless the variables live on a device.
  std::shared_ptr<const Residence> residence() const {
    for (const Moments& state : states_) {
      if (state.variable->residence()) return state.variable->residence();
    }
    return nullptr;
  }

  AdamWStep next_step(double learning_rate, double norm) const {
    const AdamWOptions& o = options_;
    const auto t = static_cast<double>(steps_ + 1);
    const bool torch = o.form == AdamWForm::torch;
    const double correction = std::sqrt(1 - std::pow(o.beta2, t));
    const double kept = std::fma(-learning_rate, o.weight_decay, 1);
    const auto of = [](double x) { return static_cast<float>(x); };
    return {.clip = of(o.clip > 0 ? std::min(1.0, o.clip / (norm + 1e-6)) : 1),
            .beta1 = of(o.beta1),
            .rest1 = of(1 - o.beta1),
            .beta2 = of(o.beta2),
            .rest2 = of(1 - o.beta2),
            .decay = of(kept),
            .rate = of(learning_rate * correction / (1 - std::pow(o.beta1, t)) * (torch ? 1 : kept)),
            .epsilon = of(o.epsilon * (torch ? correction : 1))};
  }

  double squared_gradient_norm() {
    std::vector<double> squares(pieces_.size());
    executor_->parallel_for(std::ssize(pieces_), [&](Index i) {
      const float* gradient = states_[pieces_[i].state].variable->gradient().data() + pieces_[i].first;
      squares[i] = kernels().sum_of_squares(gradient, pieces_[i].count);
    });
    return std::accumulate(squares.begin(), squares.end(), 0.0);
  }

  void update(const AdamWStep& step) {
    std::vector<float*> values;
    for (Moments& state : states_) values.push_back(state.variable->edit().data());
    executor_->parallel_for(std::ssize(pieces_), [&](Index index) {
      const auto [which, first, count] = pieces_[index];
      Moments& state = states_[which];
      kernels().adamw({values[which] + first, state.variable->gradient().data() + first,
                       state.mean.edit().data() + first, state.mean_square.edit().data() + first, count},
                      step);
    });
  }

  AdamWOptions options_;
  std::shared_ptr<Executor> executor_;
  std::vector<Moments> states_;
  std::vector<Piece> pieces_;
  Index steps_ = 0;
};

}  // namespace attend::inline ATTEND_ISA
