// Attention's other tests are in tests/backend.
#include <sys/mman.h>

#include "support.hpp"

namespace attend::testing {
namespace {

TEST(Attention, ReachesRowsPastFourGigaElements) {
  constexpr Index stride = Index{1} << 30;
  constexpr std::size_t bytes = (4 * stride + 1) * sizeof(half);
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "no room for 8 GB of address space";
  const TensorView<half, 2> kv(static_cast<half*>(memory), {5, 1}, {stride, 1});
  kv(4, 0) = half(10);
  for (const Index queries : {1, 20})
    EXPECT_EQ(scaled_dot_product_attention(Tensor<half, 2>(queries, 1), kv, kv)(0, 0), half(2));
  munmap(memory, bytes);
}

}  // namespace
}  // namespace attend::testing
