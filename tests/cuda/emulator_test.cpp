// Kernels with one fault each, to show that the emulator finds it, beside the same kernels without the fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <set>
#include <vector>

#include "attend/cuda/device/queue.cuh"
#include "support/expect.hpp"

namespace attend::cuda {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using testing::fails_with;
using ::testing::IsNan;
using Values = std::vector<float>;

struct Probe {
  float* values;
  bool faulty;
};

class Emulator : public ::testing::Test {
 protected:
  Emulator() { emulator::settings() = {}; }
  ~Emulator() override { emulator::settings() = before_; }

  Memory on_device(const Values& values) const {
    Memory memory = stream_.allocate(4 * std::ssize(values));
    stream_.upload(memory.get(), values.data(), 4 * std::ssize(values));
    return memory;
  }

  Values on_host(const Memory& memory, Index count) const {
    Values values(count);
    stream_.download(values.data(), memory.get(), 4 * count);
    return values;
  }

  /// What a kernel makes of 0, 1, ... 127.
  Values result_of(void (*kernel)(Probe), bool faulty, const Grid& grid = {1, 128, 8192}) const {
    Values values(128);
    std::iota(values.begin(), values.end(), 0.0F);
    const Memory memory = on_device(values);
    run(stream_, "a probe", kernel, grid, Probe{static_cast<float*>(memory.get()), faulty});
    return on_host(memory, 128);
  }

