#include <iomanip>

#include "support.hpp"

namespace attend::testing {
namespace {

template <class T>
class Rearrange : public ::testing::Test {
 protected:
  Numbers numbers{5};
  ThreadPool pool{3};
};
TYPED_TEST_SUITE(Rearrange, RealTypes);

TYPED_TEST(Rearrange, TransposeAndReshapeKeepEveryValue) {
  for (const Placing placing : placings) {
    const Placed<TypeParam> in(this->numbers, {3, 5, 37, 51}, placing);
    for (const auto& [a, b] : {std::pair{-2, -1}, {0, 3}, {1, 2}, {2, 2}}) {
      const Placed<TypeParam> out(this->numbers, in.x.transpose(a, b).shape());
      transpose_into(out.x, in.x, a, b, this->pool);
      EXPECT_TRUE(agrees(out.x, in.x.transpose(a, b)));
    }
    const auto exact = in.exact();
    const TensorView<const double, 4> expected(exact.data(), {37, 17, 9, 5});
    const Placed<TypeParam> out(this->numbers, expected.shape());
    reshape_into(out.x, in.x, this->pool);
    EXPECT_TRUE(agrees(out.x, expected));
    EXPECT_TRUE(agrees(reshape(in.x, {37, -1, 9, 5}), expected));
  }
}

TYPED_TEST(Rearrange, EmbeddingPicksRows) {
  Tensor<int, 3> ids(2, 90, 3);
  for (int& id : ids) id = static_cast<int>(this->numbers.between(0, 10));
  for (const Placing placing : placings) {
    const Placed<TypeParam> table(this->numbers, {1, 1, 11, 35}, placing);
    const Placed<TypeParam> out(this->numbers, {2, 3, 90, 35});
    embedding_into(out.x, ids.view().transpose(), table.x[0][0], this->pool);
    const auto row = [&](Index a, Index b, Index c, Index d) {
      return static_cast<double>(table.x(0, 0, ids(a, c, b), d));
    };
    EXPECT_TRUE(agrees(out.x, tabulate(out.x.shape(), row)));
  }
}

TEST(Rearranging, MayWriteOverItsInput) {
  using Matrix = Tensor<float, 2>;
  Matrix x({2, 2}, {1, 2, 3, 4});
  transpose_into(x, x);
  EXPECT_TRUE(agrees(x, Matrix({2, 2}, {1, 3, 2, 4})));
  embedding_into(x, Eigen::Vector2i(1, 0), x);
  EXPECT_TRUE(agrees(x, Matrix({2, 2}, {2, 4, 1, 3})));
  reshape_into(reshape_view(x, {1, -1}), x.view().transpose());
  EXPECT_TRUE(agrees(x, Matrix({2, 2}, {2, 1, 4, 3})));
  const auto heads = reshape_view(x, {1, 4, 1, 1});
  repeat_kv_into(heads, heads.slice(1, 0, 2), 2);
  EXPECT_TRUE(agrees(x, Matrix({2, 2}, {2, 2, 1, 1})));
}

TEST(Rearranging, ErrorsNameTheNumbers) {
  const Tensor<float, 2> x(2, 3);
  EXPECT_THAT([&] { reshape(x, {4, -1}); }, fails_with("reshape", "[2, 3]", "[4, -1]"));
  EXPECT_THAT([&] { reshape(x, {-1, -1}); }, fails_with("[-1, -1]"));
  EXPECT_THAT([&] { reshape(x, {Index{1} << 62, 4}); }, fails_with("reshape", "6 elements"));
  EXPECT_THAT([&] { reshape_view(x.view().transpose(), {1, 6}); }, fails_with("[3, 2]", "not contiguous"));
  EXPECT_THAT([&] { embedding(Eigen::Vector2i(0, 2), x); }, fails_with("embedding", "id 2", "2 rows"));
  EXPECT_THAT([&] { embedding(Eigen::Vector2i(-1, 0), x); }, fails_with("id -1"));
  EXPECT_THAT([] { repeat_kv(Tensor<float, 4>(1, 2, 1, 1), 0); }, fails_with("repeat_kv", "2 heads 0 times"));
}

TEST(Printing, AlignsAndShortens) {
  const Tensor<float, 3> x({2, 2, 2}, {1, -2.5F, 3, 4, 5, 6, 7, 80});
  EXPECT_EQ(concat(x), "[[[   1, -2.5],\n  [   3,    4]],\n\n [[   5,    6],\n  [   7,   80]]]");
  EXPECT_EQ(concat(std::fixed, std::setprecision(2), Tensor<bfloat16, 3>(x.view())[0][0]), "[ 1.00, -2.50]");
  EXPECT_EQ(concat(Tensor<std::int8_t, 1>(1001)), "[0, 0, 0, ..., 0, 0, 0]");
  EXPECT_EQ(concat(Tensor<half, 2>(2, 0)), "[]");
}

}  // namespace
}  // namespace attend::testing
