// The PTX instructions, with the layouts and rules of NVIDIA's PTX ISA. What is asynchronous on a GPU happens
// as late as it may: at the wait that covers it.
#pragma once

#include <cstdint>

namespace attend::emulator {

/// The shared address of a block's memory. As on Hopper, it is not zero.
inline constexpr std::uint32_t shared_base = 1024;

enum class Narrow : std::uint8_t { bf16, f16 };

/// The value of each of the 65,536 patterns of bits.
const float* values_of(Narrow type);

/// shfl.sync: the bits of the lane `from`.
std::uint32_t shuffle(unsigned mask, std::uint32_t bits, int from, int line);

/// cp.async of 16 bytes, or of zeros. Until it lands, the destination is NaN.
void copy_async(std::uint32_t to, const void* from, bool real);
void commit_copies();
void wait_for_copies(int pending);

/// fence.proxy.async
void publish_copies();

/// ldmatrix.x4
void load_matrices(std::uint32_t* to, std::uint32_t address, bool transposed);

/// One lane's registers for mma.m16n8k16.
struct WarpProduct {
  Narrow type;
  float *upper, *lower;
  const std::uint32_t* a;
  std::uint32_t b[2];
};

void multiply(WarpProduct product);

/// One thread's operands for wgmma.m64n64k16.
struct GroupProduct {
  Narrow type;
  float (*d)[16];
  const std::uint32_t* a_registers;  ///< or null
  std::uint64_t a, b;                ///< descriptors
  bool b_transposed, add;
};

void begin_products();
void multiply_async(const GroupProduct& product);
void commit_products();
void wait_for_products(int pending);

/// Checks and forgets what a block's threads left under way.
void end_block();

}  // namespace attend::emulator
