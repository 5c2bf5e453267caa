// Exponentials and activations. scripts/fit_polynomials.py gives the coefficients.
#pragma once

#include <cmath>
#include <numbers>

#include "attend/backend/epilogue.hpp"
#include "attend/simd/lanes.hpp"

namespace attend::inline ATTEND_ISA::simd {

/// The polynomial with these coefficients, lowest degree first.
template <class T, class... Higher>
ATTEND_INLINE Vec<T> polynomial([[maybe_unused]] Vec<T> x, T lowest, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return Vec<T>::of(lowest);
  } else {
    return multiply_add(polynomial(x, higher...), x, Vec<T>::of(lowest));
  }
}

/// e^x. Results below 1e-30 in float are exactly zero, so a masked score weighs nothing and no later product
/// is denormal. `Rough` allows a relative error of 1e-4, for results that are then rounded to bfloat16.
template <bool Rough = false, class T>
ATTEND_INLINE Vec<T> exp(Vec<T> x) {
  using V = Vec<T>;
  const V lowest = V::of(std::same_as<T, float> ? -69 : -600);
  if constexpr (std::same_as<T, float>) {
    const auto power = [](V f) __attribute__((always_inline)) {  // 2^f, for f from 0 to 1
      return Rough ? polynomial(f, 1.0F, 6.951168436e-01F, 2.276447373e-01F, 7.706727507e-02F)
                   : polynomial(f, 1.0F, 6.931513119e-01F, 2.401644492e-01F, 5.579991677e-02F,
                                9.017025191e-03F, 1.867132494e-03F);
    };
    const V t = x * V::of(std::numbers::log2e_v<float>);
#ifdef ATTEND_AVX512
    const V f = {_mm512_reduce_ps(t.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};  // t - floor(t)
    return {_mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x.raw, lowest.raw, _CMP_NLT_UQ), power(f).raw, t.raw)};
#elif defined(EIGEN_VECTORIZE_AVX2) || defined(__aarch64__)
    // Adding 2^23 leaves the exponent of 2^whole in the low bits. That of infinity is 128.
    const V bounded = min(t, V::of(128)), whole = floor(bounded);
    const V result = power(bounded - whole) * bits(lanes(whole + V::of(0x1p23F + 127)) << 23);
    return bits(lanes<std::int32_t>(result) & ~(lanes<float>(x) < lanes<float>(lowest)));
#endif
  }
  if constexpr (eigen::packet_traits<T>::HasExp) {
    return if_less(x, lowest, V::zero(), V{eigen::pexp(if_less(x, lowest, lowest, x).raw)});
  } else {
    return if_less(x, lowest, V::zero(), x.map([](T lane) { return std::exp(lane); }));
  }
}

template <class T>
ATTEND_INLINE Vec<T> tanh(Vec<T> x) {
  if constexpr (std::same_as<T, float> && eigen::packet_traits<T>::HasTanh) {
    return {eigen::ptanh(x.raw)};
  } else {
    return x.map([](T lane) { return std::tanh(lane); });
  }
}

template <class T>
ATTEND_INLINE Vec<T> relu(Vec<T> x) {
  return if_less(x, Vec<T>::zero(), Vec<T>::zero(), x);
}

/// erfc(t / sqrt 2) for t from 0 to 6, past which it is below 1e-8. Its eighth root is smooth enough for one
/// polynomial: no exp, division or table.
ATTEND_INLINE Vec<float> normal_tails(Vec<float> t) {
  Vec<float> root =
      polynomial(t, 1.0F, -9.973549229e-02F, -3.481594465e-02F, -7.361791375e-04F, 1.643834631e-03F,
                 3.557251937e-05F, -6.514320418e-05F, 8.063822101e-06F, -3.165226671e-07F);
  for (int i = 0; i < 3; ++i) root = root * root;
  return root;
}

