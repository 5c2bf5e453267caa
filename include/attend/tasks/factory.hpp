#pragma once

#include "attend/cpu/backend.hpp"
#include "attend/tasks/load_options.hpp"

namespace attend::inline ATTEND_ISA {

template <template <class> class B>
concept Quantizing = requires {
  typename B<std::int8_t>;
};

/// Calls `build(backend)` with the back end that `options` ask for. This is the one place that knows which
/// precisions and devices were compiled in, so `build` returns a type-erased model.
/// `with_backend<Recording>` gives the one for training.
template <template <class> class B = Cpu, class Build>
auto with_backend(const LoadOptions& options, const Build& build) {
  switch (options.precision) {
    case Precision::fp32:
      return build(B<float>(options.make_executor()));
    case Precision::bf16:
      return build(B<bfloat16>(options.make_executor()));
    case Precision::int16:
      if constexpr (Quantizing<B>) return build(B<std::int16_t>(options.make_executor()));
      [[fallthrough]];
    case Precision::int8:
      if constexpr (Quantizing<B>) return build(B<std::int8_t>(options.make_executor()));
      throw ArgumentError(
          "training takes the precision fp32 or bf16; load the trained model in int16 or int8");
  }
  throw ArgumentError("LoadOptions: there is no precision number ", static_cast<int>(options.precision));
}

}  // namespace attend::inline ATTEND_ISA
