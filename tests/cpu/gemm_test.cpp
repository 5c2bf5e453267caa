#include "attend/cpu/calibration.hpp"
#include "attend/cpu/dispatch.hpp"
#include "attend/runtime/thread_pool.hpp"
#include "cpu/paired_product.hpp"
#include "support/numbers.hpp"

namespace attend::testing {
namespace {

/// A packer of the table, on whichever instruction set is in use. Where that lacks the type's instruction, a
/// product is more accurate than these bounds.
template <class M, bool Fine = false>
struct FromTable {
  using Multiplied = M;
  static auto pack() { return Fine ? cpu::products<M>().pack_fine : cpu::products<M>().pack; }
};

struct WithPairedRows {
  using Multiplied = float;
  static auto pack() { return cpu::kernels::pack_linear<PairedProduct, float>; }
};

template <class Packer>
class Gemm : public ::testing::Test {
 protected:
  using M = typename Packer::Multiplied;
  using Scalar = Wide<M>;
  using Matrix = Tensor<Scalar, 2>;
  using View = TensorView<const Scalar, 2>;

  static constexpr double by_type(double int8, double int16, double bf16, double wide) {
    return sizeof(M) == 1 ? int8 : std::integral<M> ? int16 : sizeof(M) == 2 ? bf16 : wide;
  }

  /// The largest error of a product, as a share of |x| |w|.
  static constexpr double precision =
      by_type(1.0 / 40, 1.0 / 8000, 1.0 / 128, 8 * std::numeric_limits<Scalar>::epsilon());

  static Matrix multiply(View x, const Matrix& w, const Matrix& bias = {},
                         const cpu::Finishing<Scalar>& finishing = {}, int threads = 2) {
    ThreadPool pool(threads);
    Arena arena;
    cpu::Linear<Scalar> linear;
    Packer::pack()(linear, Parameter<Scalar>::of(w.view()), Parameter<Scalar>::of(bias.view()), pool, arena);
    Matrix y(x.shape(0), w.shape(0));
    linear.multiply(y, x, finishing, pool);
    return y;
  }

  static void expect_plain_product(const Matrix& x, const Matrix& w, double tolerance = precision) {
    const Matrix y = multiply(x, w);
    const Tensor<double, 2> a(x.view());
    const Tensor<double, 2> b(w.view());
    for (Index r = 0; r < y.shape(0); ++r) {
      for (Index c = 0; c < y.shape(1); ++c) {
        const auto row = a.matrix().row(r);
        const auto column = b.matrix().row(c);
        ASSERT_NEAR(y(r, c), row.dot(column), tolerance * row.norm() * column.norm())
            << shape_text(x.shape()) << shape_text(w.shape()) << " at " << r << ", " << c;
      }
    }
  }

