#include <sys/wait.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <thread>
#include <vector>

#include "attend/runtime/scratch.hpp"
#include "attend/runtime/thread_pool.hpp"
#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {
namespace {

bool runs_each_task_once(Executor& executor, Index count) {
  std::vector<int> calls(count);
  executor.parallel_for(count, [&](Index i) { ++calls[i]; });
  return calls == std::vector<int>(count, 1);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (Index call = 0; call < 500; ++call) ASSERT_TRUE(runs_each_task_once(pool, call % 37));
  }
}

TEST(ThreadPool, RunsTasksAtTheSameTime) {
  ThreadPool pool(2);
  std::atomic<int> arrived = 0;
  pool.parallel_for(2, [&](Index) {
    ++arrived;
    while (arrived < 2) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 2);
}

TEST(ThreadPool, ServesSeveralCallersAndNestedCalls) {
  ThreadPool pool(3);
  std::atomic<int> right = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread(
        [&] { pool.parallel_for(50, [&](Index) { right += runs_each_task_once(pool, 9) ? 1 : 0; }); });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 200);
}

TEST(ThreadPool, PassesAnExceptionToTheCallerAndGoesOn) {
  ThreadPool pool(3);
  const auto fail = [](Index i) {
    if (i % 7 == 6) throw Error("task failed");
  };
  EXPECT_THAT([&] { pool.parallel_for(40, fail); }, fails_with("task failed"));
  EXPECT_TRUE(runs_each_task_once(pool, 40));
  EXPECT_THAT([] { ThreadPool(-1).workers(); }, fails_with("-1 threads"));
}

TEST(ThreadPool, WorksAndEndsInAForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3);
  ASSERT_TRUE(runs_each_task_once(*pool, 20));
  const pid_t child = fork();
  if (child == 0) {
    const bool right = runs_each_task_once(*pool, 20);
    pool.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ParallelRanges, CoverEveryItemOnce) {
  ThreadPool pool(3);
  for (const Index count : {0, 1, 7, 1000}) {
    std::vector<int> calls(count);
    parallel_ranges(pool, count, 5000, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) ++calls[i];
    });
    EXPECT_EQ(calls, std::vector<int>(count, 1));
  }
}

TEST(UsableCpus, RespectTheQuotaOfTheGroupAndItsParents) {
  const TempDir root;
  std::filesystem::create_directories(root.path() / "pod/job");
  const auto cpus = [&](int allowed) {
    std::istringstream groups("0::/pod/job\n");
    return detail::within_cpu_quota(allowed, root.path().string(), groups);
  };
  std::ofstream(root.path() / "pod/job/cpu.max") << "max 100000\n";
  EXPECT_EQ(cpus(64), 64);
  std::ofstream(root.path() / "pod/cpu.max") << "400000 100000\n";
  EXPECT_EQ(cpus(64), 4);
  EXPECT_EQ(cpus(2), 2);
  std::ofstream(root.path() / "cpu.max") << "150000 100000\n";
  EXPECT_EQ(cpus(64), 1);
}

TEST(UsableCpus, RespectAVersion1QuotaOnTheGroupItself) {
  for (const std::string mount : {"cpu", "cpu,cpuacct"}) {
    const TempDir root;
    const auto set_quota = [&](const std::string& group, const char* quota) {
      root.write(mount + group + "/cpu.cfs_quota_us", quota);
      root.write(mount + group + "/cpu.cfs_period_us", "100000\n");
    };
    const auto cpus = [&] {
      std::istringstream groups(
          "5:cpuset:/other\n4:cpu,cpuacct:/pod/job\n1:name=systemd:/other\n0::/other\n");
      return detail::within_cpu_quota(64, root.path().string(), groups);
    };
    set_quota("", "-1\n");
    set_quota("/other", "100000\n");
    EXPECT_EQ(cpus(), 64);
    set_quota("/pod/job", "450000\n");
    EXPECT_EQ(cpus(), 4);
    set_quota("/pod", "300000\n");
    EXPECT_EQ(cpus(), 3);
    set_quota("", "200000\n");
    EXPECT_EQ(cpus(), 2);
  }
}

TEST(ThreadPool, AtMostStopsAtTheUsableCpus) {
  EXPECT_EQ(ThreadPool::at_most(ThreadPool::most_threads)->workers(), usable_cpus());
  EXPECT_EQ(ThreadPool::at_most(1)->workers(), 1);
  EXPECT_EQ(ThreadPool(usable_cpus() + 1).workers(), usable_cpus() + 1);
  EXPECT_THAT([] { ThreadPool::at_most(1025); }, fails_with("1025 threads"));
}

TEST(Scratch, WorksWhileItsThreadEnds) {
  struct LastWords {
    bool* spoken;
    ~LastWords() { *spoken = (*Scratch<bool>(1).data() = true); }
  };
  bool spoken = false;
  std::thread([&] {
    thread_local const LastWords words{&spoken};  // made before the thread's spares, so destroyed after them
    const Scratch<bool> first(1);
  }).join();
  EXPECT_TRUE(spoken);
}

TEST(Scratch, IsReusedButNeverShared) {
  const float* first = Scratch<float>(100000).data();
  const Scratch<float> again(100000);
  EXPECT_EQ(again.data(), first);
  EXPECT_NE(Scratch<float>(100000).data(), first);
}

}  // namespace
}  // namespace attend::testing
