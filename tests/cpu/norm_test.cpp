#include "attend/cpu/dispatch.hpp"
#include "support/numbers.hpp"

namespace attend::testing {
namespace {

TEST(Normalize, MatchesThePlainFormulaOnOddWidths) {
  Numbers numbers(3);
  for (const Index width : {1, 2, 15, 16, 17, 63, 64, 100, 771}) {
    for (const bool centered : {true, false}) {
      const auto x = numbers.normal<float, 2>({40, width}, 3);
      const auto terms = numbers.normal<float, 2>({2, width});
      Tensor<double, 2> expected(x.view());
      auto rows = expected.matrix();  // rowwise() refers to it
      for (auto row : rows.rowwise()) {
        if (centered) row.array() -= row.mean();
        row /= std::sqrt(row.squaredNorm() / static_cast<double>(width) + 0.125);
        for (Index i = 0; i < width; ++i) row(i) = row(i) * terms(0, i) + terms(1, i);
      }
      Tensor<float, 2> y(x.shape());
      cpu::row_kernels<float>().normalize(y, x, {terms[0].data(), terms[1].data(), 0.125F, centered});
      EXPECT_TRUE(all_within(y.view(), expected.view(), 4e-6));
    }
  }
}

TEST(Normalize, KeepsTheVarianceBesideALargeMean) {
  Tensor<float, 2> x({1, 4}, {10000, 10001, 10002, 10003});
  cpu::row_kernels<float>().normalize(x, x, {.epsilon = 1e-12F});
  EXPECT_TRUE(
      all_within(x.view(), Tensor<double, 2>({1, 4}, {-1.3416, -0.4472, 0.4472, 1.3416}).view(), 1e-4));
}

}  // namespace
}  // namespace attend::testing
