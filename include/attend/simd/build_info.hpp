#pragma once

#include <string>

#include "attend/core/error.hpp"
#include "attend/simd/dot.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace attend {

struct BuildInfo {
  std::string version;
  std::string compiler;
  std::string eigen;
  std::string instruction_set;  ///< what the calling file was compiled for
  std::string best_for_cpu;     ///< what -march=native would give on this machine
  /// Whether a precision has its own instruction. Otherwise it is computed in a wider one.
  bool fast_bf16 = false, fast_int16 = false, fast_int8 = false;
  bool winograd = false;  ///< fp32 and integer layers use Winograd's inner product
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
#if defined(__x86_64__)
  // The builtin also checks that the system saves the wide registers, but clang's does not know AVX-VNNI.
  unsigned features = 0, unused = 0;
  const bool avx_vnni =
      __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 && (features & bit_AVXVNNI) != 0;
  info.best_for_cpu = __builtin_cpu_supports("avx512bf16")         ? "avx512_bf16"
                      : __builtin_cpu_supports("avx512vnni")       ? "avx512_vnni"
                      : __builtin_cpu_supports("avx512vl")         ? "avx512"
                      : __builtin_cpu_supports("avx2") && avx_vnni ? "avx2_vnni"
                      : __builtin_cpu_supports("avx2")             ? "avx2"
                      : __builtin_cpu_supports("avx")              ? "avx"
                                                                   : "baseline";
#else
  info.best_for_cpu = info.instruction_set;
#endif
  info.fast_bf16 = simd::Bf16Dot::depth > 1;
  info.fast_int16 = simd::Int16Dot::depth == 2;
  info.fast_int8 = simd::Int8Dot::depth == 4;
  info.winograd = simd::Fastest<simd::DotFor<float>>::winograd;
  return info;
}

}  // namespace ATTEND_ISA
}  // namespace attend
