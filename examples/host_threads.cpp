// Usage: host_threads MODEL_FOLDER TEXT
// Runs a model on the program's own threads, so that attend starts none. Eigen's pool stands for them.
#include <atomic>
#include <attend/tasks/text_classifier.hpp>
#include <exception>
#include <iostream>
#include <latch>
#include <unsupported/Eigen/CXX11/ThreadPool>

class HostExecutor final : public attend::Executor {
 public:
  explicit HostExecutor(Eigen::ThreadPool& pool) : pool_(pool) {}

  int workers() const override { return pool_.NumThreads() + 1; }

  // The caller works too, and waits for tasks rather than threads, so a busy pool cannot hold it up.
  void parallel_for(attend::Index count, attend::TaskRef task) override {
    const auto loop = std::make_shared<Loop>(count);
    const auto work = [loop, count, task] {
      for (attend::Index i = loop->next++; i < count; i = loop->next++) {
        try {
          task(i);
        } catch (...) {
          if (!loop->failed.exchange(true)) loop->error = std::current_exception();
        }
        loop->unfinished.count_down();
      }
    };
    for (int i = 1; i < workers() && i < count; ++i) pool_.Schedule(work);
    work();
    loop->unfinished.wait();
    if (loop->error) std::rethrow_exception(loop->error);
  }

 private:
  struct Loop {
    explicit Loop(attend::Index count) : unfinished(count) {}
    std::latch unfinished;
    std::atomic<attend::Index> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr error;
  };

  Eigen::ThreadPool& pool_;
};

int main(int argc, char** argv) try {
  if (argc != 3) throw attend::Error("usage: host_threads MODEL_FOLDER TEXT");
  Eigen::ThreadPool pool(3);
  attend::LoadOptions options;
  options.executor = std::make_shared<HostExecutor>(pool);
  const auto classifier = attend::TextClassifier::load(argv[1], options);
  const attend::Prediction prediction = classifier.classify(argv[2]);
  std::cout << prediction.label << ' ' << prediction.score << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
