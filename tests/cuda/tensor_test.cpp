// Tensors on a device, and operations that are given them.
#include "attend/nn/rope_attention.hpp"
#include "backend/tested.hpp"
#include "ops/support.hpp"

namespace attend::testing {
namespace {

TEST(DeviceTensor, CopiesAreDeepAndConvertFromAnyStrides) {
  Numbers numbers(31);
  for (const Placing placing : placings) {
    const Placed<float> in(numbers, {2, 3, 17, 24}, placing);
    EXPECT_TRUE(agrees(cuda::to_host(cuda::to_device(in.x)), in.x));
    const cuda::DeviceTensor<bfloat16, 4> narrow(to_device(in.x).transpose(0, 2));
    EXPECT_TRUE(agrees(cuda::to_host(narrow), Tensor<bfloat16, 4>(in.x.transpose(0, 2))));
  }
  using Matrix = Tensor<float, 2>;
  const auto x = cuda::to_device(Matrix({2, 2}, {1, 2, 3, 4}));
  auto y = x;
  cuda::copy(cuda::DeviceTensor<half, 2>({2, 1}).view(), y.view().slice(1, 1, 1));
  EXPECT_TRUE(agrees(cuda::to_host(x), Matrix({2, 2}, {1, 2, 3, 4})));
  EXPECT_TRUE(agrees(cuda::to_host(y), Matrix({2, 2}, {1, 0, 3, 0})));
  EXPECT_EQ(cuda::to_host(cuda::to_device(Matrix(0, 3))).shape(), (Shape<2>{0, 3}));
}

TEST(DeviceTensor, TheSourceOfAnUploadMayChangeAtOnce) {
  const cuda::Stream stream = cuda::Stream::create();
  // Small ones, more than the page-locked memory holds, and large ones.
  for (const auto& [size, count] : {std::pair(3, 5), {100'000, 12}, {300'000, 2}}) {
    Tensor<float, 1> source(size);
    std::vector<cuda::DeviceTensor<float, 1>> copies;
    for (int i = 0; i < count; ++i) {
      source(0) = source(size - 1) = static_cast<float>(i);
      copies.push_back(cuda::to_device(source, stream));
    }
    source(0) = -1;
    for (int i = 0; i < count; ++i) {
      const Tensor<float, 1> back = cuda::to_host(copies[i]);
      EXPECT_EQ(back(0), i);
      EXPECT_EQ(back(size - 1), i);
    }
  }
}

TEST(DeviceTensor, OutputsMayOverlapInputs) {
  const auto values = Numbers(32).normal<float, 4>({1, 4, 5, 6});
  auto x = cuda::to_device(values);
  rotate_half_into(x, x);
  const auto rotated = rotate_half(values);
  EXPECT_TRUE(agrees(cuda::to_host(x), rotated));
  repeat_kv_into(x, x.view().slice(1, 0, 2), 2);
  EXPECT_TRUE(agrees(cuda::to_host(x), repeat_kv(rotated.view().slice(1, 0, 2), 2)));
}

TEST(DeviceTensor, MisuseIsRefused) {
  const Tensor<float, 2> host(3, 3);
  auto x = cuda::to_device(host), elsewhere = cuda::to_device(host, cuda::Stream::create());
  EXPECT_THAT([&] { scaled_dot_product_attention(x, elsewhere, x); }, fails_with("different streams"));
  EXPECT_THAT([&] { cuda::copy(x.view(), elsewhere.view()); }, fails_with("different streams"));
  EXPECT_THAT([&] { cuda::copy(x.view().slice(0, 0, 2), x.view()); }, fails_with("[2, 3]", "[3, 3]"));
  EXPECT_THAT([&] { rotate_half(cuda::DeviceTensor<float, 2>()); }, fails_with("before it was given memory"));
  EXPECT_THAT([&] { scaled_dot_product_attention(host, host, host, {.additive_mask = x}); },
              fails_with("on a GPU"));
  EXPECT_THAT([&] { scaled_dot_product_attention(host, host, host, {.weights = x}); },
              fails_with("on a GPU"));
  EXPECT_THROW(x.stream().allocate(Index{1} << 50), DeviceError);
  EXPECT_TRUE(agrees(cuda::to_host(x), host));
}

TEST(DeviceAttention, TakesMasksAndGivesWeightsOnTheDevice) {
  Numbers numbers(33);
  const auto q = numbers.normal<float, 4>({2, 2, 9, 8}), kv = numbers.normal<float, 4>({2, 1, 11, 8});
  const auto bias = numbers.normal<float, 2>({11, 9});
  const Tensor<bfloat16, 2> narrow(bias.view());
  Tensor<bool, 2> keep(9, 11), real(2, 11);
  for (auto* mask : {&keep, &real})
    for (bool& value : *mask) value = numbers.chance(0.7);
  const auto expect_same = [&](const auto additive) {
    Tensor<float, 4> expected_weights(2, 2, 9, 11);
    const auto expected = grouped_query_attention(
        q, kv, kv,
        {.additive_mask = additive, .keep_mask = keep, .key_mask = real, .weights = expected_weights});
    cuda::DeviceTensor<float, 4> weights({2, 2, 11, 9});
    const auto out = tested_attention(q, kv, kv,
                                      {.additive_mask = to_device(additive),
                                       .keep_mask = to_device(keep),
                                       .key_mask = to_device(real),
                                       .weights = weights.view().transpose()});
    EXPECT_TRUE(agrees(out, expected, 1e-5));
    EXPECT_TRUE(agrees(cuda::to_host(weights.view().transpose()), expected_weights, 1e-6));
  };
  expect_same(bias.view().transpose());
  expect_same(narrow.view().transpose());
}

TEST(DeviceAttention, TakesMoreSequencesThanAGridHasRows) {
  if (emulated) GTEST_SKIP() << "it is too large for the emulator";
  const auto x = Numbers(34).normal<bfloat16, 4>({65536, 2, 1, 8});
  EXPECT_TRUE(agrees(tested_attention(x, x, x), x));
  const Tensor<float, 4> wide(x.view());
  EXPECT_TRUE(agrees(tested_attention(wide, wide, wide), x, 1e-6));
}

TEST(DeviceRopeAttention, RunsOnTheCallersStream) {
  const cuda::Stream owner = cuda::Stream::create(), stream(owner.handle());
  const RopeAttentionConfig config{.hidden_size = 24, .num_heads = 3, .kv_heads = 1};
  const RopeAttention<float, Cuda<>> layer(config, Cuda<>(stream));
  const auto host = Numbers(35).normal<float, 3>({2, 7, 24});
  const auto expected = RopeAttention<>(config).forward(host, {.causal = true});
  auto x = cuda::to_device(host, stream);
  const auto y = layer.forward(x, {.causal = true});
  EXPECT_EQ(y.stream().handle(), owner.handle());
  EXPECT_TRUE(agrees(cuda::to_host(y), expected, 1e-5));

  decltype(layer)::Cache cache;
  for (const auto& piece : {x.view().slice(1, 0, 4), x.view().slice(1, 4, 3)})
    layer.forward_into(piece, piece, {.causal = true}, &cache);
  EXPECT_TRUE(agrees(cuda::to_host(x), expected, 1e-5));
  EXPECT_THAT([&] { layer.forward(cuda::to_device(host)); }, fails_with("different streams"));
}

}  // namespace
}  // namespace attend::testing
