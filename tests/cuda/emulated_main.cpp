// Runs the suite in the emulator, as a Hopper, or with --no-warpgroups as an earlier GPU.
#include <algorithm>
#include <string_view>
#include <utility>

#include "attend/models/factory.hpp"
#include "cuda/machine.hpp"
#include "emulator.hpp"
#include "support/expect.hpp"
#include "support/numbers.hpp"

namespace attend::testing {

std::shared_ptr<void> machine::leave_free(Index bytes) {
  const Index before = std::exchange(emulator::settings().memory, *allocated_bytes() + bytes);
  return {nullptr, [before](void*) { emulator::settings().memory = before; }};
}

std::optional<Index> machine::graph_launches() { return emulator::counts().graph_launches; }
std::optional<Index> machine::allocated_bytes() { return emulator::counts().allocated_bytes; }
std::optional<Index> machine::uploaded_bytes() { return emulator::counts().uploaded_bytes; }
std::optional<Index> machine::waits() { return emulator::counts().waits; }

TEST(NoGpu, CudaIsRefusedAndAutomaticTakesTheCpu) {
  EXPECT_EQ(settled({}).device, Device::cuda);
  emulator::settings().has_gpu = false;
  EXPECT_EQ(settled({}).device, Device::cpu);
  EXPECT_THAT([] { settled({.device = Device::cuda}); },
              fails_with("cannot use the device cuda", "looking for a GPU"));
  EXPECT_THROW(cuda::Stream(), DeviceError);
  emulator::settings().has_gpu = true;
}

TEST(NoGpu, OneWithoutMemoryPoolsCountsAsNone) {
  emulator::settings().memory_pools = false;
  EXPECT_EQ(settled({}).device, Device::cpu);
  EXPECT_THAT([] { settled({.device = Device::cuda}); },
              fails_with("cannot use the device cuda", "emulated GPU", "no memory pools"));
  emulator::settings().memory_pools = true;
}

}  // namespace attend::testing

int main(int argc, char** argv) {
  attend::testing::emulated = true;
  ::testing::InitGoogleMock(&argc, argv);
  attend::emulator::settings().warpgroups =
      !std::count(argv, argv + argc, std::string_view("--no-warpgroups"));
  return RUN_ALL_TESTS();
}
