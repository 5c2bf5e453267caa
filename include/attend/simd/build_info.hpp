#pragma once

#include <string>

#include "attend/core/error.hpp"
#include "attend/simd/dot.hpp"

#define ATTEND_QUOTE_EXPANDED(x) #x
#define ATTEND_QUOTE(x) ATTEND_QUOTE_EXPANDED(x)

namespace attend {

struct BuildInfo {
  std::string version;
  std::string compiler;
  std::string eigen;
  std::string instruction_set;  ///< what the calling file was compiled for
  std::string best_for_cpu;     ///< what -march=native would give on this machine
  bool fast_bf16 = false;       ///< bfloat16 has its own instruction; otherwise it is computed in float
  bool winograd = false;        ///< fp32 layers use Winograd's inner product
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
  info.instruction_set = ATTEND_QUOTE(ATTEND_VECTORS);
#if defined(__x86_64__)  // the builtin also checks that the system saves the wide registers
  info.best_for_cpu = __builtin_cpu_supports("avx512bf16") ? "avx512_bf16"
                      : __builtin_cpu_supports("avx512vl") ? "avx512"
                      : __builtin_cpu_supports("avx2")     ? "avx2"
                      : __builtin_cpu_supports("avx")      ? "avx"
                                                           : "baseline";
#else
  info.best_for_cpu = info.instruction_set;
#endif
  info.fast_bf16 = simd::Bf16Dot::depth > 1;
  info.winograd = simd::Fastest<simd::DotFor<float>>::winograd;
  return info;
}

}  // namespace ATTEND_ISA
}  // namespace attend
