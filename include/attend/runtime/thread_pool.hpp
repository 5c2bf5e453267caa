#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/error.hpp"
#include "attend/runtime/cpu_count.hpp"
#include "attend/runtime/executor.hpp"

namespace attend::inline ATTEND_ISA {

/// The default executor. Each thread starts on its own run of consecutive tasks, which keeps data in its
/// cache and lets a task prefetch for the next, and then takes what is left of the others' runs. A call
/// ends when its tasks are done, so it never waits for a thread that has not shown up. While the pool is
/// busy, a second caller runs its tasks by itself.
class ThreadPool final : public Executor {
 public:
  static constexpr int most_threads = 1024;

  /// A pool that has no more threads than there are usable CPUs, since further ones only wait for each other.
  static std::shared_ptr<ThreadPool> at_most(int threads) {
    return std::make_shared<ThreadPool>(std::min(static_cast<int>(checked(threads)), usable_cpus()));
  }

  /// Exactly this many `threads`, the caller included, whatever the machine. Zero means `usable_cpus()`.
  explicit ThreadPool(int threads = 0) : runs_(checked(threads)) {
    try {
      for (int self = 1; self < workers(); ++self) threads_->emplace_back([this, self] { serve(self); });
    } catch (const std::system_error& error) {
      stop();
      throw Error("cannot start ", workers(), " threads: ", error.what());
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override { stop(); }

  int workers() const override { return static_cast<int>(runs_.size()); }

  bool nests() const override { return true; }

  void parallel_for(Index count, TaskRef task) override {
    if (count <= 1 || count > INT32_MAX || workers() == 1 ||
        busy_.exchange(true, std::memory_order_acquire)) {
      for (Index i = 0; i < count; ++i) task(i);
      return;
    }
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    for (int i = 0; i < workers(); ++i) runs_[i].assign(count * i / workers(), count * (i + 1) / workers());
    announce();
    work(0);
    while (unfinished_.load(std::memory_order_acquire) > 0) std::this_thread::yield();
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  /// The tasks [begin, end) in one word. Its owner claims from the front and the others from the back.
  struct alignas(cache_line) Run {
    std::atomic<std::uint64_t> word{0};

    static std::uint64_t pack(Index begin, Index end) {
      return static_cast<std::uint64_t>(begin) << 32 | static_cast<std::uint64_t>(end);
    }
    void assign(Index begin, Index end) { word.store(pack(begin, end), std::memory_order_release); }
    Index claim(bool front) {  // -1 when none is left
      for (std::uint64_t seen = word.load();;) {
        const auto begin = static_cast<Index>(seen >> 32);
        const auto end = static_cast<Index>(seen & UINT32_MAX);
        if (begin == end) return -1;
        if (word.compare_exchange_weak(seen, front ? pack(begin + 1, end) : pack(begin, end - 1))) {
          return front ? begin : end - 1;
        }
      }
    }
  };

  static std::size_t checked(int threads) {
    if (threads < 0 || threads > most_threads) {
      throw ArgumentError("ThreadPool: got ", threads, " threads, expected 0 to ", most_threads);
    }
    return static_cast<std::size_t>(threads > 0 ? threads : usable_cpus());
  }

  // `task_` is read only after a claim, and a call cannot end while a claimed task is uncounted.
  void work(int self) {
    Index done = 0;
    for (int i = 0; i < workers(); ++i) {
      Run& run = runs_[(self + i) % workers()];
      for (Index index = 0; (index = run.claim(i == 0)) >= 0; ++done) {
        try {
          (*task_)(index);
        } catch (...) {
          if (!failed_.exchange(true)) failure_ = std::current_exception();
        }
      }
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  void serve(int self) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds spin{200};  // longer than the gaps within a model's forward pass
    for (int seen = 0; !stopping_.load();) {
      const auto deadline = Clock::now() + spin;
      while (calls_.load() == seen && Clock::now() < deadline) continue;
      calls_.wait(seen);
      seen = calls_.load();
      work(self);
    }
  }

  void announce() {
    calls_.fetch_add(1);
    calls_.notify_all();
  }

  void stop() {
    // A forked child has the handles but not the threads: they can be neither joined nor destroyed.
    if (os::process_id() != process_) {
      [[maybe_unused]] const auto* abandoned = threads_.release();
      return;
    }
    stopping_.store(true);
    announce();
    for (std::thread& thread : *threads_) thread.join();
  }

  std::vector<Run> runs_;
  std::unique_ptr<std::vector<std::thread>> threads_ = std::make_unique<std::vector<std::thread>>();
  long process_ = os::process_id();
  const TaskRef* task_ = nullptr;
  std::exception_ptr failure_;
  std::atomic<bool> busy_{false};
  std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  alignas(cache_line) std::atomic<int> calls_{0};
  alignas(cache_line) std::atomic<Index> unfinished_{0};
};

}  // namespace attend::inline ATTEND_ISA

namespace attend {

/// Holds the process-wide pool for files of every instruction set. It is never destroyed, so the destructors
/// of static objects may still use it.
inline const std::shared_ptr<Executor>& first_executor(std::shared_ptr<Executor> (*make)()) {
  static const auto* const pool = new std::shared_ptr<Executor>(make());
  return *pool;
}

inline namespace ATTEND_ISA {

/// The process-wide pool, started on first use with `usable_cpus()` threads.
inline const std::shared_ptr<Executor>& shared_executor() {
  return first_executor([]() -> std::shared_ptr<Executor> { return std::make_shared<ThreadPool>(); });
}
inline Executor& default_executor() { return *shared_executor(); }

}  // namespace ATTEND_ISA
}  // namespace attend
