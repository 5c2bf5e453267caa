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
    if constexpr (rotates) {
      rotated_ = Scratch<float>(length_ * Dot::depth);
      std::fill(rotated_.data() + size, rotated_.data() + length_ * Dot::depth, 0);
    }
  }

  /// Writes a row's words and returns its scale, which is not finite if one of the values is not.
  template <class T>
  float operator()(const T* values, float* words, float& offset) {
    if constexpr (rotates) {
      const float largest = simd::largest_magnitude(Hadamard::rotate(values, size_, rotated_.data()));
      float step = step_for(largest, largest * root_of_size());
      if constexpr (Dot::narrow_steps > 0) {
        step = std::max(step, step_for_narrow_sums(largest));
        write_turns(step, words);
        offset = 0;
      } else {
        offset = write(rotated_.data(), round_up(size_, V::size), step, words);
      }
      return step / std::sqrt(float{Hadamard::block});
    } else {
      V magnitudes = V::zero();
      const float squares = sum_lanes(values, size_, [&](V value, V sum) {
                              magnitudes = simd::larger_magnitude(magnitudes, value);
                              return multiply_add(value, value, sum);
                            }).sum();
      const float largest = simd::largest_magnitude(magnitudes);
      const float step =
          step_for(largest, squares_fit(largest) ? std::sqrt(squares) : largest * root_of_size());
      offset = write(values, size_, step, words);
      return step;
    }
  }

 private:
  /// Winograd's step adds a value of each operand, so they share one's range.
  static constexpr int limit = Dot::winograd ? Dot::limit / 2 + (is_row ? 0 : 1) : Dot::limit;

  float root_of_size() const { return std::sqrt(static_cast<float>(size_ + V::size)); }

  static bool squares_fit(float largest) { return largest > 0x1p-50F && largest < 0x1p50F; }

  /// Rounding adds at most half the root of its size to a row's norm.
  float step_for(float largest, float norm) const {
    return std::max(largest * (1.0F / limit), norm / (largest_norm - root_of_size() / 2));
  }

  /// A 16-bit lane sums the products of 32 values in a turn. They are half of the turn's: a word's low half
  /// is from the first two of four vectors, and its high half from the others. If each operand's 32 have a
  /// root mean square under 32, their dot product fits. Rounding adds at most 1/2 to that. The limit is a
  /// whole number, since the rotation turns one outlier into values of one size, which would all round the
  /// same way.
  float step_for_narrow_sums(float largest) const {
    static_assert(Dot::narrow_steps == 16);
    constexpr float typical_limit = 31;
    if (!squares_fit(largest)) return largest / typical_limit;
    constexpr Index turn = Dot::narrow_steps * Dot::depth;
    V most = V::zero();
    for (const float *x = rotated_.data(), *end = x + size_; x < end; x += turn) {
      std::array squares{V::zero(), V::zero()};
      ATTEND_UNROLL for (Index i = 0; i < turn / V::size; ++i) {
        const V value = V::load(x + i * V::size);
        squares[i / 2 % 2] = multiply_add(value, value, squares[i / 2 % 2]);
      }
      most = max(most, simd::sums_of_two(squares[0], squares[1]));
    }
    return std::sqrt(most.largest() / 32) / typical_limit;
  }

  /// A turn's first word is where its narrow sums start: minus what a row of zeros gives with these weights.
  void write_turns(float step, float* words) const {
    const auto add_halves = [](V a, V b) { return simd::IntegerDot<std::int16_t>::add(a, b); };
    const V zero = simd::bits(simd::lanes(V::zero()) + Dot::row_zero);
    const float factor = FixedPoint::with_step(step).factor;
    const float* values = rotated_.data();
    for (const float* end = words + length_; words < end; words += words_per_turn<Dot>) {
      V of_zeros = V::zero();
      ATTEND_UNROLL for (Index w = 0; w < Dot::narrow_steps; w += V::size, values += Dot::depth * V::size) {
        const V word = simd::load_words<Dot>(values, Dot::depth * V::size, factor);
        (is_row ? Dot::add(word, zero) : word).store(words + 1 + w);
        if constexpr (!is_row) of_zeros = Dot::accumulate(of_zeros, zero, word);
      }
      words[0] = is_row ? 0 : simd::fold_lanes(simd::bits(-simd::lanes<std::uint16_t>(of_zeros)), add_halves);
    }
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
    const V factor = V::of(FixedPoint::with_step(step).factor);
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
