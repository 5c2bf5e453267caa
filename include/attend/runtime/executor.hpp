#pragma once

#include <algorithm>
#include <concepts>

#include "attend/core/index.hpp"

namespace attend {

/// A reference to a callable that takes a task's index. It does not own the callable.
class TaskRef {
 public:
  template <std::invocable<Index> F>
  TaskRef(const F& task)
      : task_(&task), call_([](const void* f, Index index) { (*static_cast<const F*>(f))(index); }) {}

  void operator()(Index index) const { call_(task_, index); }

 private:
  const void* task_;
  void (*call_)(const void*, Index);
};

/// Where parallel work runs. Implement it to put attend on a host's own threads.
class Executor {
 public:
  virtual ~Executor() = default;

  /// How many tasks can run at once, the caller included. It shapes tasks, and never a result.
  virtual int workers() const = 0;

  /// Calls `task(i)` once for each i in [0, count), in any order and on any threads, and returns when all
  /// are done. It may be called from several threads at once. A task's exception reaches the caller.
  virtual void parallel_for(Index count, TaskRef task) = 0;

  /// Whether a task may itself call `parallel_for`. That lets a model give each thread whole batches.
  virtual bool nests() const { return false; }
};

/// Runs every task on the calling thread.
class InlineExecutor final : public Executor {
 public:
  int workers() const override { return 1; }
  void parallel_for(Index count, TaskRef task) override {
    for (Index i = 0; i < count; ++i) task(i);
  }
};

/// Calls `body(begin, end)` on ranges that cover [0, count). `cost` is the number of values that one item
/// touches: work too small to pay for a hand-over stays on this thread.
template <class Body>
void parallel_ranges(Executor& executor, Index count, Index cost, const Body& body) {
  constexpr Index values_per_task = 8192;
  const Index most = std::min(count, Index{8} * executor.workers());
  const Index tasks = std::min(count * cost / values_per_task, most);
  if (tasks > 1) {
    executor.parallel_for(tasks, [&](Index i) { body(count * i / tasks, count * (i + 1) / tasks); });
  } else if (count > 0) {
    body(Index{0}, count);
  }
}

}  // namespace attend
