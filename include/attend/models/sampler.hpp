#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

struct GenerateOptions {
  Index max_tokens = 64;
  /// Divides the logits. Zero always takes the likeliest token.
  double temperature = 0;
  /// Draws only from this many of the likeliest tokens; 0 is all.
  Index top_k = 0;
  /// And of those, only from the fewest whose share of the probability reaches this.
  double top_p = 1;
  /// Without one, each call draws differently.
  std::optional<std::uint64_t> seed{};
};

/// Chooses each next token from its logits.
class Sampler {
 public:
  explicit Sampler(const GenerateOptions& options)
      : options_(options), engine_(options.seed ? *options.seed : std::random_device()()) {
    if (!std::isfinite(options.temperature) || options.temperature < 0)
      throw ArgumentError("generate: temperature is ", options.temperature, ", expected a finite 0 or more");
    if (options.top_k < 0) throw ArgumentError("generate: top_k is ", options.top_k, ", expected at least 0");
    if (!(options.top_p > 0 && options.top_p <= 1))
      throw ArgumentError("generate: top_p is ", options.top_p, ", expected above 0 and at most 1");
  }

  /// `logits` are finite, and there is at least one.
  TokenId next(std::span<const float> logits) {
    const auto best = std::max_element(logits.begin(), logits.end());
    if (options_.temperature == 0) return static_cast<TokenId>(best - logits.begin());

    candidates_.resize(logits.size());
    for (TokenId id = 0; id < std::ssize(logits); ++id) candidates_[id] = {double{logits[id]} - *best, id};
    if (options_.top_k > 0 && options_.top_k < std::ssize(candidates_)) {
      std::nth_element(candidates_.begin(), candidates_.end() - options_.top_k, candidates_.end());
      candidates_.erase(candidates_.begin(), candidates_.end() - options_.top_k);
    }
    double total = 0;
    for (Candidate& c : candidates_) total += c.weight = std::exp(c.weight / options_.temperature);
    if (options_.top_p < 1) total = keep_likeliest(options_.top_p * total);

    double rest = total * static_cast<double>(engine_() >> 11) * 0x1p-53;
    for (const Candidate& c : candidates_) {
      rest -= c.weight;
      if (rest < 0) return c.id;
    }
    return static_cast<TokenId>(best - logits.begin());  // rounding left a sliver
  }

 private:
  struct Candidate {
    double weight;
    TokenId id;
    bool operator<(const Candidate& other) const {
      return weight != other.weight ? weight < other.weight : id > other.id;
    }
  };

  /// Keeps the fewest candidates that weigh `least` together, and returns their weight. A heap spares sorting
  /// the long tail.
  double keep_likeliest(double least) {
    std::make_heap(candidates_.begin(), candidates_.end());
    auto kept = candidates_.end();
    double total = 0;
    do {
      std::pop_heap(candidates_.begin(), kept--);
      total += kept->weight;
    } while (total < least && kept != candidates_.begin());
    candidates_.erase(candidates_.begin(), kept);
    return total;
  }

  GenerateOptions options_;
  std::mt19937_64 engine_;
  std::vector<Candidate> candidates_;
};

}  // namespace attend::inline ATTEND_ISA
