#pragma once

#include "attend/cpu/table.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

template <class T>
void adamw(const AdamWPiece<T>& piece, const AdamWStep& step) {
  using V = simd::Vec<T>;
  const V clip = V::of(step.clip), decay = V::of(step.decay), rate = V::of(step.rate),
          epsilon = V::of(step.epsilon);
  const V beta1 = V::of(step.beta1), rest1 = V::of(step.rest1), beta2 = V::of(step.beta2),
          rest2 = V::of(step.rest2);
  // The moments of a row that is never used would otherwise decay into denormals, which are slow.
  const auto flushed = [tiny = V::of(1e-36F)](V x) { return if_less(abs(x), tiny, V::zero(), x); };
  const auto [value, gradient, mean, square, size] = piece;
  for (Index i = 0; i < size; i += V::size) {
    const Index left = size - i;
    const V given = V::load(gradient + i, left), old_mean = V::load(mean + i, left),
            old_square = V::load(square + i, left);
    // Memory bounds this loop. Most rows of an embedding table have no gradient, and many have never had one,
    // so zeros are not written over zeros.
    if (abs(given).sum() != 0) {
      V::zero().store(gradient + i, left);
    } else if ((abs(old_mean) + old_square).sum() == 0) {
      (V::load(value + i, left) * decay).store(value + i, left);
      continue;
    }
    const V g = given * clip;
    const V m = flushed(multiply_add(old_mean, beta1, g * rest1));
    const V v = flushed(multiply_add(old_square, beta2, g * g * rest2));
    multiply_add(V::load(value + i, left), decay, V::zero() - rate * m / (sqrt(v) + epsilon))
        .store(value + i, left);
    m.store(mean + i, left);
    v.store(square + i, left);
  }
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
