// AMX's product on a stand-in for its instructions. On a processor that has them, gemm_test.cpp runs the real
// ones through the table.
#include "attend/cpu/kernels/matrix_choice.hpp"
#include "attend/runtime/thread_pool.hpp"
#include "cpu/amx_stand_in.hpp"
#include "support/numbers.hpp"

namespace attend::testing {
namespace {

using cpu::kernels::AmxProduct;

/// Packs pairs of bfloat16 on any processor.
struct PlainBf16 : simd::FloatDot<float> {
  using V = simd::Vec<float>;
  static constexpr Index depth = 2;

  static V pack_along(const std::array<V, depth>& values) {
    std::array<bfloat16, depth * V::size> narrow;
    for (Index i = 0; i < depth; ++i) values[i].store(&narrow[i * V::size]);
    return V::load(std::bit_cast<std::array<float, V::size>>(narrow).data());
  }
};

/// A layer that `Pack` has packed.
struct PackedLayer {
  using Matrix = Tensor<float, 2>;

  PackedLayer(cpu::Products<float>::Pack pack, const Matrix& w, const Matrix& bias = {}) {
    ThreadPool pool(1);
    pack(linear, Parameter<float>::of(w.view()), Parameter<float>::of(bias.view()), pool, arena);
  }

  Matrix operator()(cpu::Rows<const float> x, const cpu::Finishing<float>& finishing = {},
                    int threads = 1) const {
    ThreadPool pool(threads);
    Matrix y(x.shape(0), linear.outputs);
    linear.multiply(y, x, finishing, pool);
    return y;
  }

  Arena arena;
  cpu::Linear<float> linear;
};

AmxStandIn::Config config_of_this_thread() {
  AmxStandIn::Config config;
  AmxStandIn::save_config(&config);
  return config;
}

/// Tiles 0 to 2 hold one word, and tile 3 holds two.
simd::TileConfig tiny_tiles() { return {.palette = 1, .row_bytes = {4, 4, 4, 8}, .rows = {1, 1, 1, 1}}; }

template <class Dot>
class Amx : public ::testing::Test {
 protected:
  using Product = AmxProduct<AmxStandIn, Dot>;
  static constexpr cpu::Products<float>::Pack pack = cpu::kernels::pack_linear<Product>;

  void TearDown() override { AmxStandIn::release(); }
  Tensor<float, 2> normal(Index rows, Index columns) { return numbers_.normal<float, 2>({rows, columns}); }

  Numbers numbers_{11};
};
using AmxDots = ::testing::Types<PlainBf16, simd::IntegerDot<std::int8_t>>;
TYPED_TEST_SUITE(Amx, AmxDots);

/// Long rows are summed in pieces, and many make several blocks. Against operands that are rounded in the
/// same way, bfloat16 has only the error of its sums.
TYPED_TEST(Amx, MatchesThePlainProductOnOddShapes) {
  constexpr bool bytes = TypeParam::quantizes;
  const auto rounded = [](float x) -> double { return bytes ? x : static_cast<float>(bfloat16(x)); };
  std::vector<Shape<3>> shapes{{0, 5, 5},      {1, 1, 1},      {16, 32, 1100},
                               {32, 33, 1100}, {49, 40, 2100}, {300, 35, 9}};
  for (int trial = 0; trial < trials(20); ++trial) {
    shapes.push_back(
        {this->numbers_.between(1, 70), this->numbers_.between(1, 100), this->numbers_.between(1, 200)});
  }
  for (const auto [rows, outputs, inputs] : shapes) {
    const auto x = this->normal(rows, inputs), w = this->normal(outputs, inputs);
    const auto bias = this->normal(1, outputs), residual = this->normal(rows, outputs);
    const auto y = PackedLayer(this->pack, w, bias)(x, {.residual = residual}, 2);
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < outputs; ++c) {
        double plain = double{bias(0, c)} + residual(r, c);
        for (Index i = 0; i < inputs; ++i) plain += rounded(x(r, i)) * rounded(w(c, i));
        const double typical = std::sqrt(static_cast<double>(inputs));
        ASSERT_NEAR(y(r, c), plain, (bytes ? 0.1 : 1e-5) * typical)
            << rows << " x " << outputs << " x " << inputs << " at " << r << ", " << c;
      }
    }
  }
}

TYPED_TEST(Amx, GivesARowTheSameBitsInAnyBatchOnAnyThreads) {
  auto x = this->normal(75, 1050);
  x(6, 3) = std::numeric_limits<float>::quiet_NaN();
  const PackedLayer layer(this->pack, this->normal(45, 1050), this->normal(1, 45));
  const auto all = layer(x, {Activation::gelu}, 3);
  EXPECT_TRUE(std::isnan(all(6, 0)));
  for (const Index count : {1, 16, 17, 32, 33}) {
    const auto part = layer(x.view().slice(0, 7, count), {Activation::gelu});
    EXPECT_TRUE(all_within(part.view(), all.view().slice(0, 7, count), 0)) << count;
  }
}

