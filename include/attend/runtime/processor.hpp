// What the processor and the system allow, and what a file's flags let the compiler use.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA::processor {

/// One bit for each row of `features`.
using Features = std::uint64_t;

/// The words in which the machine reports its features, and the kinds of register that the system saves.
struct Report {
  std::uint64_t words[7]{};
  std::uint64_t saved_registers = 0;
};

struct Feature {
  const char* name;
  const char* macro;  ///< expanded: its own name, unless the compiler may use the feature
  int word, bit;
  std::uint64_t registers = 0;

  constexpr bool is_compiled() const { return macro[0] != '_'; }
};

#if defined(__x86_64__)

// The words are ECX of leaf 1, EBX, ECX and EDX of leaf 7, EAX of leaf 7.1, ECX of leaf 0x80000001, and EDX
// of leaf 7.1.
inline constexpr std::uint64_t ymm = 0x06, zmm = 0xE6, tmm = 0x60000;
constexpr Feature features[] = {
    {"sse3", ATTEND_QUOTE(__SSE3__), 0, 0},
    {"ssse3", ATTEND_QUOTE(__SSSE3__), 0, 9},
    {"sse4.1", ATTEND_QUOTE(__SSE4_1__), 0, 19},
    {"sse4.2", ATTEND_QUOTE(__SSE4_2__), 0, 20},
    {"popcnt", ATTEND_QUOTE(__POPCNT__), 0, 23},
    {"avx", ATTEND_QUOTE(__AVX__), 0, 28, ymm},
    {"avx2", ATTEND_QUOTE(__AVX2__), 1, 5, ymm},
    {"fma", ATTEND_QUOTE(__FMA__), 0, 12, ymm},
    {"f16c", ATTEND_QUOTE(__F16C__), 0, 29, ymm},
    {"movbe", ATTEND_QUOTE(__MOVBE__), 0, 22},
    {"bmi", ATTEND_QUOTE(__BMI__), 1, 3},
    {"bmi2", ATTEND_QUOTE(__BMI2__), 1, 8},
    {"lzcnt", ATTEND_QUOTE(__LZCNT__), 5, 5},
    {"avxvnni", ATTEND_QUOTE(__AVXVNNI__), 4, 4, ymm},
    {"avx512f", ATTEND_QUOTE(__AVX512F__), 1, 16, zmm},
    {"avx512dq", ATTEND_QUOTE(__AVX512DQ__), 1, 17, zmm},
    {"avx512cd", ATTEND_QUOTE(__AVX512CD__), 1, 28, zmm},
    {"avx512bw", ATTEND_QUOTE(__AVX512BW__), 1, 30, zmm},
    {"avx512vl", ATTEND_QUOTE(__AVX512VL__), 1, 31, zmm},
    {"avx512vnni", ATTEND_QUOTE(__AVX512VNNI__), 2, 11, zmm},
    {"avx512bf16", ATTEND_QUOTE(__AVX512BF16__), 4, 5, zmm},
    {"avx512vbmi", ATTEND_QUOTE(__AVX512VBMI__), 2, 1, zmm},
    {"avx512vbmi2", ATTEND_QUOTE(__AVX512VBMI2__), 2, 6, zmm},
    {"avx512vpopcntdq", ATTEND_QUOTE(__AVX512VPOPCNTDQ__), 2, 14, zmm},
    {"avx512fp16", ATTEND_QUOTE(__AVX512FP16__), 3, 23, zmm},
    {"gfni", ATTEND_QUOTE(__GFNI__), 2, 8},
    {"sse4a", ATTEND_QUOTE(__SSE4A__), 5, 6},
    {"apx", ATTEND_QUOTE(__APX_F__), 6, 21, 0x80000},
    {"amx-bf16", ATTEND_QUOTE(__AMX_BF16__), 3, 22, tmm},
    {"amx-tile", ATTEND_QUOTE(__AMX_TILE__), 3, 24, tmm},
    {"amx-int8", ATTEND_QUOTE(__AMX_INT8__), 3, 25, tmm},
};

