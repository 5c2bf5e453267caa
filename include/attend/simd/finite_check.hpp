#pragma once

#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::simd {

/// Finds a NaN or an infinity among many vectors, at one instruction each: times zero, only those are not
/// zero.
template <class T>
class FiniteCheck {
 public:
  ATTEND_INLINE void add(Vec<T> values) { sum_ = multiply_add(values, zero_, sum_); }
  ATTEND_INLINE bool all_finite() const { return sum_.sum() == 0; }

 private:
  /// Under -fno-signed-zeros, g++ drops a product with a zero that it can see.
  ATTEND_INLINE static Vec<T> unseen_zero() {
    const volatile T zero = 0;
    return Vec<T>::of(zero);
  }

  Vec<T> zero_ = unseen_zero(), sum_ = Vec<T>::zero();
};

}  // namespace attend::inline ATTEND_ISA::simd
