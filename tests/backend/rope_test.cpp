// rotate_half, repeat_kv and RoPE.
#include "backend/tested.hpp"
#include "ops/support.hpp"

namespace attend::testing {
namespace {

TEST(Rope, AgreesWithTheReference) {
  const auto stored_q = recorded("q"), stored_k = recorded("k");
  const auto cosines = recorded<3>("cos"), sines = recorded<3>("sin");
  const auto q = to_device(stored_q), k = to_device(stored_k);
  const auto cos = to_device(cosines), sin = to_device(sines);
  EXPECT_TRUE(agrees(to_host(rotate_half(q)), recorded("q_half")));
  EXPECT_TRUE(agrees(to_host(rotate_half(to_device(recorded("odd")))), recorded("odd_half")));
  EXPECT_TRUE(agrees(to_host(repeat_kv(k, 3)), recorded("k_repeated")));
  const auto [q_rotated, k_rotated] = apply_rotary_pos_emb(q, k, cos, sin);
  EXPECT_TRUE(agrees(to_host(q_rotated), recorded("q_rotated"), 1e-6));
  EXPECT_TRUE(agrees(to_host(k_rotated), recorded("k_rotated"), 1e-6));
  EXPECT_TRUE(agrees(to_host(apply_rope(q.transpose(1, 2), cos, sin, {.unsqueeze_dim = 2})),
                     recorded("q_length_first"), 1e-6));
}

TEST(Rope, MayWriteQOverK) {
  auto stored_q = recorded("q"), stored_k = recorded("k");
  const auto q = to_device(stored_q), k = to_device(stored_k);
  const auto two_heads = q.slice(1, 0, 2);
  apply_rotary_pos_emb_into(k, two_heads, two_heads, k, to_device(recorded<3>("cos")),
                            to_device(recorded<3>("sin")));
  EXPECT_TRUE(agrees(to_host(k), recorded("q_rotated").view().slice(1, 0, 2), 1e-6));
  EXPECT_TRUE(agrees(to_host(two_heads), recorded("k_rotated"), 1e-6));
}

TEST(Rope, ErrorsNameTheNumbers) {
  const Tensor<float, 4> zeros(1, 2, 4, 6);
  const auto x = to_device(zeros.view().slice(2, 0, 3));
  const auto longer = to_device(zeros[0].slice(0, 0, 1));
  const auto table = longer.slice(1, 0, 3);
  EXPECT_THAT([&] { apply_rope(x.slice(3, 0, 5), table, table); }, fails_with("apply_rope", "5", "even"));
  EXPECT_THAT([&] { apply_rope(x, table, table, {.rotary_size = 8}); }, fails_with("8", "head size of 6"));
  EXPECT_THAT([&] { apply_rope(x, table, table, {.rotary_size = 4}); }, fails_with("3, 6]", "width of 4"));
  EXPECT_THAT([&] { apply_rope(x, table, longer); }, fails_with("3, 6]", "4, 6]"));
  EXPECT_THAT([&] { apply_rotary_pos_emb(x, x, longer, longer); },
              fails_with("apply_rotary_pos_emb", "4 positions", "[1, 2, 3, 6]"));
}

template <class T>
class Heads : public ::testing::Test {
 protected:
  Numbers numbers{5};
  ThreadPool pool{3};
};
TYPED_TEST_SUITE(Heads, TestedTypes);

TYPED_TEST(Heads, RepeatKvRepeatsEachHeadInPlace) {
  for (const Placing placing : placings) {
    const Placed<TypeParam> in(this->numbers, {2, 3, 17, 35}, placing);
    const Placed<TypeParam> out(this->numbers, {2, 12, 17, 35});
    const auto y = to_device(out.x);
    with_threads(this->pool, [&](auto&... threads) { repeat_kv_into(y, to_device(in.x), 4, threads...); });
    const auto head = [&](Index a, Index b, Index c, Index d) {
      return static_cast<double>(in.x(a, b / 4, c, d));
    };
    EXPECT_TRUE(agrees(to_host(y), tabulate(out.x.shape(), head)));
  }
}

TYPED_TEST(Heads, RopeTurnsPairsInAnyPlacing) {
  const auto cos = this->numbers.template normal<float, 3>({2, 9, 10}, 0.4);
  const auto sin = this->numbers.template normal<float, 3>({2, 9, 10}, 0.4);
  for (const Placing placing : placings) {
    const Placed<TypeParam> in(this->numbers, {2, 3, 9, 14}, placing), out(this->numbers, in.x.shape());
    const auto x = in.exact();
    const auto y = to_device(out.x);
    apply_rope_into(y, to_device(in.x), to_device(cos), to_device(sin), {.rotary_size = 10});
    const auto turned = [&](Index a, Index b, Index c, Index d) {
      if (d >= 10) return x(a, b, c, d);
      return x(a, b, c, d) * cos(a, c, d) + (d < 5 ? -x(a, b, c, d + 5) : x(a, b, c, d - 5)) * sin(a, c, d);
    };
    EXPECT_TRUE(agrees(to_host(y), tabulate(x.shape(), turned), 4 * unit_error<TypeParam>));
  }
}

}  // namespace
}  // namespace attend::testing
