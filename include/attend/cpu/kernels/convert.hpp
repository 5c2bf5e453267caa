#pragma once

#include <algorithm>

#include "attend/cpu/kernels/tile.hpp"
#include "attend/cpu/table.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Copies a matrix whose rows or columns are contiguous into one with contiguous rows, and converts it.
template <class To, class From>
void convert(Rows<To> to, Rows<const From> from) {
  using V = simd::Vec<Wide<From>>;
  const Index rows = to.shape(0), width = to.shape(1);
  if (from.stride(1) == 1 || width == 1) {
    const auto convert_row = [width](To* y, const From* x) {
      for (Index i = 0; i < width; i += V::size) V::load(x + i, width - i).store(y + i, width - i);
    };
    return walk_rows(convert_row, to, from);
  }
  // The columns lie far apart, where the hardware does not look ahead. So a few are taken whole, while the
  // next few are asked for.
  constexpr Index few = 64;
  const Index from_stride = from.stride(1), to_stride = to.stride(0);
  for (Index first = 0; first < width; first += few) {
    for (Index row = 0; row < rows; row += V::size) {
      for (Index column = first; column < std::min(first + few, width); column += V::size) {
        const Index height = std::min(V::size, rows - row), count = std::min(V::size, width - column);
        const From* source = &from(row, column);
        To* target = &to(row, column);
        if (height == V::size && count == V::size) {
          const auto load = [&](Index c, Index) {
            simd::prefetch(source + (c + few) * from_stride);
            return V::load(source + c * from_stride);
          };
          transpose_matrix<Wide<From>>(V::size, V::size, load, [&](Index r, Index, V values) {
            values.store(target + r * to_stride);
          });
          continue;
        }
        for (Index r = 0; r < height; ++r) {
          for (Index c = 0; c < count; ++c)
            target[r * to_stride + c] = static_cast<To>(source[c * from_stride + r]);
        }
      }
    }
  }
}

/// The columns of a matrix as the rows of a parameter. The matrix must outlive the result.
template <class T>
Parameter<Wide<T>> columns_of(Rows<const T> x) {
  return {x.shape(1), x.shape(0), [x](Index first, Index count, Wide<T>* out) {
            convert(Rows<Wide<T>>(out, {count, x.shape(0)}), x.transpose().slice(0, first, count));
          }};
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
