#pragma once

#include <bit>
#include <memory>
#include <mutex>
#include <optional>

#include "attend/backend/concept.hpp"
#include "attend/nn/rotary_embedder.hpp"

namespace attend::inline ATTEND_ISA {

/// A model's RoPE tables on its back end. They double when a position lies past their end, and a position's
/// row never changes. Copies share them, and it is safe to call from many threads.
template <Backend B>
class RotationCache {
 public:
  using Rotation = typename B::Rotation;

  RotationCache(Index head_size, const RopeOptions& options) : embedder_(head_size, options) {}

  /// Tables for at least the first `count` positions.
  Rotation covering(Index count, const B& backend) const {
    std::unique_lock lock(kept_->mutex);
    if (kept_->covers(count)) return *kept_->rotation;
    lock.unlock();  // a host's executor may run another call on this thread meanwhile
    const auto rows = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(count)));
    const auto [cos, sin] = embedder_.half_tables(0, rows, backend.executor());
    Rotation rotation = backend.pack_rotation(cos, sin, embedder_.options().interleaved);
    lock.lock();
    if (!kept_->covers(rows)) kept_->rotation = rotation;
    return rotation;
  }

 private:
  struct Kept {
    bool covers(Index count) const { return rotation && rotation->cos->shape(0) >= count; }

    std::mutex mutex;
    std::optional<Rotation> rotation;
  };

  RotaryEmbedder<float> embedder_;
  std::shared_ptr<Kept> kept_ = std::make_shared<Kept>();
};

}  // namespace attend::inline ATTEND_ISA