  const emulator::Settings before_ = emulator::settings();
  const Stream stream_ = Stream::create();
};

TEST_F(Emulator, FindsAnUploadWhoseSourceChangesBeforeTheStreamIsAwaited) {
  float value = 1;
  const Memory memory = stream_.allocate(4);
  ASSERT_EQ(cudaMemcpyAsync(memory.get(), &value, 4, cudaMemcpyHostToDevice, stream_.handle()), cudaSuccess);
  value = 2;
  EXPECT_THROW(stream_.synchronize(), DeviceError);
}

TEST_F(Emulator, SmallUploadsDoNotWaitForTheStream) {
  Stream().synchronize();  // here, uploads that other tests left in its queue never end by themselves
  const auto before = emulator::counts().waits;
  for (int upload = 0; upload < 20; ++upload) on_device(Values(1000, 1));
  EXPECT_EQ(emulator::counts().waits, before);
}

using EmulatorDeathTest = Emulator;

float* shared_floats() { return reinterpret_cast<float*>(ptx::shared_memory()); }

void mirror(Probe p) {
  shared_floats()[threadIdx.x] = p.values[threadIdx.x];
  if (!p.faulty) __syncthreads();
  p.values[threadIdx.x] += shared_floats()[127 - threadIdx.x];
}

TEST_F(Emulator, AMissingBarrierGivesAWrongResult) {
  EXPECT_THAT(result_of(mirror, false), Each(127));
  EXPECT_THAT(result_of(mirror, true), ::testing::Contains(IsNan()));
}

TEST_F(Emulator, TheSeedChoosesTheOrder) {
  const auto last_writer = [](Probe p) {
    p.values[0] = static_cast<float>(blockIdx.x), p.values[1] = static_cast<float>(threadIdx.x);
  };
  std::set<float> blocks, threads;
  for (unsigned seed = 0; seed < 16; ++seed) {
    emulator::settings().seed = seed;
    const Values last = result_of(last_writer, false, {16, 128});
    EXPECT_EQ(result_of(last_writer, false, {16, 128}), last);
    blocks.insert(last[0]), threads.insert(last[1]);
  }
  EXPECT_GT(blocks.size(), 4);
  EXPECT_GT(threads.size(), 4);
}

void copy_first_four(Probe p) {
  ptx::copy_async(ptx::shared_address(shared_floats() + 4 * threadIdx.x), p.values, true);
  ptx::commit_copies();
  p.faulty ? ptx::wait_for_copies<1>() : ptx::wait_for_copies<0>();
  __syncthreads();
  p.values[threadIdx.x] = shared_floats()[4 * threadIdx.x + 3];
}

TEST_F(Emulator, AMissingWaitForACopyGivesNan) {
  EXPECT_THAT(result_of(copy_first_four, false), Each(3));
  EXPECT_THAT(result_of(copy_first_four, true), Each(IsNan()));
}

/// A tile of ones times itself, 16 terms deep.
void square_ones(Probe p) {
  std::fill_n(reinterpret_cast<__half*>(ptx::shared_memory()) + 32 * threadIdx.x, 32, __half(1.0F));
  ptx::publish_to_products();
  __syncthreads();
  const std::uint64_t tile = emulator::shared_base / 16 | std::uint64_t{64} << 32 | std::uint64_t{1} << 62;
  float d[2][16] = {};
  ptx::begin_products();
  ptx::warpgroup_dots<__half>(d, tile, tile, false);
  ptx::commit_products();
  if (!p.faulty) ptx::wait_for_products<0>();
  p.values[threadIdx.x] = d[1][15];
  ptx::wait_for_products<0>();
}

TEST_F(Emulator, AProductArrivesOnlyAtItsWait) {
  EXPECT_THAT(result_of(square_ones, false), Each(16));
  EXPECT_THAT(result_of(square_ones, true), Each(0));
}

TEST_F(Emulator, ThreadsThatHaveReturnedDoNotCountAtABarrier) {
  const auto vote = [](Probe p) {
    if (threadIdx.x >= 2) return;
    p.values[threadIdx.x] = 5.0F * static_cast<float>(__syncthreads_or(threadIdx.x == 1));
  };
  const Values values = result_of(vote, false);
  EXPECT_THAT(Values(values.begin(), values.begin() + 3), ElementsAre(5, 5, 2));
}

TEST_F(EmulatorDeathTest, DivergenceIsReported) {
  const auto two_barriers = [](Probe) {
    if (threadIdx.x < 64) __syncthreads();
    if (threadIdx.x >= 64) __syncthreads();
  };
  EXPECT_DEATH(result_of(two_barriers, true), "divergent barrier");
  const auto half_a_shuffle = [](Probe) {
    if (threadIdx.x % 2 == 0) __shfl_xor_sync(~0U, 0, 1);
    __syncthreads();
  };
  EXPECT_DEATH(result_of(half_a_shuffle, true), "deadlock");
}

TEST_F(EmulatorDeathTest, ABadCopyIsReported) {
  EXPECT_DEATH(result_of([](Probe p) { ptx::copy_async(emulator::shared_base, p.values + 1, true); }, true),
               "multiple of 16");
  EXPECT_DEATH(result_of(copy_first_four, false, {1, 128, 2032}), "out of range");
}

TEST_F(Emulator, AnOversizedLaunchIsRefused) {
  EXPECT_THAT([&] { result_of(mirror, false, {1, 1025, 8192}); }, fails_with("invalid configuration"));
  EXPECT_THAT([&] { result_of(mirror, false, {1, 128, 100 << 10}); }, fails_with("invalid argument"));
  EXPECT_THAT(result_of(mirror, false, {1, 128, 99 << 10}), Each(127));
  EXPECT_EQ(ptx::start(+[](int) {}, 1, 32, 49 << 10, nullptr, 0), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Emulator, MemoryStartsAsNanAndHasBounds) {
  const Memory memory = stream_.allocate(8);
  EXPECT_THAT(on_host(memory, 2), Each(IsNan()));
  EXPECT_THAT([&] { on_host(memory, 3); }, fails_with("invalid argument"));
  emulator::settings().memory = emulator::counts().allocated_bytes + 8;
  EXPECT_THAT([&] { stream_.allocate(9); }, fails_with("out of memory"));
}

TEST(CoarseTokens, AreOneOfFewSizesAndLittleMore) {
  std::set<Index> sizes;
  for (Index tokens = 1; tokens <= 4096; ++tokens) {
    sizes.insert(coarse(tokens));
    ASSERT_GE(coarse(tokens), tokens);
    ASSERT_LT(coarse(tokens) - tokens, std::max<Index>(tokens / 4, 16));
  }
  EXPECT_EQ(sizes.size(), 28);
}

TEST_F(Emulator, LikeCountsOfTokensShareOneChoiceOfKernel) {
  const Memory ones = on_device(Values(8 * 640, 1)), y = stream_.allocate(4 * 8 * 640);
  const auto before = emulator::counts().product_shapes;
  for (const Index tokens : {513, 570, 639}) {
    Gemm product{
        .extent = {Type::f32, tokens, 8}, .depth = 8, .a = ones.get(), .b = ones.get(), .y = y.get()};
    launch(stream_, product);
    EXPECT_THAT(on_host(y, tokens * 8), Each(8));
    product.extent.rows = 8, product.depth = tokens, product.a_transposed = true;  // a weight's gradient
    launch(stream_, product);
    EXPECT_THAT(on_host(y, 64), Each(tokens));
  }
  EXPECT_EQ(emulator::counts().product_shapes - before, 2);
}

TEST_F(Emulator, MultipliesAsWorkedOut) {
  const Memory a = on_device({1, 2, 3, 4, 5, 6}), b = on_device({1, 0, 2, 1, 0, 3}),
               bias = on_device({10, 20});
  const Memory y = stream_.allocate(16);
  Gemm product{
      .extent = {Type::f32, 2, 2}, .depth = 3, .a = a.get(), .b = b.get(), .bias = bias.get(), .y = y.get()};
  launch(stream_, product);
  EXPECT_THAT(on_host(y, 4), ElementsAre(15, 31, 24, 43));
  product.b_transposed = true, product.bias = nullptr, product.addend = y.get();
  launch(stream_, product);
  EXPECT_THAT(on_host(y, 4), ElementsAre(15 + 7, 31 + 10, 24 + 16, 43 + 22));

  product.extent.type = Type::bf16;  // from fp32, which the library does not do
  EXPECT_THAT([&] { launch(stream_, product); }, fails_with("not supported"));
}

}  // namespace
}  // namespace attend::cuda
