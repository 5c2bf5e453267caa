#include <gtest/gtest.h>

#include <cstdlib>

#include "attend/cpu/build_info.hpp"
#include "attend/runtime/system.hpp"

namespace attend::testing {
namespace {

TEST(Dispatch, ChoosesKernelsThatThisMachineRuns) {
  EXPECT_EQ(cpu::table<cpu::KernelFacts>().needs & ~processor::usable(), 0U);
}

TEST(Dispatch, RefusesACallerWithAnotherLayout) {
  EXPECT_THROW(attend_choose_kernels(cpu::table_layout + 8, false), Error);
}

TEST(Dispatch, ChoosesTheSetThatTheScriptExpects) {
  const char* expected = std::getenv("ATTEND_EXPECTED_ISA");
  if (!expected) GTEST_SKIP() << "scripts/check-portable runs this for each instruction set";
  EXPECT_EQ(build_info().instruction_set, expected);
}

/// A failed check of AMX would otherwise go unseen, since the vectors then pass every other test.
TEST(Dispatch, UsesAmxExactlyWhereItIsChosenAndAllowed) {
  const BuildInfo build = build_info();
  EXPECT_EQ(build.amx, build.instruction_set == "avx512_amx" && os::allow_amx());
}

#ifdef __x86_64__
TEST(Processor, TrustsNoFeatureWhoseRegistersTheSystemDoesNotSave) {
  const auto best_if_saved = [](std::uint64_t registers) {
    processor::Report report{.saved_registers = registers};
    for (std::uint64_t& word : report.words) word = UINT32_MAX;
    return processor::best_instruction_set(processor::usable(report));
  };
  EXPECT_EQ(best_if_saved(0x03), "baseline");
  EXPECT_EQ(best_if_saved(0x07), "avx2_vnni");
  EXPECT_EQ(best_if_saved(0x67), "avx2_vnni");
  EXPECT_EQ(best_if_saved(0xE7), "avx512_bf16_zen");
  EXPECT_EQ(best_if_saved(0x200E7), "avx512_bf16_zen");
  EXPECT_EQ(best_if_saved(0x600E7), "avx512_amx");
}

TEST(Processor, AgreesWithTheCompilersOwnCheck) {
  const auto has = [](std::string_view name) {
    return (processor::usable() & processor::named({name})) != 0;
  };
#define EXPECT_SAME_VERDICT(name) EXPECT_EQ(has(name), __builtin_cpu_supports(name) != 0) << (name)
  EXPECT_SAME_VERDICT("sse4.2");
  EXPECT_SAME_VERDICT("sse4a");
  EXPECT_SAME_VERDICT("avx2");
  EXPECT_SAME_VERDICT("fma");
  EXPECT_SAME_VERDICT("bmi2");
  EXPECT_SAME_VERDICT("avx512f");
  EXPECT_SAME_VERDICT("avx512vl");
  EXPECT_SAME_VERDICT("avx512vnni");
  EXPECT_SAME_VERDICT("avx512bf16");
  EXPECT_SAME_VERDICT("amx-tile");
  EXPECT_SAME_VERDICT("amx-int8");
  EXPECT_SAME_VERDICT("amx-bf16");
}
#endif

}  // namespace
}  // namespace attend::testing