TYPED_TEST(Amx, LeavesAThreadsTilesAsItFindsThem) {
  const auto x = this->normal(20, 40);
  const PackedLayer layer(this->pack, this->normal(20, 40));
  const auto expected = layer(x);
  EXPECT_EQ(config_of_this_thread(), AmxStandIn::Config{});

  const simd::TileConfig foreign = tiny_tiles();
  AmxStandIn::load_config(&foreign);
  EXPECT_TRUE(all_within(layer(x).view(), expected.view(), 0));
  EXPECT_EQ(config_of_this_thread(), std::bit_cast<AmxStandIn::Config>(foreign));
}

/// Linux ends a process that goes on without its permission.
struct RefusedAmx : AmxStandIn {
  static bool ask_permission() { return false; }
  static void load_config(const void*) { ADD_FAILURE() << "AMX is used without permission"; }
};

/// One tile misses its loads.
template <int Broken>
struct BrokenAmx : AmxStandIn {
  template <int Tile>
  static void load(const void* from, Index stride) {
    Tile == Broken ? zero<Tile>() : AmxStandIn::load<Tile>(from, stride);
  }
};

TYPED_TEST(Amx, IsUsableOnlyIfItIsPermittedAndRight) {
  EXPECT_TRUE(TestFixture::Product::usable());
  EXPECT_FALSE((AmxProduct<RefusedAmx, TypeParam>::usable()));
  EXPECT_FALSE((AmxProduct<BrokenAmx<3>, TypeParam>::usable()));
  EXPECT_EQ(config_of_this_thread(), AmxStandIn::Config{});
}

/// The other product is fp32's here, so a value that bfloat16 cannot hold shows which has run.
TEST(AmxChoice, FallsBackToTheVectors) {
  using Vector = cpu::kernels::VectorProduct<simd::FloatDot<float>>;
  using cpu::kernels::MatrixOr;
  const Tensor<float, 2> x({1, 1}, {1.001F}), w({1, 1}, {1});
  EXPECT_EQ(PackedLayer(MatrixOr<AmxProduct<AmxStandIn, PlainBf16>, Vector>::pack, w)(x)(0, 0), 1);
  EXPECT_EQ(PackedLayer(MatrixOr<AmxProduct<RefusedAmx, PlainBf16>, Vector>::pack, w)(x)(0, 0), 1.001F);
}

TEST(AmxRules, AreEnforcedByTheStandIn) {
  const auto load = [](const simd::TileConfig& config) { AmxStandIn::load_config(&config); };
  EXPECT_THROW(AmxStandIn::zero<0>(), AmxFault);
  EXPECT_THROW(load({.palette = 2}), AmxFault);
  EXPECT_THROW(load({.palette = 1, .reserved = {1}}), AmxFault);
  EXPECT_THROW(load({.palette = 1, .row_bytes = {64}, .rows = {17}}), AmxFault);
  EXPECT_THROW(load({.palette = 1, .row_bytes = {68}, .rows = {16}}), AmxFault);
  EXPECT_THROW(load({.palette = 1, .rows = {16}}), AmxFault);

  load(tiny_tiles());
  EXPECT_THROW(AmxStandIn::zero<4>(), AmxFault);
  EXPECT_THROW((AmxStandIn::multiply_int8<0, 1, 1>()), AmxFault);
  EXPECT_THROW((AmxStandIn::multiply_int8<0, 1, 3>()), AmxFault);
  std::thread([] { EXPECT_THROW(AmxStandIn::zero<0>(), AmxFault); }).join();

  const auto result = [](float sum, float a, float b) {  // the second value of each word
    AmxStandIn::load<0>(&sum, 0), AmxStandIn::load<1>(&a, 0), AmxStandIn::load<2>(&b, 0);
    AmxStandIn::multiply_bf16<0, 1, 2>();
    AmxStandIn::store<0>(&sum, 0);
    return sum;
  };
  EXPECT_EQ(result(0x1p24F, 1, 1), 0x1p24F);  // ties go to the even side
  EXPECT_EQ(result(0x1p24F, 1, 3), 0x1p24F + 4);
  EXPECT_EQ(result(0, 0x1p-127F, 0x1p100F), 0);  // denormals are zero, going in and coming out
  EXPECT_EQ(result(0, 0x1p-100F, 0x1p-27F), 0);
  AmxStandIn::release();
}

}  // namespace
}  // namespace attend::testing
