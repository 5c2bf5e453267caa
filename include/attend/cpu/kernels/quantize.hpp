// Rounds rows to integers, each with a scale of its own, so that no row depends on another.
// docs/precisions.md gives the reasons for the recipe.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "attend/cpu/kernels/hadamard.hpp"
#include "attend/cpu/kernels/packing.hpp"
#include "attend/cpu/kernels/sum.hpp"
#include "attend/runtime/scratch.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

enum class Operand : std::uint8_t { rows, weights };

/// 8 bits are too few for a row with outliers, so it is rotated first. 16 bits take it as it is.
template <class Dot, Operand Side>
class Quantizer {
  using V = simd::Vec<float>;
  static constexpr bool is_row = Side == Operand::rows;
  static constexpr bool rotates = Dot::depth > 2;

 public:
  explicit Quantizer(Index size) : size_(size), length_(packed_words<Dot>(size)) {
    if constexpr (rotates) rotated_ = Scratch<float>(length_ * Dot::depth);
  }

  /// Writes a row's words and returns its scale, which is not finite if one of the values is not.
  template <class T>
  float operator()(const T* values, float* words, float& offset) {
    if constexpr (rotates) {
      const float largest = largest_lane(Hadamard::rotate(values, size_, rotated_.data()));
      const float step = step_for(largest, largest * root_of_size());
      offset = write(rotated_.data(), round_up(size_, V::size), step, words);
      return step / std::sqrt(float{Hadamard::block});
    } else {
      V magnitudes = V::zero();
      const float squares = sum_lanes(values, size_, [&](V value, V sum) {
                              magnitudes = simd::larger_magnitude(magnitudes, value);
                              return multiply_add(value, value, sum);
                            }).sum();
      const float largest = largest_lane(magnitudes);
      const bool squares_fit = largest > 0x1p-50F && largest < 0x1p50F;
      const float step = step_for(largest, squares_fit ? std::sqrt(squares) : largest * root_of_size());
      offset = write(values, size_, step, words);
      return step;
    }
  }

 private:
  /// Winograd's step adds a value of each operand, so they share one's range.
  static constexpr int limit =
      !Dot::winograd ? (is_row ? Dot::row_limit : Dot::weight_limit) : Dot::row_limit / 2 + (is_row ? 0 : 1);

  float root_of_size() const { return std::sqrt(static_cast<float>(size_ + V::size)); }

  static float largest_lane(V magnitudes) {
    return simd::fold_lanes(magnitudes, [](V a, V b) { return simd::larger_magnitude(a, b); });
  }

  /// Two rows whose norms stay under sqrt(2^31) after rounding have a dot product that fits in 32 bits.
  float step_for(float largest, float norm) const {
    return std::max(largest * (1.0F / limit), norm / (46300 - root_of_size() / 2));
  }

  /// Words w to w + 2 are one Winograd step: a pair, and a plain product. Of a row's pair, the second word
  /// goes into the instruction's second factor.
  alignas(cache_line) static constexpr auto ends_pair = [] {
    std::array<std::uint32_t, 3 * V::size> lanes{};
    for (Index i = 1; Dot::winograd && i < 3 * V::size; i += 3) lanes[i] = UINT32_MAX;
    return std::bit_cast<std::array<float, 3 * V::size>>(lanes);
  }();

  /// Returns the offset, which is what the micro-kernel would sum for these words against a row of zeros.
  template <class T>
  float write(const T* values, Index size, float step, float* words) const {
    using simd::bits;
    const V factor = V::of(step > 0x1p-126F ? 1 / step : 0);
    const auto zero = simd::lanes(V::zero()) ^ Dot::row_zero;
    V added = V::zero(), taken = V::zero(), previous = V::zero();
    Index w = 0, phase = 0;
    const auto put = [&](const auto& load) __attribute__((always_inline)) {
      std::array<V, Dot::depth> loaded;
      ATTEND_UNROLL for (Index i = 0; i < Dot::depth; ++i) loaded[i] = load(w * Dot::depth + i * V::size);
      const V word = Dot::quantize(loaded, factor);
      const auto is_second = simd::lanes(V::load(&ends_pair[phase]));
      const V second = bits(simd::lanes(word) & is_second);
      (is_row ? bits(simd::lanes(word) ^ (zero & ~is_second)) : word).store(words + w);
      if constexpr (Dot::winograd)
        added = Dot::accumulate(added, bits(simd::lanes(word.shifted_up(previous)) ^ zero), second);
      if constexpr (!is_row && Dot::row_zero != 0) {  // the row's zeros meet every weight but the second
        added = Dot::accumulate(added, bits(zero), bits(simd::lanes(word) & ~is_second));
        taken = Dot::accumulate(taken, bits(zero), second);
      }
      previous = word;
      phase = phase == 2 * V::size ? 0 : phase + V::size;
    };
    for (; (w + V::size) * Dot::depth <= size; w += V::size)
      put([&](Index i) { return V::load(values + i); });
    for (; w < length_; w += V::size)
      put([&](Index i) { return i < size ? V::load(values + i, size - i) : V::zero(); });
    return simd::fold_lanes(bits(simd::lanes(added) - simd::lanes(taken)),
                            [](V a, V b) { return bits(simd::lanes(a) + simd::lanes(b)); });
  }

  Index size_, length_;
  Scratch<float> rotated_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
