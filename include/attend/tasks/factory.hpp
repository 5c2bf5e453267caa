#pragma once

#include "attend/cpu/backend.hpp"
#include "attend/tasks/load_options.hpp"

namespace attend::inline ATTEND_ISA {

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
  }
  throw ArgumentError("LoadOptions: there is no precision number ", static_cast<int>(options.precision));
}

}  // namespace attend::inline ATTEND_ISA
