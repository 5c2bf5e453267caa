#pragma once

#include "backend/tested.hpp"
#include "tasks/training_run.hpp"

namespace attend::testing {

/// A run on the tested device.
struct TestedRun : TrainingRun {
  explicit TestedRun(TrainingRun run) : TrainingRun(std::move(run)) { options.load = tested_options(); }
  explicit TestedRun(const std::string& name) : TestedRun(TrainingRun(name)) {}

  static TestedRun random(const std::string& name) { return TestedRun(TrainingRun::random(name)); }
};

inline auto losses_near(const std::vector<double>& expected, double tolerance) {
  return ::testing::Pointwise(::testing::DoubleNear(tolerance), expected);
}

}  // namespace attend::testing
