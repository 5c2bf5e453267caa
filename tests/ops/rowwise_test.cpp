// The operations that map a tensor to one of the same shape.
#include <functional>
#include <limits>
#include <numbers>

#include "support.hpp"

namespace attend::testing {
namespace {

template <class T>
class Rowwise : public ::testing::Test {
 protected:
  using Operation = std::function<void(TensorView<T, 4> out, TensorView<T, 4> x)>;
  using Definition = std::function<double(const Tensor<double, 4>& x, Index, Index, Index, Index)>;

  static constexpr std::array<Shape<4>, 5> shapes{
      {{1, 1, 1, 1}, {2, 3, 5, 7}, {3, 1, 1, 32}, {1, 2, 3, 275}, {3, 5, 19, 66}}};

  /// Every placing of the input and of the output, the input as the output, and a partial overlap.
  void check(const Shape<4>& shape, const Operation& operation, const Definition& definition, double size) {
    SCOPED_TRACE(shape_text(shape));
    const auto check_one = [&](TensorView<T, 4> out, TensorView<T, 4> x) {
      const Tensor<double, 4> exact(x);
      const auto expected = tabulate(shape, [&](auto... at) { return definition(exact, at...); });
      operation(out, x);
      EXPECT_TRUE(agrees(out, expected, size * unit_error<T>));
    };
    for (const Placing placing : placings) {
      const Placed<T> in(numbers, shape, placing);
      check_one(Placed<T>(numbers, shape).x, in.x);
      check_one(in.x, in.x);
      check_one(Placed<T>(numbers, shape, placing).x, Placed<T>(numbers, shape).x);
    }
    auto both = numbers.normal<T, 1>({2 * shape[0] * shape[1] * shape[2] * shape[3]});
    check_one({both.data() + 1, shape}, {both.data(), shape});
  }

