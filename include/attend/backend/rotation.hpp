#pragma once

#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "attend/core/index.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// RoPE's tables, [positions, pairs], where a back end reads them. Copies share them.
template <class Table>
struct BasicRotation {
  BasicRotation(Table cosines, Table sines, bool interleaved_pairs)
      : cos(std::make_shared<const Table>(std::move(cosines))),
        sin(std::make_shared<const Table>(std::move(sines))),
        interleaved(interleaved_pairs) {}

  std::shared_ptr<const Table> cos, sin;
  bool interleaved;
};

inline std::vector<Index> consecutive_positions(Index count, Index first = 0) {
  std::vector<Index> positions(count);
  std::iota(positions.begin(), positions.end(), first);
  return positions;
}

}  // namespace attend::inline ATTEND_ISA
