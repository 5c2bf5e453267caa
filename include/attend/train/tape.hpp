#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "attend/core/dropout.hpp"
#include "attend/train/recorded.hpp"

namespace attend {

/// One forward pass.
struct PassOptions {
  bool dropout = true;
  /// Chooses what is dropped. Give each batch its own, and all the parts of a batch the same.
  std::uint64_t seed = 0;
  /// For a part of a batch: the tokens of the batch that come before it.
  Index first_token = 0;
};

inline namespace ATTEND_ISA {
namespace recorded {

/// A dropout that owns the keys of its rows.
struct Drop {
  double rate = 0;
  std::vector<std::uint32_t> keys{};

  Dropout dropout() const { return {rate, keys.data()}; }
};

/// The backward steps of one forward pass, in the order of that pass.
class Tape {
 public:
  void start(const PassOptions& options) {
    steps_.clear();
    options_ = options;
    dropouts_ = 0;
  }

  void record(std::function<void()> step) { steps_.push_back(std::move(step)); }

  /// Each step is dropped once it has run, and with it the activations that it alone needed.
  void run_backward() {
    for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
  }

  RowIds new_rows(Index count) const {
    std::vector<Index> ids(count);
    std::iota(ids.begin(), ids.end(), options_.first_token);
    return std::make_shared<const std::vector<Index>>(std::move(ids));
  }

  /// The next dropout of the pass.
  Drop drop(double rate, const RowIds& rows) {
    if (!(rate >= 0 && rate < 1))
      throw ArgumentError("dropout: got a rate of ", rate, ", expected one in [0, 1)");
    if (rate == 0 || !options_.dropout) return {};
    const auto low = [](auto x) { return static_cast<std::uint32_t>(x); };
    const std::uint32_t site =
        scramble(scramble(scramble(low(options_.seed)) + low(options_.seed >> 32)) + ++dropouts_);
    Drop drop{rate};
    for (const Index id : *rows) drop.keys.push_back(scramble(site ^ scramble(low(id))));
    return drop;
  }

 private:
  KeepScratch keep_;  // a pass holds every layer's activations at once
  std::vector<std::function<void()>> steps_;
  PassOptions options_;
  std::uint32_t dropouts_ = 0;
};

}  // namespace recorded
}  // namespace ATTEND_ISA
}  // namespace attend
