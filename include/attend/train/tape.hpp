#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "attend/backend/dropout.hpp"
#include "attend/core/error.hpp"
#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// One forward pass.
struct PassOptions {
  bool dropout = true;
  /// Chooses what is dropped. Give each batch its own, and all the parts of a batch the same.
  std::uint64_t seed = 0;
  /// For a part of a batch: the tokens of the batch that come before it.
  Index first_token = 0;
};

namespace recorded {

/// Numbers the rows of a matrix within its whole batch, so that dropout is the same however that is split.
struct RowIds {
  Index first = 0;
  std::shared_ptr<const std::vector<Index>> chosen{};  ///< in place of counting from `first`

  RowIds select(std::span<const Index> rows) const {
    std::vector<Index> ids;
    for (const Index row : rows) ids.push_back(chosen ? (*chosen)[row] : first + row);
    return {0, std::make_shared<const std::vector<Index>>(std::move(ids))};
  }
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

  RowIds new_rows() const { return {options_.first_token}; }

  /// The next dropout of the pass. It refers to `rows`.
  Dropout drop(double rate, const RowIds& rows) {
    if (!(rate >= 0 && rate < 1))
      throw ArgumentError("dropout: got a rate of ", rate, ", expected one in [0, 1)");
    if (rate == 0 || !options_.dropout) return {};
    const auto low = [](auto x) { return static_cast<std::uint32_t>(x); };
    Dropout dropout = Dropout::at_rate(
        rate, scramble(scramble(scramble(low(options_.seed)) + low(options_.seed >> 32)) + ++dropouts_));
    dropout.first_row = rows.first;
    if (rows.chosen) dropout.rows = *rows.chosen;
    return dropout;
  }

 private:
  std::vector<std::function<void()>> steps_;
  PassOptions options_;
  std::uint32_t dropouts_ = 0;
};

}  // namespace recorded
}  // namespace attend::inline ATTEND_ISA
