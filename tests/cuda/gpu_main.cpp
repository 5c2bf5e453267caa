// Runs the suite on a real GPU. Without one each test is skipped, or fails if ATTEND_REQUIRE_GPU is 1.
#include <gmock/gmock.h>

#include <cstdlib>
#include <string_view>
#include <vector>

#include "attend/cuda/stream.hpp"
#include "cuda/machine.hpp"

namespace attend::testing {

namespace {

/// Memory in a pool of its own, which the GPU has back once this is gone.
struct Hoard {
  cuda::Stream stream = cuda::Stream::create();
  std::vector<cuda::Memory> blocks;

  ~Hoard() { blocks.clear(), stream.synchronize(); }
};

}  // namespace

std::shared_ptr<void> machine::leave_free(Index bytes) {
  Hoard spared;
  if (bytes > 0) spared.blocks.push_back(spared.stream.allocate(bytes));
  const auto taken = std::make_shared<Hoard>();
  for (Index size = Index{8} << 30; size >= 1 << 20;) {
    try {
      taken->blocks.push_back(taken->stream.allocate(size));
    } catch (const DeviceError&) {
      size /= 2;
    }
  }
  return taken;
}

std::optional<Index> machine::graph_launches() { return std::nullopt; }
std::optional<Index> machine::allocated_bytes() { return std::nullopt; }
std::optional<Index> machine::uploaded_bytes() { return std::nullopt; }
std::optional<Index> machine::waits() { return std::nullopt; }

namespace {

/// It acts before a test's body, but a fixture is still constructed.
class RequireGpu : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo&) override {
    static const std::string problem = cuda::device_info().problem;
    if (problem.empty()) return;
    const char* required = std::getenv("ATTEND_REQUIRE_GPU");
    if (required && std::string_view(required) == "1") FAIL() << problem;
    GTEST_SKIP() << problem;
  }
};

}  // namespace
}  // namespace attend::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  ::testing::UnitTest::GetInstance()->listeners().Append(new attend::testing::RequireGpu);
  return RUN_ALL_TESTS();
}
