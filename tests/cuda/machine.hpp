// What differs between a real GPU and the emulator. Each program's main file defines it.
#pragma once

#include <memory>
#include <optional>

#include "attend/core/index.hpp"

namespace attend::testing::machine {

/// Leaves about this many bytes of the GPU's memory free, while the result lives.
std::shared_ptr<void> leave_free(Index bytes);

// Only the emulator counts these.
std::optional<Index> graph_launches();
std::optional<Index> allocated_bytes();
std::optional<Index> uploaded_bytes();
std::optional<Index> waits();

}  // namespace attend::testing::machine