/// x * Phi(x) = relu(x) - t/2 * erfc(t / sqrt 2) with t = |x|.
template <class T>
ATTEND_INLINE Vec<T> gelu(Vec<T> x) {
  using V = Vec<T>;
  if constexpr (std::same_as<T, float>) {
    const V t = min(abs(x), V::of(6));
    return multiply_add(t * V::of(-0.5F), normal_tails(t), relu(x));
  } else {
    return x.map([](T lane) { return lane / 2 * std::erfc(-lane / std::numbers::sqrt2); });
  }
}

/// The same to 2e-4, in two thirds of the instructions, for results that are then rounded to 8 bits.
ATTEND_INLINE Vec<float> rough_gelu(Vec<float> x) {
  using V = Vec<float>;
  const V minus_t = max(bits(lanes(x) | 0x80000000), V::of(-4.5F));
  V root = polynomial(minus_t, 9.170040432e-01F, 9.093402558e-02F, -3.394697899e-02F, -1.577443381e-03F,
                      7.002712794e-04F);
  for (int i = 0; i < 3; ++i) root = root * root;  // Phi(-t)
  return multiply_add(minus_t, root, max(x, V::zero()));
}

/// Phi(x)
template <class T>
ATTEND_INLINE Vec<T> normal_distribution(Vec<T> x) {
  using V = Vec<T>;
  if constexpr (std::same_as<T, float>) {
    const V tail = V::of(0.5F) * normal_tails(min(abs(x), V::of(6)));
    return if_less(x, V::zero(), tail, V::of(1) - tail);
  } else {
    return x.map([](T lane) { return std::erfc(-lane / std::numbers::sqrt2) / 2; });
  }
}

/// The tanh form of GELU is x * sigmoid(x * (linear + cubic * x^2)), since (1 + tanh u) / 2 is sigmoid(2u).
template <class T>
inline constexpr T gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
template <class T>
inline constexpr T gelu_cubic = gelu_linear<double> * 0.044715;

/// x * sigmoid(gate)
template <class T>
ATTEND_INLINE Vec<T> gated(Vec<T> x, Vec<T> gate) {
  return x / (Vec<T>::of(1) + exp(Vec<T>::zero() - gate));
}

template <class T>
ATTEND_INLINE Vec<T> activate(Activation activation, Vec<T> x) {
  switch (activation) {
    case Activation::none:
      break;
    case Activation::gelu:
      return gelu(x);
    case Activation::gelu_tanh:
      return gated(x, x * polynomial(x * x, gelu_linear<T>, gelu_cubic<T>));
    case Activation::relu:
      return relu(x);
    case Activation::silu:
      return gated(x, x);
    case Activation::tanh:
      return tanh(x);
  }
  return x;
}

/// The derivative of `activate`.
template <class T>
ATTEND_INLINE Vec<T> slope(Activation activation, Vec<T> x) {
  using V = Vec<T>;
  const V one = V::of(1);
  const auto gated_slope = [&](V gate, V gate_slope) {
    const V sigmoid = gated(one, gate);
    return sigmoid * multiply_add(x * gate_slope, one - sigmoid, one);
  };
  switch (activation) {
    case Activation::none:
      break;
    case Activation::gelu:
      return multiply_add(x * V::of(std::numbers::inv_sqrtpi / std::numbers::sqrt2), exp(x * x * V::of(-0.5)),
                          normal_distribution(x));
    case Activation::gelu_tanh:
      return gated_slope(x * polynomial(x * x, gelu_linear<T>, gelu_cubic<T>),
                         polynomial(x * x, gelu_linear<T>, 3 * gelu_cubic<T>));
    case Activation::relu:
      return if_less(V::zero(), x, one, V::zero());
    case Activation::silu:
      return gated_slope(x, one);
    case Activation::tanh:
      return one - tanh(x) * tanh(x);
  }
  return one;
}

/// In place, on a whole number of vectors.
template <class T>
[[gnu::noinline]] void activate(Activation activation, T* values, Index count) {
  if (activation == Activation::none) return;
  for (Index i = 0; i < count; i += Vec<T>::size)
    activate(activation, Vec<T>::load(values + i)).store(values + i);
}

}  // namespace attend::inline ATTEND_ISA::simd
