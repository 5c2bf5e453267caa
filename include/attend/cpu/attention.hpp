#pragma once

#include <algorithm>
#include <vector>

#include "attend/core/executor.hpp"
#include "attend/core/tensor.hpp"
#include "attend/cpu/attention_blocks.hpp"
#include "attend/cpu/attention_stream.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Fused attention, which never stores the score matrix. Each KV head of each sequence goes to one of two
/// loops by its own number of rows, so a result depends on neither its batch nor the threads.
template <class Dot, class T>
void attention(const AttentionProblem<T>& problem, Executor& executor) {
  using Blocks = BlockAttention<Dot, T>;
  using Stream = StreamAttention<T>;
  struct Task {
    Index sequence, kv_head;
    Index first, count;  // blocks: a run of rows. Streams: a span, and where its result starts
    bool streams;
  };

  problem.options.weights.visit([](auto weights) {  // hidden blocks are never visited
    using Weight = typename decltype(weights)::Scalar;
    const Weight zero(0);
    attend::copy(TensorView<const Weight, 1>(&zero, {1}).broadcast(weights.shape()), weights);
  });
  if (problem.q.shape(1) == 0) return;

  // Long runs share the packing of K and V, and short ones keep every thread busy.
  const Index all_panels =
      ceil_div(problem.q.shape(0) * problem.q.shape(1) * problem.q.shape(2), Blocks::width);
  const Index run =
      Blocks::width * std::clamp<Index>(all_panels / (4 * executor.workers()), 1, Blocks::most_panels);

  std::vector<Task> tasks;
  std::vector<Task> merges;
  Index results_size = 0;
  for (Index sequence = 0; sequence < problem.sequences(); ++sequence) {
    for (Index kv_head = 0; kv_head < problem.k.shape(1); ++kv_head) {
      const AttentionRows<T> rows(problem, sequence, kv_head);
      if (rows.size() > Stream::most_rows || problem.options.weights) {
        for (Index first = 0; first < rows.size(); first += run) {
          tasks.push_back({sequence, kv_head, first, std::min(run, rows.size() - first), false});
        }
      } else if (rows.size() > 0) {
        const Stream stream(rows);
        merges.push_back({sequence, kv_head, 0, results_size, true});
        for (Index span = 0; span < stream.spans(); ++span, results_size += stream.result_size()) {
          tasks.push_back({sequence, kv_head, span, results_size, true});
        }
      }
    }
  }

  Scratch<Wide<T>> results(results_size);
  executor.parallel_for(std::ssize(tasks), [&](Index index) {
    const Task& task = tasks[index];
    const AttentionRows<T> rows(problem, task.sequence, task.kv_head);
    if (task.streams) return Stream(rows).attend_span(task.first, results.data() + task.count);
    Blocks(rows, task.first, task.count).run();
  });
  parallel_ranges(executor, std::ssize(merges), results_size / std::max<Index>(std::ssize(merges), 1),
                  [&](Index begin, Index end) {
                    for (const Task& task : std::span(merges).subspan(begin, end - begin)) {
                      const AttentionRows<T> rows(problem, task.sequence, task.kv_head);
                      const bool finite = Stream(rows).merge(results.data() + task.count);
                      if (!finite && problem.has_masks())
                        Blocks(rows, 0, rows.size()).run();  // which keeps hidden NaNs out
                    }
                  });
}

}  // namespace attend::inline ATTEND_ISA::cpu
