// A back end's own operations against plain loops, on odd shapes.
#include <numbers>

#include "attend/backend/concept.hpp"
#include "backend/tested.hpp"

namespace attend::testing {
namespace {

double activated(Activation activation, double x) {
  switch (activation) {
    case Activation::gelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::tanh:
      return std::tanh(x);
    default:
      return x;
  }
}

template <class T>
class Operations : public ::testing::Test {
 protected:
  using B = Tested<T>;
  using Values = Tensor<double, 2>;
  static constexpr double unit = std::same_as<T, bfloat16> ? 8e-3 : std::same_as<T, half> ? 1e-3 : 3e-6;

  /// Values that every type holds.
  Values values(Index rows, Index columns, double deviation = 1) {
    Values x(numbers.normal<bfloat16, 2>({rows, columns}, deviation).view());
    for (double& value : x) value = std::round(value * 4096) / 4096;
    return x;
  }

  static auto weight(const Values& x) { return Parameter<typename B::Scalar>::of(x.view()); }
  static auto upload(const Values& x) { return B().upload(const_view(Tensor<T, 2>(x.view()))); }

  static Values affine(const Values& x, const Values& w, const Values& bias) {
    Values y(x.shape(0), w.shape(0));
    for (Index i = 0; i < y.shape(0); ++i) {
      for (Index j = 0; j < y.shape(1); ++j) {
        y(i, j) = bias.size() > 0 ? bias(0, j) : 0;
        for (Index c = 0; c < x.shape(1); ++c) y(i, j) += x(i, c) * w(j, c);
      }
    }
    return y;
  }

  /// With a bias it is LayerNorm, and without one RMSNorm.
  static Values normalized(Values x, const Values& gain, const Values& bias) {
    const bool centered = bias.size() > 0;
    for (Index i = 0; i < x.shape(0); ++i) {
      const double mean = centered ? x.matrix().row(i).mean() : 0;
      const double spread = std::sqrt((x.matrix().row(i).array() - mean).square().mean() + 1e-3);
      for (Index j = 0; j < x.shape(1); ++j)
        x(i, j) = (x(i, j) - mean) / spread * gain(0, j) + (centered ? bias(0, j) : 0);
    }
    return x;
  }

  static void expect_near(const typename B::Matrix& actual, const Values& expected, double units = 1) {
    const double largest = expected.matrix().cwiseAbs().maxCoeff();
    EXPECT_TRUE(
        all_within(B().download(actual).view(), expected.view(), units * unit * std::max(largest, 1.0)));
  }

  Numbers numbers{29};
};
TYPED_TEST_SUITE(Operations, TestedTypes);

TYPED_TEST(Operations, LinearWithEveryEpilogue) {
  const Tested<TypeParam> b;
  for (const auto& [rows, inputs, outputs] : {Shape<3>{1, 1, 1}, {3, 21, 37}, {35, 64, 72}, {2, 7, 1031}}) {
    const auto x = this->values(rows, inputs), w = this->values(outputs, inputs, 1 / std::sqrt(inputs));
    const auto gate = this->values(rows, outputs), residual = this->values(rows, outputs);
    const auto gates = this->upload(gate), residuals = this->upload(residual);
    for (int form = 0; form < 6 * 8; ++form) {
      SCOPED_TRACE(concat("form ", form, " for ", rows, " by ", outputs));
      const auto activation = static_cast<Activation>(form / 8);
      const bool gated = form & 1, adds = form & 2;
      const auto bias = this->values(form & 4 ? 1 : 0, outputs);
      auto y = this->affine(x, w, bias);
      for (Index i = 0; i < y.size(); ++i)
        y.data()[i] = activated(activation, y.data()[i]) * (gated ? gate.data()[i] : 1) +
                      (adds ? residual.data()[i] : 0);
      this->expect_near(b.linear(this->upload(x), b.pack_linear(this->weight(w), this->weight(bias)),
                                 {activation, gated ? &gates : nullptr, 0, adds ? &residuals : nullptr}),
                        y);
    }
  }
}

TYPED_TEST(Operations, NormsOfAnyWidthAloneAndFused) {
  const Tested<TypeParam> b;
  for (const Index width : {1, 7, 8, 33, 256, 264, 768, 1023, 1024, 1032, 2048, 4104, 8192, 8200, 9001}) {
    for (const bool centered : {true, false}) {
      SCOPED_TRACE(concat(width, centered ? " centered" : ""));
      const Index rows = width < 300 ? 11 : 3;
      const auto x = this->values(rows, width), gain = this->values(1, width),
                 bias = this->values(centered, width);
      const auto norm = b.pack_norm(this->weight(gain), this->weight(bias), 1e-3, centered);
      const auto uploaded = this->upload(x);
      this->expect_near(b.norm(uploaded, norm), this->normalized(x, gain, bias));

      const auto narrow = this->values(rows, 5), w = this->values(width, 5, 0.4),
                 offset = this->values(1, width);
      auto sum = this->affine(narrow, w, offset);
      sum.matrix() += x.matrix();
      const auto layer = b.pack_linear(this->weight(w), this->weight(offset));
      this->expect_near(linear_norm(b, this->upload(narrow), layer, {.residual = &uploaded}, norm),
                        this->normalized(sum, gain, bias), 2);

      const auto table = b.pack_table(this->weight(x));
      std::array<std::vector<TokenId>, 3> ids;
      std::vector<Lookup<decltype(&table)>> lookups;
      sum = Tensor<double, 2>(4, width);
      for (auto& some : ids) {
        for (Index i = 0; i < 4; ++i)
          sum.matrix().row(i) += x.matrix().row(some.emplace_back(this->numbers.between(0, rows - 1)));
        lookups.push_back({some, &table});
        this->expect_near(embed_norm(b, lookups, norm), this->normalized(sum, gain, bias));
      }
    }
  }
}

TYPED_TEST(Operations, EmbedAndSelectRowsPickRows) {
  const Tested<TypeParam> b;
  const std::vector<TokenId> ids{12, 0, 5, 5, 1};
  for (const Index width : {1, 37, 64, 1500}) {
    const auto x = this->values(13, width), residual = this->values(5, width);
    Tensor<double, 2> picked(5, width);
    for (Index i = 0; i < 5; ++i) picked.matrix().row(i) = x.matrix().row(ids[i]);
    const auto table = b.pack_table(this->weight(x));
    this->expect_near(b.select_rows(this->upload(x), std::vector<Index>(ids.begin(), ids.end())), picked, 0);
    this->expect_near(b.embed(ids, table), picked, 0);
    const auto residuals = this->upload(residual);
    picked.matrix() += residual.matrix();
    this->expect_near(b.embed(ids, table, &residuals), picked);
    EXPECT_THAT([&] { b.embed(std::vector<TokenId>{13}, table); }, fails_with("id 13", "13 rows"));
  }
}

}  // namespace
}  // namespace attend::testing
