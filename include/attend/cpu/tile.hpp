// The one micro-kernel, under both the linear layers and attention.
#pragma once

#include <array>
#include <type_traits>

#include "attend/core/aligned_buffer.hpp"
#include "attend/simd/dot.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// The words that one step of the micro-kernel consumes. One Winograd pair and one plain product keep two
/// multiply pipes and two add pipes equally busy.
template <class Dot>
inline constexpr Index words_per_step = Dot::winograd ? 3 : 1;

/// Cache lines to ask for during each step, so that the next operand arrives while this one is in use.
struct Lookahead {
  const char* next = nullptr;
  Index lines = 0;
};

/// A block of sums that stays in registers.
template <class Dot, int Rows, int Vectors>
struct Tile {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;

  std::array<std::array<V, Vectors>, Rows> sums;

  /// Calls `f(sum, row, column)` on every vector of sums.
  template <class F>
  ATTEND_INLINE void each(const F& f) {
    ATTEND_UNROLL for (Index r = 0; r < Rows; ++r) {
      ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) f(sums[r][v], r, v * V::size);
    }
  }

  ATTEND_INLINE void clear() {
    each([](V& sum, Index, Index) { sum = V::zero(); });
  }

  /// sums[r][c] += a[r * a_row + w * a_word] * b[w * b_word + c], over `words` words w.
  template <class B>
  ATTEND_INLINE void accumulate(const Scalar* a, Index a_row, Index a_word, const B* b, Index b_word,
                                Index words, Lookahead ahead = {}) {
    constexpr Index step = words_per_step<Dot>;
    for (; words > 0; words -= step, a += step * a_word, b += step * b_word) {
      for (Index line = 0; line < ahead.lines; ++line, ahead.next += cache_line) simd::prefetch(ahead.next);
      if constexpr (Dot::winograd) {
        const auto b0 = load_row(b);
        const auto b1 = load_row(b + b_word);
        ATTEND_UNROLL for (Index r = 0; r < Rows; ++r) {
          const V a0 = V::of(a[r * a_row]);
          const V a1 = V::of(a[r * a_row + a_word]);
          ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) {
            sums[r][v] = Dot::accumulate(sums[r][v], Dot::add(a0, b1[v]), Dot::add(a1, b0[v]));
          }
        }
      }
      const auto last = load_row(b + (step - 1) * b_word);
      ATTEND_UNROLL for (Index r = 0; r < Rows; ++r) {
        const V factor = V::of(a[r * a_row + (step - 1) * a_word]);
        ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) sums[r][v] =
            Dot::accumulate(sums[r][v], factor, last[v]);
      }
    }
  }

 private:
  template <class B>
  ATTEND_INLINE static std::array<V, Vectors> load_row(const B* b) {
    std::array<V, Vectors> row;
    ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = V::load(b + v * V::size);
    return row;
  }
};

/// Calls `f` with `count`, which is from 1 to Most, as a compile-time constant.
template <int Most, class F>
ATTEND_INLINE void with_constant(Index count, const F& f) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, f);
  }
  f(std::integral_constant<int, Most>{});
}

/// Writes the transpose of a [rows, columns] matrix, whose sizes are rounded up to whole vectors.
/// `load(r, c)` gives the vector at row r from column c, and `store(c, r, vector)` takes the result's.
template <class T, class Load, class Store>
ATTEND_INLINE void transpose_matrix(Index rows, Index columns, const Load& load, const Store& store) {
  constexpr Index size = simd::Vec<T>::size;
  for (Index r = 0; r < rows; r += size) {
    for (Index c = 0; c < columns; c += size) {
      simd::Square<T> square;
      ATTEND_UNROLL for (Index i = 0; i < size; ++i) square[i] = load(r + i, c);
      simd::transpose<T>(square);
      ATTEND_UNROLL for (Index i = 0; i < size; ++i) store(c + i, r, square[i]);
    }
  }
}

/// A row stride of at least `size` elements: whole cache lines, and an odd number of them, so that the rows
/// of a tile fall into different cache sets.
template <class T>
constexpr Index padded_stride(Index size) {
  constexpr Index line = cache_line / Index{sizeof(T)};
  return (ceil_div(size, line) | 1) * line;
}

}  // namespace attend::inline ATTEND_ISA::cpu
