// The gradients of a linear layer's weights and biases, against plain sums in double.
#include "attend/cpu/training.hpp"
#include "support/numbers.hpp"

namespace attend::testing {
namespace {

template <class M>
class GemmBackward : public ::testing::Test {
 protected:
  using Matrix = Tensor<float, 2>;

  struct Gradients {
    Matrix weight, bias;
  };

  /// The largest error of a sum, as a share of the norms of its two channels.
  static constexpr double precision = std::integral<M> ? 1.0 / 8000 : sizeof(M) == 2 ? 1.0 / 128 : 2e-6;

  /// The layer is a stack of two variables. Their gradients are added to `passes` times.
  static Gradients backward(const Matrix& x, const Matrix& dz, int threads = 2, int passes = 1) {
    const Index outputs = dz.shape(1), split = outputs / 3;
    Gradients sums{Matrix(outputs, x.shape(1)), Matrix(1, outputs)};
    const auto parts = [&](Matrix& all, int axis) {
      return std::array<cpu::GradientPart<float>, 2>{
          {{0, all.view().slice(axis, 0, split)}, {split, all.view().slice(axis, split, outputs - split)}}};
    };
    ThreadPool pool(threads);
    for (int i = 0; i < passes; ++i)
      cpu::training_steps<M>().linear_backward(parts(sums.weight, 0), parts(sums.bias, 1), x, dz, pool);
    return sums;
  }

  static void expect_plain_sums(const Matrix& x, const Matrix& dz, double tolerance = precision) {
    const Gradients twice = backward(x, dz, 2, 2);
    const Tensor<double, 2> inputs(x.view().transpose()), outputs(dz.view().transpose());
    SCOPED_TRACE(shape_text(x.shape()) + shape_text(dz.shape()));
    for (Index r = 0; r < dz.shape(1); ++r) {
      const auto output = outputs.matrix().row(r);
      ASSERT_NEAR(twice.bias(0, r) / 2, output.sum(), 1e-4 * output.cwiseAbs().sum()) << r;
      for (Index c = 0; c < x.shape(1); ++c) {
        const auto input = inputs.matrix().row(c);
        ASSERT_NEAR(twice.weight(r, c) / 2, output.dot(input), tolerance * output.norm() * input.norm())
            << r << ", " << c;
      }
    }
  }

  Numbers numbers_{23};
  Matrix normal(Index rows, Index columns) { return numbers_.normal<float, 2>({rows, columns}); }
};
using TrainedTypes = ::testing::Types<float, bfloat16, std::int16_t>;
TYPED_TEST_SUITE(GemmBackward, TrainedTypes);

TYPED_TEST(GemmBackward, MatchesPlainSumsOnOddShapes) {
  for (int trial = 0; trial < trials(30); ++trial) {
    const Index tokens = this->numbers_.between(1, trial % 10 == 1 ? 1700 : 140);
    const auto x = this->normal(tokens, this->numbers_.between(1, 70));
    this->expect_plain_sums(x, this->normal(tokens, this->numbers_.between(1, 230)));
  }
}

TYPED_TEST(GemmBackward, IsAsAccurateOnZeroFaintAndStrongChannels) {
  auto x = this->normal(300, 5), dz = this->normal(300, 6);
  dz.matrix().col(0) *= 0;
  dz.matrix().col(1) *= 1e-12F;
  dz.matrix().col(2) *= 1e-25F;
  dz.matrix().col(3) *= 1e10F;
  dz(17, 4) = 500;
  x.matrix().col(0) *= 0;
  x.matrix().col(1) *= 1e-6F;
  x(18, 2) = -200;
  this->expect_plain_sums(x, dz);
}

/// A sum is largest when the two channels are equal.
TYPED_TEST(GemmBackward, KeepsTheLargestSumsInRange) {
  for (const Index tokens : {1, 2, 3, 1024, 32'768}) {
    auto x = this->normal(tokens, 4);
    x.matrix().col(0).setConstant(255);
    x.matrix().col(1).setConstant(-1e-3F);
    x.matrix().col(2) = x.matrix().col(2).cwiseSign();
    this->expect_plain_sums(x, x, 1.0 / 100);
  }
}

TYPED_TEST(GemmBackward, GivesTheSameBitsOnAnyThreads) {
  const auto x = this->normal(333, 45), dz = this->normal(333, 411);
  const auto expected = this->backward(x, dz, 1);
  for (const int threads : {2, 7}) {
    const auto found = this->backward(x, dz, threads);
    EXPECT_TRUE(all_within(found.weight.view(), expected.weight.view(), 0));
    EXPECT_TRUE(all_within(found.bias.view(), expected.bias.view(), 0));
  }
}

TYPED_TEST(GemmBackward, PassesOnWhatIsNotFinite) {
  auto dz = this->normal(40, 3);
  dz(7, 1) = std::numeric_limits<float>::infinity();
  const auto found = this->backward(this->normal(40, 2), dz);
  EXPECT_TRUE(std::isfinite(found.weight(0, 0)));
  EXPECT_FALSE(std::isfinite(found.weight(1, 0)));
}

}  // namespace
}  // namespace attend::testing
