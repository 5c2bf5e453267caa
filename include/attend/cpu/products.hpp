// The part of the CPU back end that depends on the precision: linear layers and attention.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>

#include "attend/cpu/kernels/attention.hpp"
#include "attend/cpu/kernels/gemm.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Products at the precision of T. With an integer T, attention multiplies in bfloat16.
template <Multiplicand T>
struct Products {
  using Linear = PackedWeights<simd::Fastest<simd::DotFor<T>>>;

  static Linear pack(const Parameter<Wide<T>>& weight, const Parameter<Wide<T>>& bias, Executor& executor,
                     Arena* arena) {
    return {weight, bias, executor, arena};
  }
  static void attend(const AttentionProblem<Wide<T>>& problem, Executor& executor) {
    attention<simd::DotFor<std::conditional_t<Real<T>, T, bfloat16>>>(problem, executor);
  }
};

/// Packed weights of any precision, for activations in float.
class AnyWeights {
  using Rows = TensorView<const float, 2>;

 public:
  AnyWeights() = default;
  template <class Dot>
  explicit AnyWeights(PackedWeights<Dot> packed)
      : outputs_(packed.outputs()), inputs_(packed.inputs()), multiply_(Multiply<Dot>{std::move(packed)}) {}

  Index outputs() const { return outputs_; }
  Index inputs() const { return inputs_; }

  void multiply(Rows x, TensorView<float, 2> y, const Epilogue<Rows>& epilogue, Executor& executor) const {
    multiply_({x, y, epilogue, executor});
  }

 private:
  struct Call {
    Rows x;
    TensorView<float, 2> y;
    const Epilogue<Rows>& epilogue;
    Executor& executor;
  };

  template <class Dot>
  struct Multiply {
    PackedWeights<Dot> packed;
    void operator()(const Call& call) const { gemm(call.x, packed, call.y, call.epilogue, call.executor); }
  };

  Index outputs_ = 0;
  Index inputs_ = 0;
  std::function<void(const Call&)> multiply_;
};

inline void gemm(TensorView<const float, 2> x, const AnyWeights& weights, TensorView<float, 2> y,
                 const Epilogue<TensorView<const float, 2>>& epilogue, Executor& executor) {
  weights.multiply(x, y, epilogue, executor);
}

/// Any one of the `Products`, chosen at run time.
struct AnyProducts {
  using Linear = AnyWeights;
  using Pack = Linear (*)(const Parameter<>&, const Parameter<>&, Executor&, Arena*);

  template <Multiplicand T>
  AnyProducts(Products<T> /*chosen*/)
      : pack(&pack_as<typename Products<T>::Linear>),
        pack_fine(&pack_as<Finest<T>>),
        attend(&Products<T>::attend) {}

  Pack pack, pack_fine;
  void (*attend)(const AttentionProblem<float>&, Executor&);

 private:
  /// Winograd's step costs each operand a bit, which only int8 misses.
  template <class T>
  using Finest = std::conditional_t<std::same_as<T, std::int8_t>, PackedWeights<simd::DotFor<T>>,
                                    typename Products<T>::Linear>;

  template <class Packed>
  static Linear pack_as(const Parameter<>& weight, const Parameter<>& bias, Executor& executor,
                        Arena* arena) {
    return Linear(Packed(weight, bias, executor, arena));
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu
