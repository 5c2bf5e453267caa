// Makes a linear layer's operands easier to round to 8 bits, and leaves their product as it is.
// docs/precisions.md gives the reasons for the recipe.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "attend/cpu/sum.hpp"
#include "attend/runtime/scratch.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Each column's sum of squares as a share of their mean, plus `floor`. They are all 1 if that has no value.
template <class T>
std::vector<T> column_shares(Rows<const T> x, T floor, Executor& executor) {
  constexpr Index strip = cache_line / Index{sizeof(T)};
  const Index rows = x.shape(0), columns = x.shape(1);
  std::vector<T> shares(columns);
  parallel_ranges(executor, ceil_div(columns, strip), strip * rows, [&](Index begin, Index end) {
    Scratch<T> memory(strip * rows);
    for (Index first = begin * strip; first < end * strip; first += strip) {
      const Rows<T> turned(memory.data(), {std::min(strip, columns - first), rows});
      row_kernels<T>().widen(turned, x.transpose().slice(0, first, turned.shape(0)));
      for (Index i = 0; i < turned.shape(0); ++i)
        shares[first + i] = dot<T>(turned[i].data(), turned[i].data(), rows);
    }
  });
  const T mean = std::accumulate(shares.begin(), shares.end(), T{0}) / static_cast<T>(columns);
  for (T& share : shares) share = std::isnormal(mean) ? share / mean + floor : 1;
  return shares;
}

/// W x is (W / f) (f x), for a factor f of each input. The error of rounding grows with the product of the
/// two norms, which is least when the weights' columns and the inputs have the same spread.
template <class T>
void pack_balanced(Linear<T>& layer, typename Products<T>::Pack pack, const Parameter<T>& weight,
                   const Parameter<T>& bias, Rows<const T> sample, Executor& executor, Arena& arena) {
  const Index inputs = weight.columns;
  Scratch<T> memory(weight.rows * inputs);
  const Rows<const T> weights(memory.data(), {weight.rows, inputs});
  parallel_ranges(executor, weight.rows, inputs,
                  [&](Index row, Index end) { weight.read(row, end - row, memory.data() + row * inputs); });

  // An input that is small in the sample may not always be, so its floor is high.
  const std::vector<T> of_inputs = column_shares<T>(sample, 2, executor),
                       of_weights = column_shares<T>(weights, 0.01F, executor);
  std::vector<T> factors(inputs), inverses(inputs);
  for (Index i = 0; i < inputs; ++i) {
    factors[i] = std::sqrt(std::sqrt(of_weights[i] / of_inputs[i]));
    inverses[i] = 1 / factors[i];
  }
  const auto read = [&](Index first, Index count, T* out) {
    for (Index r = 0; r < count; ++r)
      std::transform(inverses.begin(), inverses.end(), weights[first + r].data(), out + r * inputs,
                     std::multiplies{});
  };
  pack(layer, {weight.rows, inputs, read}, bias, executor, arena);
  layer.factors = std::move(factors);
}

/// A layer that is packed when it first runs, with that input as a sample of all later ones. So it must run
/// once before threads share it, and its parameters must be readable until then.
template <class T>
Linear<T> calibrate_on_first_use(typename Products<T>::Pack pack, const Parameter<T>& weight,
                                 const Parameter<T>& bias, const std::shared_ptr<Arena>& arena) {
  struct State {
    Parameter<T> weight, bias;
    Linear<T> packed{};
  };
  const auto calibrated = [pack, arena, state = std::make_shared<State>(State{weight, bias})](
                              Rows<const T> sample, Executor& executor) -> const Linear<T>& {
    if (state->weight) {
      pack_balanced(state->packed, pack, std::exchange(state->weight, {}), std::exchange(state->bias, {}),
                    sample, executor, *arena);
    }
    return state->packed;
  };
  return {.outputs = weight.rows, .inputs = weight.columns, .calibrated = calibrated};
}

}  // namespace attend::inline ATTEND_ISA::cpu
