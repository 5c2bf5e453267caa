#include "attend/core/tensor.hpp"

#include <cstdint>
#include <unsupported/Eigen/CXX11/Tensor>

#include "attend/backend/parameter.hpp"
#include "support/expect.hpp"

namespace attend::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

TEST(Tensor, StartsAsAlignedZeros) {
  const Tensor<float, 3> x(2, 3, 5);
  EXPECT_EQ(x.size(), 30);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.data()) % 64, 0U);
  EXPECT_THAT(std::vector(x.begin(), x.end()), Each(0.0F));
}

TEST(Tensor, CopiesAreDeep) {
  Tensor<int, 2> a({2, 2}, {1, 2, 3, 4});
  const Tensor<int, 2> b = a;
  a(1, 0) = 9;
  EXPECT_EQ(b(1, 0), 3);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_THAT([] { (Tensor<float, 2>(3, -1)); }, fails_with("[3, -1]"));
  EXPECT_THAT([] { (Tensor<float, 2>(Index{1} << 40, Index{1} << 40)); },
              fails_with("cannot have the shape"));
  EXPECT_THAT([] { (Tensor<float, 2>({2, 2}, {1, 2, 3})); }, fails_with("3 values", "[2, 2]"));
}

TEST(TensorView, SlicesTransposesAndBroadcastsWithoutCopying) {
  Tensor<int, 2> x({2, 3}, {1, 2, 3, 4, 5, 6});
  const auto values = [](auto view) {
    const Tensor<int, decltype(view)::rank> dense(view);
    return std::vector(dense.begin(), dense.end());
  };
  EXPECT_THAT(values(x.view().transpose()), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values(x.view().slice(-1, 1, 2)), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(values(x[1].broadcast(Shape<2>{2, 3})), ElementsAre(4, 5, 6, 4, 5, 6));
  EXPECT_THAT(x.view().unsqueeze(1).shape(), ElementsAre(2, 1, 3));
  EXPECT_EQ(&x.view().transpose()(2, 1), &x(1, 2));

  EXPECT_THAT([&] { x.view().slice(1, 2, 2); }, fails_with("axis 1", "[2, 3]"));
  EXPECT_THAT([&] { x.view().shape(2); }, fails_with("no axis 2"));
  EXPECT_THAT([&] { x.view().broadcast(Shape<2>{4, 3}); }, fails_with("[2, 3]", "[4, 3]"));
}

TEST(TensorView, KnowsWhenTwoOverlap) {
  Tensor<float, 2> x(4, 3);
  EXPECT_TRUE(may_overlap(x.view(), x[3]));
  EXPECT_FALSE(may_overlap(x[2], x[3]));
  EXPECT_TRUE(may_overlap(TensorView<float, 1>(&x(1, 0), {2}, {-1}), x[0]));
}

TEST(TensorView, SharesMemoryWithEigenMatrices) {
  Eigen::MatrixXf matrix = Eigen::MatrixXf::Zero(4, 5);
  view(matrix)(1, 3) = 2;
  view(matrix.block(1, 2, 2, 3))(1, 2) = 3;
  view(matrix.row(3))(1) = 4;
  EXPECT_EQ(matrix(1, 3), 2);
  EXPECT_EQ(matrix(2, 4), 3);
  EXPECT_EQ(matrix(3, 1), 4);
  EXPECT_EQ(view(matrix).transpose().matrix(), matrix.transpose());

  Tensor<float, 3> x(2, 2, 5);
  x.matrix() = matrix;
  EXPECT_EQ(x(1, 0, 4), 3);
}

TEST(TensorView, SharesMemoryWithEigenTensors) {
  Eigen::Tensor<float, 3> columns(2, 3, 4);
  EXPECT_EQ(&view(columns)(1, 0, 2), &columns(1, 0, 2));
  Eigen::TensorMap<Eigen::Tensor<float, 3, Eigen::RowMajor>> rows(columns.data(), 2, 3, 4);
  EXPECT_EQ(&view(rows)(1, 0, 2), &rows(1, 0, 2));
}

TEST(Parameter, ReadsAcrossStackedParts) {
  const auto top = Parameter<>::of(Tensor<float, 2>({2, 2}, {1, 2, 3, 4}));
  const auto rows = Parameter<>::stack({top, top.scaled(10), top}).slice_rows(1, 4).tensor();
  EXPECT_THAT(std::vector(rows.begin(), rows.end()), ElementsAre(3, 4, 10, 20, 30, 40, 1, 2));
}

}  // namespace
}  // namespace attend::testing
