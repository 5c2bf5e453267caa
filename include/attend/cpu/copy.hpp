#pragma once

#include <algorithm>

#include "attend/cpu/kernels/tile.hpp"
#include "attend/cpu/rows.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Copies a matrix with contiguous columns into one with contiguous rows, a square at a time.
template <class T>
void copy_transposed(TensorView<const T, 2> from, TensorView<T, 2> to) {
  using V = simd::Vec<Wide<T>>;
  constexpr Index side = std::same_as<T, Wide<T>> ? V::size : 16;
  const Index from_stride = from.stride(1);
  const Index to_stride = to.stride(0);
  for (Index row = 0; row < to.shape(0); row += side) {
    for (Index column = 0; column < to.shape(1); column += side) {
      const Index rows = std::min(side, to.shape(0) - row);
      const Index columns = std::min(side, to.shape(1) - column);
      const T* source = &from(row, column);
      T* target = &to(row, column);
      if constexpr (std::same_as<T, Wide<T>>) {
        if (rows == side && columns == side) {
          transpose_matrix<T>(
              side, side, [&](Index c, Index) { return V::load(source + c * from_stride); },
              [&](Index r, Index, V values) { values.store(target + r * to_stride); });
          continue;
        }
      }
      for (Index r = 0; r < rows; ++r) {
        for (Index c = 0; c < columns; ++c) target[r * to_stride + c] = source[c * from_stride + r];
      }
    }
  }
}

/// Copies, bit for bit and in parallel, between views of one shape that do not overlap.
template <class T, int Rank>
void copy(TensorView<const T, Rank> from, TensorView<T, Rank> to, Executor& executor) {
  if (to.size() == 0) return;
  const auto unit_axis = [](const auto& x) {
    for (int axis = Rank; axis-- > 0;) {
      if (x.stride(axis) == 1 && x.shape(axis) > 1) return axis;
    }
    return Rank - 1;
  };
  const int written = unit_axis(to);
  from = from.transpose(written, -1);
  to = to.transpose(written, -1);
  if constexpr (Rank > 1) {
    if (const int read = unit_axis(from); read < Rank - 1 && to.stride(-1) == 1) {
      from = from.transpose(read, -2);
      to = to.transpose(read, -2);
      constexpr Index band = 32;
      const Index bands = ceil_div(to.shape(-2), band);
      return parallel_ranges(executor, outer_size<2>(to) * bands, band * to.shape(-1),
                             [&](Index i, Index end) {
                               for (; i < end; ++i) {
                                 const Index first = i % bands * band;
                                 const Index count = std::min(band, to.shape(-2) - first);
                                 copy_transposed(inner_view<2>(from, i / bands).slice(0, first, count),
                                                 inner_view<2>(to, i / bands).slice(0, first, count));
                               }
                             });
    }
  }
  const auto copy_block = [](TensorView<T, 2> target, TensorView<const T, 2> source) {
    const auto [rows, width] = target.shape();
    if (source.contiguous() && target.contiguous()) {
      std::copy_n(source.data(), rows * width, target.data());
    } else if (source.stride(1) == 1 && target.stride(1) == 1) {
      for (Index r = 0; r < rows; ++r) std::copy_n(&source(r, 0), width, &target(r, 0));
    } else {
      for (Index r = 0; r < rows; ++r) {
        for (Index c = 0; c < width; ++c) target(r, c) = source(r, c);
      }
    }
  };
  for_each_block(executor, copy_block, to, from);
}

}  // namespace attend::inline ATTEND_ISA::cpu
