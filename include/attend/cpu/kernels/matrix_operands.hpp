// What the panel products of matrix instructions share: how they pack, and what becomes of their sums.
#pragma once

#include <algorithm>
#include <cstring>

#include "attend/cpu/kernels/vector_product.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// For an instruction that takes `Step` words of each of `Together` rows. Those lie side by side, with zeros
/// for rows that are missing. `Dot` rounds the values into words, in whole turns of `Turn`. A panel is
/// [words, Width].
template <class Dot, Index Width, Index Together, Index Step, Index Turn = Step>
class MatrixOperands {
  using V = simd::Vec<float>;

  struct Shaped : Dot {
    static constexpr int tile_vectors = Width / V::size;
    static constexpr int tile_steps = Turn;
  };
  using Plain = VectorProduct<Shaped>;
  static_assert(Plain::blocks.width == Width);

 public:
  using Scalar = float;
  static constexpr bool coarse = Plain::coarse;

  static Index words(Index inputs) { return Plain::words(inputs); }
  static Index stride(Index inputs) { return words(inputs); }

  template <class T>
  static void pack_rows(float* packed, RowTerms<float> terms, Rows<const T> x) {
    constexpr Index at_once = round_up(16, Together);
    const Index length = words(x.shape(1)), distance = Plain::stride(x.shape(1));
    Scratch<float> memory(at_once * distance);
    float* const plain = memory.data();
    for (Index first = 0; first < x.shape(0); first += at_once) {
      const Index count = std::min(at_once, x.shape(0) - first), padded = round_up(count, Together);
      Plain::pack_rows(plain, terms.from(first), x.slice(0, first, count));
      std::fill(plain + count * distance, plain + padded * distance, 0.0F);
      for (Index r = 0; r < padded; ++r) {
        float* const to = packed + (first + r - r % Together) * length + r % Together * Step;
        for (Index w = 0; w < length; w += Step)
          std::memcpy(to + w * Together, plain + r * distance + w, Step * sizeof(float));
      }
    }
  }

  static void pack_panel(float* panel, RowTerms<float> terms, Rows<const float> weights) {
    Plain::pack_panel(panel, terms, weights);
  }

 protected:
  /// Brings the sums [count, Width] to their end.
  static void finish(const TileEnd<float>& given, const float* sums, Index count) {
    const TileEnd<float> end = given;  // the stores cannot reach a copy, so it stays in registers
    for (Index r = 0; r < count; ++r) {
      ATTEND_UNROLL for (Index c = 0; c < Width; c += V::size) {
        V sum = V::load(sums + r * Width + c);
        if (end.bias) sum = biased<Dot>(sum, end, r, c);
        if (end.residual.data) sum = sum + V::load(end.residual[r] + c);
        sum.store(end.to[r] + c);
      }
    }
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
