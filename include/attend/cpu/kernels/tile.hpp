// The one micro-kernel, under both the linear layers and attention.
#pragma once

#include <array>
#include <type_traits>

#include "attend/cpu/rows.hpp"
#include "attend/simd/dot.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// The words that one step of the micro-kernel consumes. One Winograd pair and one plain product keep two
/// multiply pipes and two add pipes equally busy.
template <class Dot>
inline constexpr Index words_per_step = Dot::winograd ? 3 : 1;

/// The words of one turn of a linear layer's loop. Narrow sums take a word to start from.
template <class Dot>
inline constexpr Index words_per_turn =
    Dot::narrow_steps > 0 ? 1 + Dot::narrow_steps : Dot::tile_steps* words_per_step<Dot>;

struct Nothing {
  void operator()() const {}
};

/// A block of sums that stays in registers.
template <class Dot, int Height, int Vectors>
struct Tile {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;

  std::array<std::array<V, Vectors>, Height> sums;

  /// Calls `f(sum, row, column)` on every vector of sums.
  template <class F>
  ATTEND_INLINE void each(const F& f) {
    ATTEND_UNROLL for (Index r = 0; r < Height; ++r) {
      ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) f(sums[r][v], r, v * V::size);
    }
  }

  ATTEND_INLINE void clear() {
    each([](V& sum, Index, Index) { sum = V::zero(); });
  }

  /// sums[r][c] += a[r * a_row + w * a_word] * b[w * b_word + c], over `words` words w. They are a whole
  /// number of turns of the loop, which has `Steps` steps in each and calls `each_turn` before every one.
  template <int Steps = 1, class B, class EachTurn = Nothing>
  ATTEND_INLINE void accumulate(const Scalar* a, Index a_row, Index a_word, const B* b, Index b_word,
                                Index words, const EachTurn& each_turn = {}) {
    if constexpr (Dot::winograd) {
      static_assert(Steps == 1);
      accumulate_in_pairs(a, a_row, a_word, b, b_word, words, each_turn);
    } else {
      std::array<const Scalar*, Height> rows;
      ATTEND_UNROLL for (Index r = 0; r < Height; ++r) rows[r] = a + r * a_row;
      for (Index at = 0; words > 0; words -= Steps, at += Steps * a_word, b += Steps * b_word) {
        simd::opaque(at);  // or g++ keeps an address for each word of each row, and spills them
        each_turn();
        ATTEND_UNROLL for (Index w = 0; w < Steps; ++w) {
          const Words right = load_row(b + w * b_word);
          ATTEND_UNROLL for (Index r = 0; r < Height; ++r)
              add_row(sums[r], V::of((rows[r] + at)[w * a_word]), right);
        }
      }
    }
  }

  /// The same for a Dot with narrow sums, in turns of `words_per_turn`. They wrap around, and start from the
  /// first word of `b`, which cancels what the zeros of `a` add. So only their true value has to be in range.
  template <class EachTurn>
  ATTEND_INLINE void accumulate_narrow(const Scalar* a, Index a_row, const Scalar* b, Index b_word,
                                       Index words, const EachTurn& each_turn) {
    constexpr Index turn = words_per_turn<Dot>;
    auto wide = sums;
    for (; words > 0; words -= turn, a += turn, b += turn * b_word) {
      each_turn();
      simd::in_memory(wide);
      each([&](V& sum, Index, Index c) { sum = V::load(b + c); });
      accumulate<Dot::narrow_steps>(a + 1, a_row, 1, b + b_word, b_word, Dot::narrow_steps);
      each([&](V sum, Index r, Index c) { wide[r][c / V::size] = Dot::widen(wide[r][c / V::size], sum); });
    }
    sums = wide;
  }

  /// The other way round, for operands that are not packed: the lanes of sums[r][c] together gain the dot
  /// product of the `size` values at a[r] and at b[c].
  template <class A, class B, class EachTurn = Nothing>
  ATTEND_INLINE void accumulate_along(const std::array<const A*, Height>& a,
                                      const std::array<const B*, Vectors>& b, Index size,
                                      const EachTurn& each_turn = {}) {
    constexpr Index step = Dot::depth * V::size;
    const auto multiply = [&](Index first, Index count) __attribute__((always_inline)) {
      each_turn();
      std::array<V, Vectors> right;
      ATTEND_UNROLL for (Index c = 0; c < Vectors; ++c) right[c] =
          simd::in_register(simd::load_words<Dot>(b[c] + first, count));
      ATTEND_UNROLL for (Index r = 0; r < Height; ++r) {
        const V left = simd::in_register(simd::load_words<Dot>(a[r] + first, count));
        ATTEND_UNROLL for (Index c = 0; c < Vectors; ++c) sums[r][c] =
            Dot::accumulate(sums[r][c], left, right[c]);
      }
    };
    const Index whole = size / step * step;
    if (whole < size) multiply(whole, size - whole);  // first, since it may be a call that spills the sums
    for (Index first = 0; first < whole; first += step) multiply(first, step);
  }

 private:
  using Words = std::array<V, Vectors>;

  ATTEND_INLINE static void add_row(Words& row, V left, Words right) {
    if constexpr (requires { Dot::multiply(left, left); }) {  // Zen 3 is faster with the multiplies together
      ATTEND_UNROLL for (V& word : right) word = Dot::multiply(left, word);
      ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = Dot::gather(row[v], right[v]);
    } else {
      ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = Dot::accumulate(row[v], left, right[v]);
    }
  }

  /// Half the rows take their Winograd pair while the others take their plain product, so that adds and
  /// multiplies come in an even stream. Each row still takes its words in order.
  template <class B, class EachTurn>
  ATTEND_INLINE void accumulate_in_pairs(const Scalar* a, Index a_row, Index a_word, const B* b, Index b_word,
                                         Index words, const EachTurn& each_turn) {
    constexpr Index half = Height / 2;
    constexpr Range early{0, half}, late{half, Height};
    // Two addresses and a few distances fit in the registers. One address for each row or word does not.
    const Scalar* later = a + half * a_row;
    std::array<Index, Height - half> distances;
    ATTEND_UNROLL for (Index i = 0; i < Height - half; ++i) distances[i] = i * a_row;
    const auto left = [&](Index r, Index w) __attribute__((always_inline)) {
      Index& distance = distances[r < half ? r : r - half];
      simd::opaque(distance);
      return simd::in_order(V::of(((r < half ? a : later) + distance)[w * a_word]));
    };
    Words first = load_row(b), second = load_row(b + b_word), plain{};
    const auto step = [&](Range pairs, Index pair_word, Range plains) __attribute__((always_inline)) {
      ATTEND_UNROLL for (Index i = 0; i < Height - half; ++i) {
        const Index p = pairs.begin + i, q = plains.begin + i;
        V a0{}, a1{}, a2{};
        if (p < pairs.end) a0 = left(p, pair_word), a1 = left(p, pair_word + 1);
        if (q < plains.end) a2 = left(q, 2);
        ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) {
          if (p < pairs.end)
            sums[p][v] = Dot::accumulate(sums[p][v], Dot::add(a0, second[v]), Dot::add(a1, first[v]));
          if (q < plains.end) sums[q][v] = Dot::accumulate(sums[q][v], a2, plain[v]);
        }
      }
    };
    each_turn();
    step(early, 0, {});
    for (; words > 3; words -= 3, a += 3 * a_word, later += 3 * a_word, b += 3 * b_word) {
      each_turn();
      plain = load_row(b + 2 * b_word);
      step(late, 0, early);
      first = load_row(b + 3 * b_word), second = load_row(b + 4 * b_word);
      step(early, 3, late);
    }
    plain = load_row(b + 2 * b_word);
    step(late, 0, early);
    step({}, 0, late);
  }

  template <class B>
  ATTEND_INLINE static Words load_row(const B* b) {
    Words row;
    ATTEND_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = simd::in_register(V::load(b + v * V::size));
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

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
