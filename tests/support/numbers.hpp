// Seeded inputs, and comparison with references in double.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "attend/core/tensor.hpp"

namespace attend::testing {

/// Whether the code runs under qemu or in the emulator of a GPU.
#ifdef ATTEND_EMULATED
inline bool emulated = true;
#else
inline bool emulated = false;
#endif

/// The number of random cases to try.
inline int trials(int count) { return emulated ? count / 10 : count; }

class Numbers {
 public:
  explicit Numbers(unsigned seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  Index between(Index low, Index high) { return std::uniform_int_distribution<Index>(low, high)(engine_); }
  bool chance(double probability) { return std::bernoulli_distribution(probability)(engine_); }

  template <class T, int Rank>
  Tensor<T, Rank> normal(const Shape<Rank>& shape, double deviation = 1) {
    Tensor<T, Rank> values(shape);
    std::normal_distribution<double> distribution(0, deviation);
    for (T& value : values) value = static_cast<T>(static_cast<Wide<T>>(distribution(engine_)));
    return values;
  }

 private:
  std::mt19937_64 engine_;
};

/// Whether every element is within `tolerance` of the expected one. A NaN never is.
template <class A, class B, int Rank>
::testing::AssertionResult all_within(TensorView<A, Rank> actual, TensorView<B, Rank> expected,
                                      double tolerance) {
  if (actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << shape_text(actual.shape()) << " for " << shape_text(expected.shape());
  }
  const Tensor<double, Rank> a(actual);
  const Tensor<double, Rank> b(expected);
  for (Index i = 0; i < a.size(); ++i) {
    if (!(std::abs(a.data()[i] - b.data()[i]) <= tolerance)) {
      return ::testing::AssertionFailure()
             << "element " << i << " of " << shape_text(a.shape()) << " is " << a.data()[i] << ", expected "
             << b.data()[i] << " within " << tolerance;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace attend::testing