inline Report ask_machine() {
  const auto leaf = [](unsigned number, unsigned part) {
    struct {
      unsigned a = 0, b = 0, c = 0, d = 0;  // they stay 0 if there is no such leaf
    } r;
    __get_cpuid_count(number, part, &r.a, &r.b, &r.c, &r.d);
    return r;
  };
  const auto basic = leaf(1, 0), wide = leaf(7, 0), later = wide.a > 0 ? leaf(7, 1) : decltype(wide){};
  unsigned saved = 0;
  if ((basic.c & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return {{basic.c, wide.b, wide.c, wide.d, later.a, leaf(0x80000001, 0).c, later.d}, saved};
}

#else

// The words are Linux's AT_HWCAP and AT_HWCAP2.
constexpr Feature features[] = {
    {"neon", ATTEND_QUOTE(__ARM_NEON), 0, 1},
    {"lse", ATTEND_QUOTE(__ARM_FEATURE_ATOMICS), 0, 8},
    {"dotprod", ATTEND_QUOTE(__ARM_FEATURE_DOTPROD), 0, 20},
    {"sve", ATTEND_QUOTE(__ARM_FEATURE_SVE), 0, 22},
    {"rcpc", ATTEND_QUOTE(__ARM_FEATURE_RCPC), 0, 15},
    {"sve2", ATTEND_QUOTE(__ARM_FEATURE_SVE2), 1, 1},
    {"i8mm", ATTEND_QUOTE(__ARM_FEATURE_MATMUL_INT8), 1, 13},
    {"bf16", ATTEND_QUOTE(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC), 1, 14},
};

inline Report ask_machine() {
#if defined(__aarch64__) && defined(__linux__)
  return {{getauxval(AT_HWCAP), getauxval(AT_HWCAP2)}};
#else
  Report report;  // there is nobody to ask, so the flags are believed
  for (const Feature& f : features) report.words[f.word] |= std::uint64_t{f.is_compiled()} << f.bit;
  return report;
#endif
}

#endif

constexpr Features features_where(const auto& holds) {
  Features found = 0, bit = 1;
  for (const Feature& feature : features) found |= holds(feature) ? bit : 0, bit <<= 1;
  return found;
}

consteval Features compiled_for() {
  return features_where([](const Feature& f) { return f.is_compiled(); });
}

/// An instruction that uses wide registers is of no use unless the system saves them.
inline Features usable(const Report& report = ask_machine()) {
  return features_where([&](const Feature& f) {
    return (report.words[f.word] >> f.bit & 1) != 0 && (report.saved_registers & f.registers) == f.registers;
  });
}

constexpr Features named(std::initializer_list<std::string_view> names) {
  Features found = 0;
  for (const std::string_view name : names)
    found |= features_where([&](const Feature& f) { return f.name == name; });
  return found;
}

struct InstructionSet {
  std::string_view name;
  Features marks;  ///< the features that tell it from the slower ones
};

/// From the slowest to the fastest, by the names that core/target.hpp gives them.
#if defined(__x86_64__)
inline constexpr std::array<InstructionSet, 10> instruction_sets{{
    {"baseline", 0},
    {"avx", named({"avx"})},
    {"avx2", named({"avx2", "fma"})},
    {"avx2_vnni", named({"avxvnni"})},
    {"avx512f", named({"avx512f"})},
    {"avx512", named({"avx512dq", "avx512bw", "avx512vl"})},
    {"avx512_vnni", named({"avx512vl", "avx512vnni"})},
    {"avx512_bf16", named({"avx512vnni", "avx512bf16"})},
    {"avx512_bf16_zen", named({"avx512vnni", "avx512bf16", "sse4a"})},
    {"avx512_amx", named({"avx512vnni", "avx512bf16", "amx-tile", "amx-int8", "amx-bf16"})},
}};
#elif defined(__aarch64__)
inline constexpr std::array<InstructionSet, 4> instruction_sets{{
    {"neon", 0},
    {"neon_dot", named({"dotprod"})},
    {"neon_bf16", named({"dotprod", "bf16"})},
    {"neon_i8mm", named({"dotprod", "bf16", "i8mm"})},
}};
#else
inline constexpr std::array<InstructionSet, 1> instruction_sets{{{ATTEND_QUOTE(ATTEND_INSTRUCTION_SET), 0}}};
#endif

constexpr std::string_view best_instruction_set(Features present) {
  std::string_view best;
  for (const InstructionSet& set : instruction_sets) best = (set.marks & ~present) == 0 ? set.name : best;
  return best;
}

}  // namespace attend::inline ATTEND_ISA::processor
