// The tests that scripts/check-kernels compiles for each instruction set, as one unit.
#include "backend/attention_test.cpp"
#include "cpu/gemm_test.cpp"
#include "cpu/norm_test.cpp"
#include "simd/simd_test.cpp"

TEST(Path, IsTheOneThatWasAskedFor) {
  EXPECT_EQ(attend::build_info().instruction_set, ATTEND_EXPECTED_VECTORS);
}
