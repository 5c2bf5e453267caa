#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "attend/cpu/rows.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Writes gain * cos and gain * sin of `position * frequency` for each frequency. The product is rounded to
/// float, as it was when the models were trained. Eigen reduces large angles exactly.
template <class T>
void rope_angles(Index position, std::span<const float> frequencies, float gain, T* cos, T* sin) {
  using V = simd::Vec<float>;
  using Lanes = Eigen::Array<float, V::size, 1>;
  const Index pairs = std::ssize(frequencies);
  for (Index i = 0; i < pairs; i += V::size) {
    Lanes angles;
    (V::of(static_cast<float>(position)) * V::load(frequencies.data() + i, pairs - i)).store(angles.data());
    const Lanes cosines = gain * angles.cos();
    const Lanes sines = gain * angles.sin();
    V::load(cosines.data()).store(cos + i, pairs - i);
    V::load(sines.data()).store(sin + i, pairs - i);
  }
}

/// Which values of a head turn together.
struct RopePairs {
  Index count = 0;           ///< half the rotary size; values past the pairs are kept
  bool interleaved = false;  ///< pair i is the values (2i, 2i + 1), and otherwise (i, i + count)
};

/// Rotates each pair of x [batch, heads, length, size] into y, which may be x. `cos` and `sin` broadcast to
/// [batch, heads, length, pairs.count], so a table of [length, pairs.count] will do. A table that is twice as
/// wide has the factors for the second value of each pair in its second half. All rows are contiguous.
template <class T, class Table, int Rank, int TableRank>
void rope(TensorView<const T, Rank> x, TensorView<const Table, TableRank> cos,
          TensorView<const Table, TableRank> sin, RopePairs pairs, TensorView<T, Rank> y,
          Executor& executor) {
  using V = simd::Vec<Wide<T>>;
  const Index size = x.shape(-1);
  const Index second = cos.shape(-1) - pairs.count;
  const auto rotate_row = [=](T* to, const T* from, const Table* cosines, const Table* sines) {
    for (Index i = 0; i < pairs.count; i += V::size) {
      const Index count = std::min(V::size, pairs.count - i);
      const auto turn = [&](V a, V b) __attribute__((always_inline)) {
        return std::array{
            multiply_add(a, V::load(cosines + i, count), V::zero() - b * V::load(sines + i, count)),
            multiply_add(b, V::load(cosines + second + i, count), a * V::load(sines + second + i, count))};
      };
      if (!pairs.interleaved) {
        const auto [a, b] = turn(V::load(from + i, count), V::load(from + pairs.count + i, count));
        a.store(to + i, count);
        b.store(to + pairs.count + i, count);
        continue;
      }
      std::array<Wide<T>, 2 * V::size> mixed{};
      std::array<Wide<T>, 2 * V::size> split;
      for (Index j = 0; j < 2 * count; j += V::size)
        V::load(from + 2 * i + j, 2 * count - j).store(&mixed[j]);
      for (Index j = 0; j < V::size; ++j) split[j] = mixed[2 * j], split[V::size + j] = mixed[2 * j + 1];
      const auto [a, b] = turn(V::load(&split[0]), V::load(&split[V::size]));
      a.store(&split[0]);
      b.store(&split[V::size]);
      for (Index j = 0; j < V::size; ++j) mixed[2 * j] = split[j], mixed[2 * j + 1] = split[V::size + j];
      for (Index j = 0; j < 2 * count; j += V::size) V::load(&mixed[j]).store(to + 2 * i + j, 2 * count - j);
    }
    if (to != from) std::copy(from + 2 * pairs.count, from + size, to + 2 * pairs.count);
  };
  Shape<Rank> shape = x.shape();
  shape.back() = cos.shape(-1);
  for_each_row(executor, rotate_row, y, x, cos.broadcast(shape, "rope"), sin.broadcast(shape, "rope"));
}

}  // namespace attend::inline ATTEND_ISA::cpu
