// The one place that knows which precisions and devices were compiled in.
#pragma once

#include "attend/cpu/backend.hpp"
#include "attend/models/load_options.hpp"

#ifdef ATTEND_CUDA
#include "attend/cuda/backend.hpp"
#endif

namespace attend::inline ATTEND_ISA {

/// The GPU that a model would get, or why there is none.
inline cuda::DeviceInfo find_gpu() {
#ifdef ATTEND_CUDA
  return cuda::device_info();
#else
  return {.problem = "this build has no CUDA; configure it with -DATTEND_CUDA=ON"};
#endif
}

/// `cpu` or `cuda`. It throws if the options ask for a GPU that they cannot have.
inline Device choose_device(const LoadOptions& options) {
  if (options.device == Device::cpu) return Device::cpu;
  const bool integer = options.precision == Precision::int16 || options.precision == Precision::int8;
  const std::string problem = integer ? "a GPU takes the precision fp32, bf16 or fp16" : find_gpu().problem;
  if (problem.empty()) return Device::cuda;
  if (options.device == Device::automatic) return Device::cpu;
  throw DeviceError("cannot use the device cuda: ", problem);
}

/// The options with an executor, device and stream chosen, which all that is made from them then shares.
inline LoadOptions settled(LoadOptions options) {
  options.executor = options.make_executor();
  options.device = choose_device(options);
#ifdef ATTEND_CUDA
  if (options.device == Device::cuda && !options.stream) options.stream = cuda::Stream::create();
#endif
  return options;
}

inline const cpu::Products<float>& cpu_products(Precision precision) {
  if (precision == Precision::bf16) return cpu::products<bfloat16>();
  if (precision == Precision::int16) return cpu::products<std::int16_t>();
  if (precision == Precision::int8) return cpu::products<std::int8_t>();
  return cpu::products<float>();
}

enum class Use : std::uint8_t { inference, training };

/// Calls `build(backend)` with the back end that `options` ask for, so `build` returns a type-erased model.
template <Use Purpose = Use::inference, class Build>
auto with_backend(const LoadOptions& given, const Build& build) {
  const Precision precision = given.precision;
  if (precision > Precision::int8)
    throw ArgumentError("LoadOptions: there is no precision number ", static_cast<int>(precision));
  const LoadOptions options = settled(given);
  const std::shared_ptr<Executor>& executor = options.executor;
#ifdef ATTEND_CUDA
  if (options.device == Device::cuda) {
    const cuda::Stream& stream = *options.stream;
    if constexpr (Purpose == Use::inference) {
      if (precision == Precision::fp16) return build(Cuda<half>(stream, executor));
    }
    return precision == Precision::bf16 ? build(Cuda<bfloat16>(stream, executor))
                                        : build(Cuda<float>(stream, executor));
  }
#endif
  return build(Cpu<>(executor, cpu_products(precision)));
}

}  // namespace attend::inline ATTEND_ISA
