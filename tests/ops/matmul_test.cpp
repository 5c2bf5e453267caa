#include "support.hpp"

namespace attend::testing {
namespace {

Tensor<double, 4> plain_product(const Tensor<double, 4>& a, const Tensor<double, 4>& b,
                                const Shape<4>& shape) {
  return tabulate(shape, [&](Index i, Index j, Index row, Index column) {
    const double* left = &a(i % a.shape(0), j % a.shape(1), row, 0);
    const double* right = &b(i % b.shape(0), j % b.shape(1), 0, column);
    double sum = 0;
    for (Index k = 0, depth = a.shape(3); k < depth; ++k) sum += left[k] * right[k * shape[3]];
    return sum;
  });
}

template <class T>
class Products : public ::testing::Test {
 protected:
  /// Sums of `depth` unit products stay within about five deviations.
  static double tolerance(Index depth) {
    return (10 + 6 * std::sqrt(static_cast<double>(depth))) * unit_error<T>;
  }

  Numbers numbers{3};
  ThreadPool pool{2};
};
TYPED_TEST_SUITE(Products, RealTypes);

TYPED_TEST(Products, MatchTheDefinitionOnEveryPath) {
  const std::array<Shape<3>, 8> sizes{{{1, 1, 1},
                                       {1, 131, 70},
                                       {5, 1, 9},
                                       {7, 33, 1},
                                       {8, 64, 128},
                                       {21, 200, 67},
                                       {101, 19, 35},
                                       {515, 259, 17}}};
  for (const auto& [m, k, n] : sizes) {
    for (const Placing placing : placings) {
      const auto batch = [&](Index size) { return size == 1 || this->numbers.chance(0.5) ? 1 : size; };
      const Index most = m > 200 ? 1 : 3;
      const Placed<TypeParam> a(this->numbers, {batch(most), batch(most), m, k});
      const Placed<TypeParam> b(this->numbers, {batch(most), batch(most), k, n}, placing);
      const Shape<4> shape{std::max(a.x.shape(0), b.x.shape(0)), std::max(a.x.shape(1), b.x.shape(1)), m, n};
      const Placed<TypeParam> out(this->numbers, shape);
      matmul_into(out.x, a.x, b.x, this->pool);
      EXPECT_TRUE(agrees(out.x, plain_product(a.exact(), b.exact(), shape), this->tolerance(k)))
          << "depth " << k;
    }
  }
}

TYPED_TEST(Products, LinearAddsItsBias) {
  for (const Index rows : {1, 3, 60}) {
    for (const Placing placing : placings) {
      const Placed<TypeParam> x(this->numbers, {1, 2, rows, 45});
      const Placed<TypeParam> weight(this->numbers, {1, 1, 77, 45}, placing);
      const Placed<TypeParam> bias(this->numbers, {1, 1, 1, 77});
      auto expected = plain_product(x.exact(), Tensor<double, 4>(weight.x.transpose()), {1, 2, rows, 77});
      for (Index i = 0; i < expected.size(); ++i)
        expected.data()[i] += static_cast<double>(bias.x(0, 0, 0, i % 77));
      EXPECT_TRUE(
          agrees(linear(x.x, weight.x[0][0], bias.x[0][0][0], this->pool), expected, this->tolerance(45)));
    }
  }
}

TEST(Matmul, TakesVectorsAndEigenMatrices) {
  const Eigen::MatrixXf m{{1, 2, 3}, {4, 5, 6}};
  EXPECT_TRUE(agrees(matmul(m, Eigen::Vector3f(1, 0, -2)), Eigen::Vector2f(-5, -8)));
  EXPECT_TRUE(agrees(matmul(Eigen::Vector2f(1, -1), m), Eigen::Vector3f(-3, -3, -3)));
  EXPECT_TRUE(agrees(linear(Eigen::Vector3f(1, 0, -2), m), Eigen::Vector2f(-5, -8)));
}

TEST(Matmul, MayWriteOverBothInputs) {
  auto x = Numbers(4).normal<float, 2>({70, 70});
  const auto expected = matmul(x, x);
  matmul_into(x, x, x);
  EXPECT_TRUE(agrees(x, expected));
}

TEST(Matmul, TakesEmptyOperands) {
  EXPECT_TRUE(agrees(matmul(Tensor<float, 2>(2, 0), Tensor<float, 2>(0, 3)), Tensor<float, 2>(2, 3)));
  EXPECT_EQ(matmul(Tensor<float, 2>(0, 4), Tensor<float, 2>(4, 3)).shape(), (Shape<2>{0, 3}));
}

TEST(Matmul, ErrorsNameTheNumbers) {
  const Tensor<float, 2> x(2, 3);
  EXPECT_THAT([&] { matmul(x, x); }, fails_with("matmul", "[2, 3]", "3 and 2"));
  EXPECT_THAT([] { matmul(Tensor<float, 4>(2, 1, 1, 1), Tensor<float, 4>(3, 1, 1, 1)); },
              fails_with("2 and 3", "broadcast"));
  EXPECT_THAT([&] { linear(x, Tensor<float, 2>(4, 5)); }, fails_with("linear", "[2, 3]", "[4, 5]"));
  EXPECT_THAT([&] { linear(x, x, Tensor<float, 1>(3)); }, fails_with("linear", "bias has 3", "2"));
}

}  // namespace
}  // namespace attend::testing
