#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "attend/cpu/rows.hpp"
#include "attend/cpu/table.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Writes gain * cos and gain * sin of `position * frequency` for each frequency. The product is rounded to
/// float, as it was when the models were trained. Eigen reduces large angles exactly.
template <class T>
void rope_angles(T* cos, T* sin, Index position, std::span<const float> frequencies, float gain) {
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

template <class T>
void rotate_half(Rows<T> y, Rows<const T> x) {
  using V = simd::Vec<Wide<T>>;
  const Index size = x.shape(1);
  const auto rotate_row = [first = size / 2, second = size - size / 2](T* to, const T* from) {
    for (Index i = 0; i < second; i += V::size)
      (V::load(from + first + i, second - i) * V::of(-1)).store(to + i, second - i);
    for (Index i = 0; i < first; i += V::size) V::load(from + i, first - i).store(to + second + i, first - i);
  };
  walk_rows(rotate_row, y, x);
}

/// Rotates each row of x by the same row of the tables, as `cpu::rope` describes them.
template <class T, class Angle>
void rope(Rows<T> y, Rows<const T> x, Rows<const Angle> cos, Rows<const Angle> sin, RopePairs pairs) {
  using V = simd::Vec<Wide<T>>;
  const Index size = x.shape(-1);
  const Index second = cos.shape(-1) - pairs.count;
  const auto rotate_row = [=](T* to, const T* from, const Angle* cosines, const Angle* sines) {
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
  walk_rows(rotate_row, y, x, cos, sin);
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
