#pragma once

#include <string>

#include "attend/core/error.hpp"
#include "attend/cpu/dispatch.hpp"

namespace attend {

struct BuildInfo {
  std::string version;
  std::string compiler;
  std::string eigen;
  std::string instruction_set;  ///< that of the kernels which the calling file uses
  std::string best_for_cpu;     ///< the best that this machine can run
  /// Whether a precision has its own instruction. Otherwise it is computed in a wider one.
  bool fast_bf16 = false, fast_int16 = false, fast_int8 = false;
  bool winograd = false;  ///< fp32 and integer layers use Winograd's inner product
  bool amx = false;       ///< bf16 and int8 layers use AMX: the system allows it, and it has passed its check
};

inline namespace ATTEND_ISA {

inline BuildInfo build_info() {
  BuildInfo info;
  info.version = "0.1.0";
#ifdef __clang__
  info.compiler = concat("clang ", __clang_major__, '.', __clang_minor__);
#else
  info.compiler = concat("g++ ", __GNUC__, '.', __GNUC_MINOR__);
#endif
#ifdef EIGEN_VERSION_STRING
  info.eigen = EIGEN_VERSION_STRING;
#else
  info.eigen = concat(EIGEN_WORLD_VERSION, '.', EIGEN_MAJOR_VERSION, '.', EIGEN_MINOR_VERSION);
#endif
  const auto& facts = cpu::table<cpu::KernelFacts>();
  info.instruction_set = facts.instruction_set;
  info.best_for_cpu = processor::best_instruction_set(processor::usable());
  info.fast_bf16 = facts.fast_bf16;
  info.fast_int16 = facts.fast_int16;
  info.fast_int8 = facts.fast_int8;
  info.winograd = facts.winograd;
  info.amx = facts.uses_amx();
  return info;
}

}  // namespace ATTEND_ISA
}  // namespace attend
