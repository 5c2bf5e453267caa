#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "attend/backend/parameter.hpp"

namespace attend::inline ATTEND_ISA {

/// Keeps the rows of a table that were looked up one at a time, so that each comes from its file only once.
/// Copies share the rows, and it is safe to use from many threads.
class RowCache {
 public:
  explicit RowCache(Parameter<> table) : table_(std::move(table)) {}

  /// The table, read through this cache.
  Parameter<> parameter() const {
    return {table_.rows, table_.columns,
            [*this](Index first, Index count, float* out) { read(first, count, out); }};
  }

  void clear() const {
    const std::unique_lock lock(kept_->mutex);
    kept_->rows.clear();
  }

 private:
  struct Kept {
    std::shared_mutex mutex;
    std::unordered_map<Index, std::vector<float>> rows;
  };

  void read(Index first, Index count, float* out) const {
    if (count == 1 && recall(first, out)) return;
    table_.read(first, count, out);
    if (count != 1) return;
    std::vector<float> row(out, out + table_.columns);
    const std::unique_lock lock(kept_->mutex);
    kept_->rows.try_emplace(first, std::move(row));
  }

  bool recall(Index row, float* out) const {
    const std::shared_lock lock(kept_->mutex);
    const auto found = kept_->rows.find(row);
    if (found != kept_->rows.end()) std::copy(found->second.begin(), found->second.end(), out);
    return found != kept_->rows.end();
  }

  Parameter<> table_;
  std::shared_ptr<Kept> kept_ = std::make_shared<Kept>();
};

}  // namespace attend::inline ATTEND_ISA
