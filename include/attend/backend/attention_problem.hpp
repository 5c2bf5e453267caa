#pragma once

#include <algorithm>
#include <cmath>

#include "attend/backend/attention_options.hpp"
#include "attend/backend/dropout.hpp"

namespace attend::inline ATTEND_ISA {

/// The extent of one sequence of a batch, and which of its keys each query may see by position alone.
struct SequenceBounds {
  Index batch = 0;        ///< its index on the tensors' first axis
  Index first_query = 0;  ///< its first row of Q and of the output
  Index first_key = 0;    ///< its first row of K and V
  Index queries = 0;
  Index keys = 0;    ///< without the padding that `key_lengths` names
  Index offset = 0;  ///< the position of query 0
  Index behind = 0;  ///< how far before its own position a query sees
  Index ahead = 0;   ///< and how far after it

  /// Query q sees the keys [begin(q), end(q)). Neither bound falls as q rises.
  Index begin(Index query) const { return std::clamp<Index>(offset + query - behind, 0, keys); }
  Index end(Index query) const { return std::clamp<Index>(offset + query + ahead + 1, 0, keys); }
};

/// What the backward pass needs of one row's softmax: a weight is exp(score - maximum) * inverse_total.
template <class T>
struct SoftmaxSummary {
  T maximum, inverse_total;
};

/// One attention call as a back end receives it: checked, with the axes [batch, heads, length, size]
/// whatever `options.layout` says, and with a contiguous last axis.
template <class T>
struct AttentionProblem {
  TensorView<const T, 4> q, k, v;
  TensorView<T, 4> out;
  const AttentionOptions& options;

  // For training only.
  Dropout dropout{};                             ///< of the weights, with rows as [batch, length]
  SoftmaxSummary<Wide<T>>* summaries = nullptr;  ///< [batch, length, heads]

  /// Positions and windows are at most this large, so their sums cannot overflow.
  static constexpr Index farthest = Index{1} << 48;

  bool ragged() const { return !options.query_starts.empty(); }
  Index sequences() const { return ragged() ? std::ssize(options.query_starts) - 1 : q.shape(0); }
  Index group() const { return q.shape(1) / k.shape(1); }  ///< the query heads that share one KV head
  bool has_mask_tensors() const { return options.additive_mask || options.keep_mask || options.key_mask; }
  bool has_masks() const { return has_mask_tensors() || options.causal || options.window; }
  double scale() const { return options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape(3)))); }

  /// Where a sequence lies in the tensors, with its padding.
  SequenceBounds extent(Index sequence) const {
    if (!ragged()) return {.batch = sequence, .queries = q.shape(2), .keys = k.shape(2)};
    const auto queries = options.query_starts.subspan(sequence, 2);
    const auto keys = options.key_starts.empty() ? queries : options.key_starts.subspan(sequence, 2);
    return {.first_query = queries[0],
            .first_key = keys[0],
            .queries = queries[1] - queries[0],
            .keys = keys[1] - keys[0]};
  }

  SequenceBounds bounds(Index sequence) const {
    SequenceBounds result = extent(sequence);
    if (options.key_lengths) result.keys = options.key_lengths[sequence];
    if (options.query_offset) result.offset = std::clamp(options.query_offset[sequence], -farthest, farthest);
    result.behind = std::min(options.window.value_or(4 * farthest), 4 * farthest) - 1;
    result.ahead = options.causal ? 0 : result.behind;
    return result;
  }
};

}  // namespace attend::inline ATTEND_ISA
