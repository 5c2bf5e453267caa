// The checks of an attention call. Each error names the operation and the numbers that do not fit.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "attend/backend/attention_problem.hpp"

namespace attend::inline ATTEND_ISA::detail {

/// Q, K and V have the axes [batch, heads, length, size].
inline void check_attention_shapes(const char* op, const Shape<4>& q, const Shape<4>& k, const Shape<4>& v) {
  const auto require = [&](bool holds, const char* what, Index got, const char* other, Index expected) {
    if (!holds) throw ArgumentError(op, ": ", what, got, other, expected);
  };
  require(k[0] == q[0], "K has a batch of ", k[0], ", but Q has ", q[0]);
  require(v[0] == q[0], "V has a batch of ", v[0], ", but Q has ", q[0]);
  require(v[1] == k[1], "V has a head count of ", v[1], ", but K has ", k[1]);
  require(v[2] == k[2], "V has a length of ", v[2], ", but K has ", k[2]);
  require(k[3] == q[3], "K has a head size of ", k[3], ", but Q has ", q[3]);
  require(q[3] > 0, "Q has a head size of ", q[3], ", expected at least ", 1);
  require(k[1] > 0 && q[1] % k[1] == 0, "the KV head count ", k[1], " does not divide the query head count ",
          q[1]);
}

inline void check_starts(const char* op, const char* name, std::span<const Index> starts, Index rows) {
  if (starts.front() != 0 || starts.back() != rows || !std::is_sorted(starts.begin(), starts.end())) {
    throw ArgumentError(op, ": ", name, " go from ", starts.front(), " to ", starts.back(),
                        ", expected them to go from 0 to the length ", rows, " and never to fall");
  }
}

/// Checks the options against tensors whose shapes already fit each other.
inline void check_attention_options(const char* op, const AttentionProblem<float>& problem) {
  const AttentionOptions& options = problem.options;
  if (options.window && *options.window < 1)
    throw ArgumentError(op, ": got a window of ", *options.window, ", expected at least 1");
  if (!(std::abs(problem.scale()) <= 1e30)) throw ArgumentError(op, ": got a scale of ", problem.scale());
  if (options.soft_cap != 0 && !(options.soft_cap >= 1e-30 && options.soft_cap <= 1e30)) {
    throw ArgumentError(op, ": got a soft cap of ", options.soft_cap,
                        ", expected 0 for none, or 1e-30 to 1e30");
  }

  const auto key_starts = options.key_starts.empty() ? options.query_starts : options.key_starts;
  if (key_starts.size() != options.query_starts.size()) {
    throw ArgumentError(op, ": got ", key_starts.size(), " key_starts for ", options.query_starts.size(),
                        " query_starts");
  }
  if (problem.ragged()) {
    if (problem.q.shape(0) != 1)
      throw ArgumentError(op, ": a ragged batch is packed into a batch of 1, got ", problem.q.shape(0));
    check_starts(op, "query_starts", options.query_starts, problem.q.shape(2));
    check_starts(op, "key_starts", key_starts, problem.k.shape(2));
  }

  const Index sequences = problem.sequences();
  for (const auto& [name, numbers] :
       {std::pair{"query_offset", &options.query_offset}, {"key_lengths", &options.key_lengths}}) {
    if (numbers->values.size() > 1 && std::ssize(numbers->values) != sequences) {
      throw ArgumentError(op, ": ", name, " has ", numbers->values.size(), " values for ", sequences,
                          " sequences");
    }
  }

  Shape<4> scores{sequences, problem.q.shape(1), 0, 0};
  if (!problem.ragged()) scores = {sequences, problem.q.shape(1), problem.q.shape(2), problem.k.shape(2)};
  for (Index sequence = 0; sequence < sequences; ++sequence) {
    const SequenceBounds extent = problem.extent(sequence);
    scores[2] = std::max(scores[2], extent.queries);
    scores[3] = std::max(scores[3], extent.keys);
    if ((options.causal || options.window) && !options.query_offset && extent.queries != extent.keys) {
      throw ArgumentError(op, ": a causal or sliding mask over ", extent.queries, " queries and ",
                          extent.keys, " keys needs a query_offset: ", extent.keys - extent.queries,
                          " to line up their ends, as over a cache, or 0 to line up their starts");
    }
    if (const Index keys = problem.bounds(sequence).keys; keys < 0 || keys > extent.keys) {
      throw ArgumentError(op, ": key_lengths has ", keys, " for a sequence of ", extent.keys, " keys");
    }
  }

  const auto named = [&](const char* what) { return std::string(op) + ": " + what; };
  options.additive_mask.visit_anywhere(
      [&](auto mask) { mask.broadcast(scores, named("additive_mask").c_str()); });
  options.keep_mask.visit_anywhere([&](auto mask) { mask.broadcast(scores, named("keep_mask").c_str()); });
  options.key_mask.visit_anywhere(
      [&](auto mask) { mask.broadcast(Shape<2>{sequences, scores[3]}, named("key_mask").c_str()); });
  options.weights.visit_anywhere([&](auto weights) {
    if (weights.shape() != scores) {
      throw ArgumentError(op, ": weights is ", shape_text(weights.shape()), ", expected ",
                          shape_text(scores));
    }
  });
}

/// Both checks, from the shapes alone.
inline void check_attention(const char* op, const Shape<4>& q, const Shape<4>& k, const Shape<4>& v,
                            const AttentionOptions& options) {
  check_attention_shapes(op, q, k, v);
  check_attention_options(op, {{nullptr, q}, {nullptr, k}, {nullptr, v}, {}, options});
}

}  // namespace attend::inline ATTEND_ISA::detail
