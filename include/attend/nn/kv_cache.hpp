#pragma once

#include <algorithm>
#include <utility>

#include "attend/core/tensor.hpp"

namespace attend::inline ATTEND_ISA {

/// The rotated keys and the values that one RopeAttention has seen, one for each KV head, in its back end's
/// memory. It takes its shape from its first use, and doubles when it is full. Copies are deep.
template <class Store>
class BasicKvCache {
 public:
  BasicKvCache() = default;

  /// Makes room for `capacity` tokens at its first use.
  explicit BasicKvCache(Index capacity) : least_capacity_(capacity) {
    if (capacity < 0) throw ArgumentError("KvCache: got a capacity of ", capacity);
  }

  Index length() const { return std::min(length_, keys_.shape(2)); }  // a moved-from cache is empty
  Index capacity() const { return std::max(keys_.shape(2), least_capacity_); }

  /// [batch, kv_heads, length, size], valid until the cache next grows.
  auto keys() const { return keys_.view().slice(2, 0, length()); }
  auto values() const { return values_.view().slice(2, 0, length()); }

  /// Forgets every token after the first `count`, and keeps the memory.
  void truncate(Index count) {
    if (count < 0 || count > length())
      throw ArgumentError("KvCache: cannot keep ", count, " of its ", length(), " tokens");
    length_ = count;
  }
  void clear() { length_ = 0; }

  /// Adds `shape` [batch, kv_heads, tokens, size], and returns `use(keys, values)`. That gets the old slots
  /// followed by the new, and writes the new. They count only once it has returned.
  auto append(const auto& backend, const Shape<4>& shape, const auto& use) {
    const Index total = length() + shape[2];
    make_room(backend, shape, total);
    auto result = use(keys_.view().slice(2, 0, total), values_.view().slice(2, 0, total));
    length_ = total;
    return result;
  }

 private:
  void make_room(const auto& backend, const Shape<4>& added, Index total) {
    length_ = length();
    Shape<4> shape = added;
    shape[2] = keys_.shape(2);
    if (shape == keys_.shape() && total <= shape[2]) return;
    if (shape != keys_.shape() && length_ > 0) {
      throw ArgumentError("KvCache: it holds ", shape_text(keys().shape()), " and cannot take ",
                          shape_text(added), " as [batch, kv_heads, length, size]");
    }
    shape[2] = std::max({total, 2 * length_, least_capacity_});
    auto new_keys = backend.store(shape);
    auto new_values = backend.store(shape);
    if (length_ > 0) {
      backend.copy(keys_.view().slice(2, 0, length_), new_keys.view().slice(2, 0, length_));
      backend.copy(values_.view().slice(2, 0, length_), new_values.view().slice(2, 0, length_));
    }
    keys_ = std::move(new_keys);
    values_ = std::move(new_values);
  }

  Store keys_, values_;  // [batch, kv_heads, capacity, size]
  Index length_ = 0;
  Index least_capacity_ = 0;
};

template <Real T = float>
using KvCache = BasicKvCache<Tensor<Wide<T>, 4>>;

}  // namespace attend::inline ATTEND_ISA