  Numbers numbers{1};
  ThreadPool pool{3};
};
TYPED_TEST_SUITE(Rowwise, RealTypes);

TYPED_TEST(Rowwise, SoftmaxOnEachAxis) {
  for (const Shape<4>& shape : this->shapes) {
    for (const int axis : {-1, 0, 1, 2}) {
      const auto definition = [&](const Tensor<double, 4>& x, Index a, Index b, Index c, Index d) {
        Shape<4> at{a, b, c, d};
        Index& along = at[(axis + 4) % 4];
        const double* first = &x(a, b, c, d) - along * x.view().stride(axis);
        double total = 0;
        for (Index i = 0, step = x.view().stride(axis), n = x.shape(axis); i < n; ++i)
          total += std::exp(first[i * step]);
        return std::exp(x(a, b, c, d)) / total;
      };
      this->check(shape, [&](auto out, auto x) { softmax_into(out, x, axis, this->pool); }, definition, 1);
    }
  }
}

TYPED_TEST(Rowwise, Norms) {
  for (const Shape<4>& shape : this->shapes) {
    const Index width = shape[3];
    const auto weight = this->numbers.template normal<TypeParam, 1>({width}, 0.3);
    const auto bias = this->numbers.template normal<float, 1>({width});
    for (const bool centered : {false, true}) {
      const auto definition = [&](const Tensor<double, 4>& x, Index a, Index b, Index c, Index d) {
        const double* row = &x(a, b, c, 0);
        double mean = 0;
        double variance = 0;
        for (Index i = 0; centered && i < width; ++i) mean += row[i] / static_cast<double>(width);
        for (Index i = 0; i < width; ++i)
          variance += (row[i] - mean) * (row[i] - mean) / static_cast<double>(width);
        return (row[d] - mean) / std::sqrt(variance + 0.01) * static_cast<double>(weight(d)) + bias(d);
      };
      const NormOptions options{.weight = weight, .bias = bias, .epsilon = 0.01};
      const auto operation = [&](auto out, auto x) {
        centered ? layer_norm_into(out, x, options, this->pool) : rms_norm_into(out, x, options, this->pool);
      };
      this->check(shape, operation, definition, 5);
    }
  }
}

TYPED_TEST(Rowwise, Gelu) {
  const auto definition = [](const Tensor<double, 4>& x, auto... at) {
    return x(at...) / 2 * (1 + std::erf(x(at...) / std::numbers::sqrt2));
  };
  for (const Shape<4>& shape : this->shapes) {
    this->check(shape, [&](auto out, auto x) { gelu_into(out, x, this->pool); }, definition, 5);
  }
}

TYPED_TEST(Rowwise, RotateHalf) {
  const auto definition = [](const Tensor<double, 4>& x, Index a, Index b, Index c, Index d) {
    const Index from = d + x.shape(3) / 2;
    return from < x.shape(3) ? -x(a, b, c, from) : x(a, b, c, from - x.shape(3));
  };
  for (const Shape<4>& shape : this->shapes) {
    this->check(shape, [&](auto out, auto x) { rotate_half_into(out, x, this->pool); }, definition, 0);
  }
}

TYPED_TEST(Rowwise, RopeInEveryVariant) {
  for (const Shape<4>& shape : {Shape<4>{2, 3, 5, 7}, {3, 2, 1, 64}, {2, 3, 35, 86}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const Index pairs = variant & 4 ? shape[3] / 3 : shape[3] / 2;
      const RotaryOptions options{
          .rotary_size = 2 * pairs, .interleaved = (variant & 1) != 0, .half_width = (variant & 2) != 0};
      const Index second = options.half_width ? 0 : pairs;
      const Shape<4> tables{1, variant % 3 == 0 ? 1 : shape[0], shape[2], pairs + second};
      const Placed<float> cos(this->numbers, tables);
      const Placed<float> sin(this->numbers, tables);
      const auto definition = [&](const Tensor<double, 4>& x, Index a, Index b, Index c, Index d) {
        if (d >= 2 * pairs) return x(a, b, c, d);
        const bool is_second = options.interleaved ? d % 2 == 1 : d >= pairs;
        const Index distance = options.interleaved ? 1 : pairs;
        const Index column = (options.interleaved ? d / 2 : d % pairs) + (is_second ? second : 0);
        const double partner = is_second ? x(a, b, c, d - distance) : -x(a, b, c, d + distance);
        return x(a, b, c, d) * cos.x(0, a % tables[1], c, column) +
               partner * sin.x(0, a % tables[1], c, column);
      };
      const auto operation = [&](auto out, auto x) {
        apply_rope_into(out, x, cos.x[0], sin.x[0], options, this->pool);
      };
      this->check(shape, operation, definition, 20);
    }
  }
}

TEST(Softmax, HandlesExtremes) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Tensor<float, 2> x({3, 2}, {-infinity, -infinity, 1e30F, 1e30F, -infinity, -3e38F});
  const Tensor<float, 2> expected({3, 2}, {0, 0, 0.5F, 0.5F, 0, 1});
  EXPECT_TRUE(agrees(softmax(x), expected));
  EXPECT_TRUE(agrees(transpose(softmax(transpose(x), 0)), expected));
  EXPECT_TRUE(std::isnan(softmax(Tensor<float, 2>({1, 2}, {std::nanf(""), 1}))(0, 1)));
  EXPECT_EQ(softmax(Tensor<float, 2>(3, 0)).shape(), (Shape<2>{3, 0}));
}

TEST(Gelu, IsTheExactForm) { EXPECT_NEAR(gelu(Tensor<float, 2>({1, 1}, {-2.7F}))(0, 0), -0.0093608, 1e-6); }

TEST(LayerNorm, SurvivesALargeMean) {
  const Tensor<float, 2> x({1, 4}, {10000, 10001, 10002, 10003});
  EXPECT_TRUE(agrees(layer_norm(x, {.epsilon = 1e-12}),
                     Tensor<float, 2>({1, 4}, {-1.3416F, -0.4472F, 0.4472F, 1.3416F}), 1e-4));
}

TEST(RmsNorm, MayWriteOverItsWeight) {
  auto x = Numbers(2).normal<float, 2>({3, 5});
  const auto expected = rms_norm(x, {.weight = x[0]});
  rms_norm_into(x, x, {.weight = x[0]});
  EXPECT_TRUE(agrees(x, expected));
}

TEST(RowwiseErrors, NameTheNumbers) {
  Tensor<float, 2> x(2, 3);
  Tensor<float, 2> row(1, 3);
  EXPECT_THAT([&] { softmax(x, 2); }, fails_with("softmax", "[2, 3]", "axis 2"));
  EXPECT_THAT([&] { gelu_into(row, x); }, fails_with("gelu", "[1, 3]", "[2, 3]"));
  EXPECT_THAT([&] { gelu_into(row.view().broadcast(x.shape()), x); }, fails_with("gelu", "broadcast"));
  EXPECT_THAT([&] { layer_norm(x, {.bias = Tensor<float, 1>(4)}); },
              fails_with("layer_norm", "bias has 4", "3"));
  EXPECT_THAT([&] { rms_norm(x, {.epsilon = -1}); }, fails_with("rms_norm", "-1"));
}

}  // namespace
}  // namespace attend::testing
