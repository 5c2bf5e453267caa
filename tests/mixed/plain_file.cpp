// Compiled for any x86-64. Usage: PROGRAM MODELS plain|both
#include <iostream>

#include "calls.hpp"

namespace {

bool near(const auto& a, const auto& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](float x, float y) { return std::abs(x - y) < 1e-4F; });
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const bool both = std::string_view(argv[2]) == "both";
  if (both != static_cast<bool>(__builtin_cpu_supports("avx512f"))) {
    std::cout << (both ? "Skipped: the processor has no AVX-512\n"
                       : "expected a processor without AVX-512\n");
    return 1;
  }
  const Heads x = attend::random_normal({1, 2, 20, 16});
  Answers plain = answers(argv[1], x);
  if (!both) return plain.continuation.empty() ? 1 : 0;

  const Answers wide = wide_answers(argv[1], x);
  const bool agree = near(plain.attention, wide.attention) &&
                     near(plain.prediction.logits, wide.prediction.logits) &&
                     near(plain.embedding.values, wide.embedding.values) &&
                     plain.continuation == wide.continuation && std::abs(plain.loss - wide.loss) < 1e-4;
  destroy_in_wide_file(plain.attention);
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
