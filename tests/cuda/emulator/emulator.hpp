// Controls the emulator, which runs the real kernels on the host and stands in for CUDA's runtime and
// cuBLASLt.
//
// What CUDA refuses comes back as its error. What a GPU leaves undefined gives NaN, or ends the process with
// a message. Work runs as soon as it is queued, so a missing wait between streams does not show, and nor does
// a kernel that reads the host's memory. The source of an upload must stay as it is until its stream is
// awaited.
#pragma once

#include <cstddef>

namespace attend::emulator {

struct Settings {
  bool has_gpu = true;
  bool memory_pools = true;
  bool warpgroups = true;                            ///< whether the GPU is a Hopper
  std::ptrdiff_t memory = std::ptrdiff_t{16} << 30;  ///< the bytes that may be allocated at once
  unsigned seed = 1;                                 ///< of the order of blocks and threads
};

/// Change them only while no other thread uses the GPU.
Settings& settings();

struct Counts {
  std::ptrdiff_t kernel_launches = 0;  ///< with products, and without those of graphs
  std::ptrdiff_t graph_launches = 0;
  std::ptrdiff_t waits = 0;            ///< for a stream
  std::ptrdiff_t allocated_bytes = 0;  ///< now
  std::ptrdiff_t uploaded_bytes = 0;
  std::ptrdiff_t product_shapes = 0;  ///< the different ones that a kernel was chosen for
};

Counts counts();

}  // namespace attend::emulator
