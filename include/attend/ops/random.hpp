// Seeded random tensors. An element depends only on the seed and on its row-major index.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "attend/core/split_mix.hpp"
#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {

struct UniformOptions {
  std::uint64_t seed = 0;
  double low = 0;
  double high = 1;
};

struct NormalOptions {
  std::uint64_t seed = 0;
  double mean = 0;
  double deviation = 1;
};

namespace random_call {

/// Fills `out` with `unit * scale + shift`.
template <Real T, int Rank>
void fill(const char* op, TensorView<T, Rank> out, typename cpu::RandomKernels<T>::Draw draw,
          std::uint64_t seed, Wide<T> scale, Wide<T> shift, Executor& executor) {
  constexpr Index block = cpu::random_block;
  operands::check_output(op, out, out.shape());
  Tensor<T, Rank> dense;
  if (!out.contiguous()) dense = Tensor<T, Rank>::uninitialized(out.shape());
  T* values = out.contiguous() ? out.data() : dense.data();
  parallel_ranges(executor, ceil_div(out.size(), block), block, [&](Index begin, Index end) {
    draw({values + begin * block, values + std::min(end * block, out.size())}, seed, begin * block, scale,
         shift);
  });
  if (!out.contiguous()) cpu::copy(const_view(dense), out, executor);
}

}  // namespace random_call

/// Uniform in [0, 1), at T's precision, and then stretched to the range. That rounding can reach `high`.
void random_uniform_into(TensorLike auto&& out, const UniformOptions& options = {},
                         Executor& executor = default_executor()) {
  using T = ScalarOf<decltype(out)>;
  const auto range = static_cast<Wide<T>>(options.high - options.low);
  if (!std::isfinite(range) || range < 0) {
    throw ArgumentError("random_uniform: got the range from ", options.low, " to ", options.high);
  }
  random_call::fill("random_uniform", attend::view(out), cpu::table<cpu::RandomKernels<T>>().uniform,
                    options.seed, range, static_cast<Wide<T>>(options.low), executor);
}

template <Real T = float, std::size_t Rank>
auto random_uniform(const Index (&shape)[Rank], const UniformOptions& options = {},
                    Executor& executor = default_executor()) {
  auto out = Tensor<T, static_cast<int>(Rank)>::uninitialized(std::to_array(shape));
  attend::random_uniform_into(out, options, executor);
  return out;
}

/// Normal, by the Box-Muller transform in float.
void random_normal_into(TensorLike auto&& out, const NormalOptions& options = {},
                        Executor& executor = default_executor()) {
  using T = ScalarOf<decltype(out)>;
  if (!std::isfinite(options.mean) || !std::isfinite(options.deviation) || options.deviation < 0) {
    throw ArgumentError("random_normal: got a mean of ", options.mean, " and a deviation of ",
                        options.deviation);
  }
  random_call::fill("random_normal", attend::view(out), cpu::table<cpu::RandomKernels<T>>().normal,
                    options.seed, static_cast<Wide<T>>(options.deviation), static_cast<Wide<T>>(options.mean),
                    executor);
}

template <Real T = float, std::size_t Rank>
auto random_normal(const Index (&shape)[Rank], const NormalOptions& options = {},
                   Executor& executor = default_executor()) {
  auto out = Tensor<T, static_cast<int>(Rank)>::uninitialized(std::to_array(shape));
  attend::random_normal_into(out, options, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
