#pragma once

#include <algorithm>
#include <vector>

#include "attend/core/tensor.hpp"
#include "attend/cpu/kernels/attention_blocks.hpp"
#include "attend/cpu/kernels/attention_stream.hpp"
#include "attend/runtime/executor.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Heads with many rows, each cut into runs of about equal length.
template <class Dot, class T>
void attend_in_blocks(const std::vector<AttentionRows<T>>& heads, Executor& executor) {
  using Blocks = BlockAttention<Dot, T>;
  constexpr Index lanes = simd::Vec<Wide<T>>::size;
  if (heads.empty()) return;

  // Long runs share the packing of K and V. Short ones stay in cache, and keep every thread busy.
  Index rows = 0;
  for (const AttentionRows<T>& head : heads) rows += head.size();
  const Index cached = 65536 / (heads[0].problem.q.shape(3) + heads[0].problem.v.shape(3));
  const Index longest =
      std::clamp(std::min(cached, rows / (3 * executor.workers())), Blocks::width, Blocks::most_rows) / lanes;

  struct Run {
    const AttentionRows<T>* head;
    Index first, count;
  };
  std::vector<Run> runs;
  for (const AttentionRows<T>& head : heads) {
    const Index vectors = ceil_div(head.size(), lanes);
    for (Index i = 0, count = ceil_div(vectors, longest); i < count; ++i) {
      const Index first = vectors * i / count * lanes;
      runs.push_back({&head, first, std::min(head.size(), vectors * (i + 1) / count * lanes) - first});
    }
  }
  executor.parallel_for(std::ssize(runs),
                        [&](Index i) { Blocks(*runs[i].head, runs[i].first, runs[i].count).attend(); });
}

/// Heads with few rows. Returns those whose result a NaN or an infinity in a hidden value may have spoilt.
template <class T>
std::vector<AttentionRows<T>> attend_in_streams(const std::vector<AttentionRows<T>>& heads,
                                                Executor& executor) {
  using Stream = StreamAttention<T>;
  if (heads.empty()) return {};

  std::vector<Index> first_spans{0};
  Index span_size = 0;
  for (const AttentionRows<T>& head : heads) {
    first_spans.push_back(first_spans.back() + Stream(head).spans());
    span_size = std::max(span_size, Stream(head).result_size());
  }
  Scratch<Wide<T>> results(first_spans.back() * span_size);
  const auto results_of = [&](Index head) { return results.data() + first_spans[head] * span_size; };
  executor.parallel_for(first_spans.back(), [&](Index span) {
    const Index head =
        std::upper_bound(first_spans.begin(), first_spans.end(), span) - first_spans.begin() - 1;
    Stream(heads[head]).attend_span(span - first_spans[head], results_of(head));
  });

  std::vector<char> finite(heads.size());
  parallel_ranges(executor, std::ssize(heads), first_spans.back() * span_size / std::ssize(heads),
                  [&](Index head, Index end) {
                    for (; head < end; ++head) finite[head] = Stream(heads[head]).merge(results_of(head));
                  });
  std::vector<AttentionRows<T>> spoilt;
  for (Index head = 0; head < std::ssize(heads); ++head) {
    if (!finite[head] && heads[head].problem.has_masks()) spoilt.push_back(heads[head]);
  }
  return spoilt;
}

/// Fused attention, which never stores the score matrix. Each KV head of each sequence goes to one of two
/// loops by its own number of rows, so a result depends on neither its batch nor the threads.
/// In training, the problem has summaries to write, and may have a dropout.
template <class Dot, class T>
void attention(const AttentionProblem<T>& problem, Executor& executor) {
  // Hidden blocks are never visited, so their weights are zeroed beforehand.
  problem.options.weights.visit([]<class Weight>(TensorView<Weight, 4> weights) {
    const Weight zero(0);
    attend::copy(TensorView<const Weight, 1>(&zero, {1}).broadcast(weights.shape()), weights);
  });

  // Integers share a scale among a block's keys, so they need all to be visible, and enough to repay
  // rounding.
  const bool may_round =
      Dot::quantizes && !problem.has_masks() && !problem.summaries && !problem.options.weights;
  std::vector<AttentionRows<T>> many, few, rounded;
  for (Index sequence = 0; sequence < problem.sequences(); ++sequence) {
    for (Index kv_head = 0; kv_head < problem.k.shape(1); ++kv_head) {
      const AttentionRows<T> head(problem, sequence, kv_head);
      // A short text has as few keys as rows, and then a stream's cost for each row outweighs what it saves.
      const bool decodes = head.size() <= std::min(StreamAttention<T>::most_rows, head.bounds.keys / 4 + 2);
      const bool streams = !problem.summaries && decodes && !problem.options.weights;
      const bool rounds = may_round && std::min(head.size(), head.bounds.keys) >= 32;
      if (head.size() > 0) (streams ? few : rounds ? rounded : many).push_back(head);
    }
  }
  for (const AttentionRows<T>& head : attend_in_streams(few, executor)) many.push_back(head);
  attend_in_blocks<std::conditional_t<Dot::quantizes, simd::DotFor<T>, Dot>>(many, executor);
  if constexpr (Dot::quantizes) attend_in_blocks<Dot>(rounded, executor);
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
