// Loading and encoding, on a made-up language by default.
//   ATTEND_BENCH_TOKENIZER  a model's folder, to use its tokenizer
//   ATTEND_BENCH_TEXT       a file with one text a line, to encode that
#include <benchmark/benchmark.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "attend/text.hpp"

namespace {

using namespace attend;

/// A vocabulary of BERT's size, and texts of a review's length whose words follow Zipf's law.
struct Language {
  std::string vocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n.\n,\n";
  std::string texts;

  Language() {
    std::mt19937 random(0);
    std::vector<std::string> words(30'000);
    for (char letter = 'a'; letter <= 'z'; ++letter) vocabulary += concat(letter, "\n##", letter, "\n");
    for (std::size_t rank = 0; rank < words.size(); ++rank) {
      words[rank].resize(1 + static_cast<std::size_t>(std::log(rank + 2.0) / 2) + random() % 3);
      for (char& letter : words[rank]) letter = static_cast<char>('a' + random() % 26);
      vocabulary += words[rank] + "\n";
    }
    std::uniform_real_distribution<double> log_rank(0, std::log(words.size()));
    for (int count = 1; count <= 1'000'000; ++count) {
      texts += words[static_cast<std::size_t>(std::exp(log_rank(random))) - 1];
      if (random() % 20 == 0) texts += "ed";
      texts += count % 250 == 0 ? ".\n" : random() % 8 == 0 ? ", " : " ";
    }
  }
};

const Language& language() {
  static const Language instance;
  return instance;
}

ModelFiles tokenizer_files() {
  const char* folder = std::getenv("ATTEND_BENCH_TOKENIZER");
  return folder ? ModelFiles(folder) : ModelFiles::from_memory({{"vocab.txt", language().vocabulary}});
}

void load_tokenizer(benchmark::State& state) {
  const ModelFiles files = tokenizer_files();
  for (auto _ : state) benchmark::DoNotOptimize(Tokenizer::load(files));
}

void encode_batch(benchmark::State& state) {
  const char* path = std::getenv("ATTEND_BENCH_TEXT");
  const File file = path ? File::open(path) : File::borrow("texts", language().texts);
  std::vector<std::string_view> texts;
  for (std::string_view rest = file.bytes(); !rest.empty();) {
    texts.push_back(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(texts.back().size() + 1, rest.size()));
  }
  const Tokenizer tokenizer = Tokenizer::load(tokenizer_files());
  ThreadPool pool(static_cast<int>(state.range(0)));
  for (auto _ : state) benchmark::DoNotOptimize(tokenizer.encode(texts, {}, pool));
  state.SetBytesProcessed(state.iterations() * std::ssize(file.bytes()));
}

BENCHMARK(load_tokenizer)->Unit(benchmark::kMillisecond);
BENCHMARK(encode_batch)->ArgName("threads")->Arg(1)->Arg(2)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
