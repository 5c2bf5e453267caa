#pragma once

#include <cmath>

#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {

/// The views are borrowed for the call.
struct NormOptions {
  OptionalVector weight{};
  OptionalVector bias{};
  double epsilon = 1e-5;
};

namespace norm_call {

template <Real T, int Rank>
void run(const char* op, bool centered, TensorView<T, Rank> out, TensorView<const T, Rank> x,
         const NormOptions& options, Executor& executor) {
  if (!std::isfinite(options.epsilon) || options.epsilon < 0) {
    throw ArgumentError(op, ": got an epsilon of ", options.epsilon);
  }
  const operands::Vector<Wide<T>> weight(op, "weight", options.weight, x.shape(-1), out);
  const operands::Vector<Wide<T>> bias(op, "bias", options.bias, x.shape(-1), out);
  const cpu::NormTerms<Wide<T>> terms{weight.data(), bias.data(), static_cast<Wide<T>>(options.epsilon),
                                      centered};
  const auto normalize_block = [&](TensorView<T, 2> to, TensorView<const T, 2> from) {
    cpu::row_kernels<T>().normalize(to, from, terms);
  };
  operands::map(op, out, x, operands::Accepts::rows_in_place, executor,
                [&](auto to, auto from) { cpu::for_each_block(executor, normalize_block, to, from); });
}

}  // namespace norm_call

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, along the last axis.
void layer_norm_into(TensorLike auto&& out, const TensorLike auto& x, const NormOptions& options = {},
                     Executor& executor = default_executor()) {
  norm_call::run("layer_norm", true, attend::view(out), const_view(x), options, executor);
}

auto layer_norm(const TensorLike auto& x, const NormOptions& options = {},
                Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::layer_norm_into(out, x, options, executor);
  return out;
}

/// x / sqrt(mean of squares + epsilon) * weight + bias, along the last axis.
void rms_norm_into(TensorLike auto&& out, const TensorLike auto& x, const NormOptions& options = {},
                   Executor& executor = default_executor()) {
  norm_call::run("rms_norm", false, attend::view(out), const_view(x), options, executor);
}

auto rms_norm(const TensorLike auto& x, const NormOptions& options = {},
              Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::rms_norm_into(out, x, options, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
