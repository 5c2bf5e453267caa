// A model inside someone else's process: its threads, its forks and its locale.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <cstdlib>
#include <locale>
#include <thread>

#include "tasks/classifier_cases.hpp"
#include "tasks/training_run.hpp"

namespace attend::testing {
namespace {

/// bench/shared_model.cpp does the same with a real model, and watches the memory.
TEST(HostProcess, EightThreadsGetTheSerialAnswersInAHundredThousandCalls) {
  const auto classifier = TextClassifier::load(fixture("models/distilbert"), {.threads = 2});
  const std::vector<std::string> texts{"", "good", "bad film", "slow, but good", "not a good film at all"};
  const auto expected = logits_of(classifier.classify(texts));
  std::atomic<int> right = 0;
  std::vector<std::thread> callers;
  for (std::size_t caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (std::size_t call = caller; call < 100'000; call += 8) {
        const std::size_t i = call % texts.size();
        right += classifier.classify(texts[i]).logits == expected[i] ? 1 : 0;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 100'000);
}

TEST(HostProcess, AForkedChildClassifiesAndExits) {
  const Json cases = cases_of("bert");
  for (const int threads : {0, 3}) {  // the process-wide pool, and the model's own
    std::optional classifier = TextClassifier::load(fixture("models/bert"), {.threads = threads});
    const auto expected = logits_of(classifier->classify(texts_of(cases)));
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      const bool right = logits_of(classifier->classify(texts_of(cases))) == expected;
      classifier.reset();
      _exit(right ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(logits_of(classifier->classify(texts_of(cases))), expected);
  }
}

/// Makes German the locale of both C and C++, if the system can compile it.
class GermanLocale {
 public:
  GermanLocale() {
    const std::string folder = folder_.path().string();
    if (std::system(concat("localedef -i de_DE -f ISO-8859-1 '", folder, "/de_DE' 2>/dev/null").c_str()) != 0)
      return;
    setenv("LOCPATH", folder.c_str(), 1);
    std::setlocale(LC_ALL, "de_DE");
    unsetenv("LOCPATH");
    std::locale::global(std::locale(std::locale::classic(), new Commas));  // by name, glibc would leak
  }
  ~GermanLocale() { std::locale::global(std::locale::classic()); }

 private:
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\1"; }
  };

  TempDir folder_;
};

TEST(HostProcess, ADecimalCommaChangesNothingThatIsReadOrWritten) {
  const auto written = [] {
    auto run = TrainingRun::random("bert");
    run.options.max_steps = 2;
    const TempDir dir;
    run.finish().save_checkpoint(dir.path() / "checkpoint");
    ClassifierTrainer resumed = run.start();
    resumed.resume(dir.path() / "checkpoint");
    resumed.save(dir.path() / "model");
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(dir.path())) {
      if (entry.is_regular_file()) files[entry.path().filename()] = File::open(entry.path()).bytes();
    }
    return files;
  };
  const auto expected = written();
  const GermanLocale german;
  if (*std::localeconv()->decimal_point != ',') GTEST_SKIP() << "localedef cannot make a German locale";
  EXPECT_TRUE(written() == expected);
  for (const std::string model : {"bert", "distilbert"})
    expect_cases(TextClassifier::load(fixture("models/" + model)), cases_of(model));
  EXPECT_EQ(concat(1234.5), "1234.5");
}

}  // namespace
}  // namespace attend::testing