  Numbers numbers_{7};
  Matrix normal(Index rows, Index columns) { return numbers_.normal<Scalar, 2>({rows, columns}); }
};
using Packers =
    ::testing::Types<FromTable<float>, FromTable<double>, FromTable<bfloat16>, FromTable<std::int16_t>,
                     FromTable<std::int8_t>, FromTable<std::int8_t, true>, WithPairedRows>;
TYPED_TEST_SUITE(Gemm, Packers);

TYPED_TEST(Gemm, MatchesThePlainProductOnOddShapes) {
  for (int trial = 0; trial < 60; ++trial) {
    const Index inputs = this->numbers_.between(1, trial % 4 == 0 ? 800 : 70);
    const Index rows = this->numbers_.between(0, trial % 10 == 1 ? 700 : 20);
    this->expect_plain_product(this->normal(rows, inputs),
                               this->normal(this->numbers_.between(1, 150), inputs));
  }
}

TYPED_TEST(Gemm, IsAsAccurateOnZeroTinyHugeAndOutlierRows) {
  auto x = this->normal(6, 100);
  auto w = this->normal(4, 100);
  x.matrix().row(0) *= 0;
  x.matrix().row(1) *= 1e-25F;
  x.matrix().row(2) *= 1e25F;
  x.matrix().row(3).setConstant(3);
  x(4, 17) = 500;
  w.matrix().row(0) *= 0;
  w.matrix().row(1) *= 1e-6F;
  w(2, 18) = -200;
  this->expect_plain_product(x, w);
}

TYPED_TEST(Gemm, AppliesItsEpilogueInOrder) {
  const auto x = this->normal(9, 21), w = this->normal(67, 21), bias = this->normal(1, 67);
  const auto gate = this->normal(9, 67), residual = this->normal(9, 67);
  auto expected = this->multiply(x, w);
  for (Index r = 0; r < 9; ++r) {
    for (Index c = 0; c < 67; ++c) {
      expected(r, c) = std::max<typename TestFixture::Scalar>(expected(r, c) + bias(0, c), 0) * gate(r, c) +
                       residual(r, c);
    }
  }
  const auto y =
      this->multiply(x, w, bias, {.activation = Activation::relu, .gate = gate, .residual = residual});
  EXPECT_TRUE(all_within(y.view(), expected.view(), 1e-5));
}

TYPED_TEST(Gemm, GivesARowTheSameBitsInAnyBatchOnAnyThreads) {
  auto x = this->normal(400, 811);
  x(6, 3) = std::numeric_limits<float>::quiet_NaN();
  const auto w = this->normal(101, 811), bias = this->normal(1, 101);
  const auto all = this->multiply(x, w, bias, {Activation::gelu}, 3);
  EXPECT_TRUE(std::isnan(all(6, 0)));
  for (const Index count : {1, 2, 3, 4, 5, 6, 7, 8, 200}) {
    const auto part = this->multiply(x.view().slice(0, 7, count), w, bias, {Activation::gelu}, 1);
    EXPECT_TRUE(all_within(part.view(), all.view().slice(0, 7, count), 0));
  }
}

/// The inputs that come nearest to overflowing a sum, or to saturating a pair of products.
TYPED_TEST(Gemm, KeepsTheLargestSumsInRange) {
  for (const Index inputs : {1, 2, 768, 3072, 150'000}) {
    auto x = this->normal(7, inputs);
    x.matrix().row(0).setConstant(255);
    x.matrix().row(1).setConstant(-127);
    // Rotated in blocks of 256, 128 or 64, every value of one of these is the largest.
    for (Index i = 0; i < inputs; ++i) x(2, i) = i % 256 == 0, x(5, i) = i % 128 == 0, x(6, i) = i % 64 == 0;
    x.matrix().row(3) = x.matrix().row(3).cwiseSign();
    this->expect_plain_product(x, x, 1.0 / 40);
  }
}

/// Rounding is symmetric, and Winograd's terms and the unsigned factor's shift are not: any trace of them
/// shows.
TYPED_TEST(Gemm, ChangesSignWithEitherOperand) {
  const double tolerance = cpu::table<cpu::KernelFacts>().winograd ? this->by_type(0, 0, 0, 1e-3) : 0;
  for (const Index inputs : {1, 5, 47, 64, 200, 811, 3072}) {
    auto x = this->normal(13, inputs), w = this->normal(37, inputs);
    auto expected = this->multiply(x, w);
    for (auto* operand : {&x, &w}) {
      operand->matrix() *= -1;
      expected.matrix() *= -1;
      EXPECT_TRUE(all_within(this->multiply(x, w).view(), expected.view(), tolerance)) << inputs;
    }
  }
}

TYPED_TEST(Gemm, HasTheTypicalErrorOfItsPrecision) {
  const auto x = this->normal(50, 768), w = this->normal(50, 768);
  const Eigen::MatrixXd exact =
      x.matrix().template cast<double>().lazyProduct(w.matrix().template cast<double>().transpose());
  const double error = (this->multiply(x, w).matrix().template cast<double>() - exact).norm() / exact.norm();
  EXPECT_LT(error, this->by_type(0.024, 3e-4, 3e-3, 2e-6));
}

TYPED_TEST(Gemm, KeepsSmallValuesBesideAnOutlier) {
  auto x = this->normal(1, 768), w = this->normal(1, 768);
  x.matrix().setConstant(0.2F);
  w.matrix().setOnes();
  x(0, 0) = 60;
  w(0, 0) = 0;
  EXPECT_NEAR(this->multiply(x, w)(0, 0), 153.4, 8);  // one 8-bit scale for the row as it stands gives 0
}

TYPED_TEST(Gemm, PassesOnWhatIsNotFinite) {
  for (const float value :
       {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()}) {
    for (const Index at : {0, 17, 299}) {
      auto damaged = this->normal(1, 300);
      damaged(0, at) = value;
      EXPECT_FALSE(std::isfinite(this->multiply(damaged, this->normal(1, 300))(0, 0)));
      EXPECT_FALSE(std::isfinite(this->multiply(this->normal(1, 300), damaged)(0, 0)));
    }
  }
}

using FloatGemm = Gemm<FromTable<float>>;

TEST_F(FloatGemm, IsNeverSilentlyBfloat16) {
  EXPECT_EQ(multiply(Matrix({1, 1}, {1.00390625F}), Matrix({1, 1}, {1}))(0, 0), 1.00390625F);
}

using Int8Gemm = Gemm<FromTable<std::int8_t>>;

/// Rows that the rotation turns into the worst cases of 16-bit sums: all of the norm in the 32 values of one
/// lane, each just large enough to round up; or the largest values side by side. One overflow would be as
/// large as two whole products.
TEST_F(Int8Gemm, NeverOverflowsANarrowSum) {
  constexpr unsigned size = 256;
  Matrix unrotate(size, size);
  for (unsigned i = 0; i < size; ++i) {
    for (unsigned j = 0; j < size; ++j)
      unrotate(j, i) = (scramble(i + 1) + std::popcount(i & j)) % 2 == 0 ? 1 : -1;
  }
  for (const Index lanes : {8, 16}) {
    Matrix wanted(80, size), x(80, size);
    for (Index r = 0; r < 40; ++r) {
      std::vector<float> values(32, 0);
      for (Index i = 0; i < 31; ++i) values[i] = i < r * 30 / 34 ? 31.51F : 30.51F;
      if (r >= 35) values.assign(r - 34, 90);
      const float squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0F);
      if (r < 35) values.back() = std::sqrt(32 * 31 * 31 - squares);
      for (Index i = 0; i < std::ssize(values); ++i) {
        const Index word = i / 2, at = word / lanes * 4 * lanes + i % 2 * lanes + word % lanes;
        wanted(r, at) = values[i];
        wanted(r + 40, at) = -values[i];
      }
    }
    x.matrix() = wanted.matrix().lazyProduct(unrotate.matrix());
    expect_plain_product(x, x, 1.0 / 20);
  }
}

TEST_F(Int8Gemm, IsMoreAccurateWhenCalibratedOnInputsWithOutliers) {
  if (!cpu::products<std::int8_t>().coarse) GTEST_SKIP() << "int8 is computed in a wider type here";
  auto sample = normal(48, 301), x = normal(70, 301), w = normal(45, 301);
  const auto bias = normal(1, 45);
  for (auto* input : {&sample, &x}) input->matrix().col(5) *= 50;
  w.matrix().col(5) /= 50;
  Eigen::MatrixXf exact = x.matrix().lazyProduct(w.matrix().transpose());
  exact.rowwise() += bias.matrix().row(0);

  InlineExecutor here;
  const auto layer = cpu::calibrate_on_first_use<float>(FromTable<std::int8_t>::pack(), Parameter<>::of(w),
                                                        Parameter<>::of(bias), std::make_shared<Arena>());
  Matrix ignored(48, 45), y(70, 45), alone(1, 45);
  layer.multiply(ignored, sample, {}, here);
  layer.multiply(y, x, {}, here);
  EXPECT_LT((y.matrix() - exact).norm(), 0.5 * (multiply(x, w, bias).matrix() - exact).norm());

  layer.multiply(alone, x.view().slice(0, 33, 1), {}, here);
  EXPECT_TRUE(all_within(alone.view(), y.view().slice(0, 33, 1), 0));
}

}  // namespace
}  // namespace attend::testing
