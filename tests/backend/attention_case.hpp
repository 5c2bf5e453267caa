#pragma once

#include <limits>
#include <vector>

#include "backend/tested.hpp"

namespace attend::testing {

/// A random call, with tensors as [batch, heads, length, size], and its answer in double.
template <class T>
struct AttentionCase {
  Tensor<T, 4> q, k, v, additive;
  Tensor<bool, 4> keep;
  Tensor<bool, 2> real_keys;
  AttentionOptions options;
  Tensor<double, 4> out, weights;

  explicit AttentionCase(Numbers& n) {
    const Index batch = n.between(1, sized(3, 2)), kv_heads = n.between(1, 2),
                heads = kv_heads * n.between(1, sized(5, 2));
    const Index queries = n.between(1, n.chance(0.4) ? 3 : n.chance(0.8) ? 70 : sized(300, 150));
    const Index keys = n.chance(0.3) ? queries : n.between(1, n.chance(0.7) ? 80 : sized(1300, 200));
    const auto size = [&] { return n.chance(0.3) ? 16 * n.between(1, 5) : n.between(1, 70); };
    q = n.normal<T, 4>({batch, heads, queries, size()});
    k = n.normal<T, 4>({batch, kv_heads, keys, q.shape(3)});
    v = n.normal<T, 4>({batch, kv_heads, keys, size()});
    choose_options_and_solve(n);
  }

  AttentionCase(Numbers& n, const Shape<4>& queries, const Shape<4>& values)
      : q(n.normal<T, 4>(queries)),
        k(n.normal<T, 4>({values[0], values[1], values[2], queries[3]})),
        v(n.normal<T, 4>(values)) {
    choose_options_and_solve(n);
  }

 private:
  void choose_options_and_solve(Numbers& n) {
    const Index batch = q.shape(0), heads = q.shape(1), queries = q.shape(2), keys = k.shape(2);
    const auto or_one = [&](Index full) { return n.chance(0.5) ? full : 1; };
    const auto mask_shape = [&] {
      return Shape<4>{or_one(batch), or_one(heads), or_one(queries), n.chance(0.9) ? keys : 1};
    };
    const auto each = [&](Index low, Index high) {
      std::vector<Index> values(or_one(batch));
      for (Index& value : values) value = n.between(low, high);
      return values;
    };
    options.causal = n.chance(0.4);
    if (n.chance(0.3)) options.window = n.between(1, keys);
    if (queries != keys || n.chance(0.3)) options.query_offset = each(-3, keys);
    if (n.chance(0.3)) options.key_lengths = each(0, keys);
    if (n.chance(0.3)) options.scale = static_cast<double>(n.between(-20, 20)) / 100;
    if (n.chance(0.2)) options.soft_cap = static_cast<double>(n.between(1, 30));
    if (n.chance(0.3)) {
      additive = n.normal<T, 4>(mask_shape());
      for (T& value : additive) value = n.chance(0.2) ? -std::numeric_limits<T>::infinity() : value;
      options.additive_mask = additive;
    }
    if (n.chance(0.3)) {
      keep = Tensor<bool, 4>(mask_shape());
      const double share = n.chance(0.5) ? 0.7 : 0.01;
      for (bool& value : keep) value = n.chance(share);
      options.keep_mask = keep;
    }
    if (n.chance(0.2)) {
      real_keys = Tensor<bool, 2>(batch, keys);
      for (bool& value : real_keys) value = n.chance(0.8);
      options.key_mask = real_keys;
    }

    out = Tensor<double, 4>(batch, heads, queries, v.shape(3));
    weights = Tensor<double, 4>(batch, heads, queries, keys);
    for (Index i = 0; i < batch * heads * queries; ++i)
      solve_row(i / queries / heads, i / queries % heads, i % queries);
  }

  bool visible(Index b, Index h, Index i, Index j) const {
    const Index position = i + (options.query_offset ? options.query_offset[b] : 0);
    return !(options.causal && j > position) &&
           !(options.window && std::abs(position - j) >= *options.window) &&
           !(options.key_lengths && j >= options.key_lengths[b]) && !(options.key_mask && !real_keys(b, j)) &&
           !(options.keep_mask && !keep.view().broadcast(weights.shape())(b, h, i, j));
  }

  void solve_row(Index b, Index h, Index i) {
    const Index kv = h / (q.shape(1) / k.shape(1));
    double total = 0;
    for (Index j = 0; j < k.shape(2); ++j) {
      if (!visible(b, h, i, j)) continue;
      double score = 0;
      for (Index c = 0; c < q.shape(3); ++c) score += double(q(b, h, i, c)) * double(k(b, kv, j, c));
      score *= options.scale.value_or(1 / std::sqrt(q.shape(3)));
      if (options.soft_cap > 0) score = options.soft_cap * std::tanh(score / options.soft_cap);
      if (options.additive_mask) score += double(additive.view().broadcast(weights.shape())(b, h, i, j));
      total += weights(b, h, i, j) = std::exp(score);
    }
    for (Index j = 0; j < k.shape(2) && total > 0; ++j) {
      const double weight = weights(b, h, i, j) /= total;
      for (Index c = 0; c < v.shape(3); ++c) out(b, h, i, c) += weight * double(v(b, kv, j, c));
    }
  }
};

}  // namespace attend::testing
