#pragma once

#include <algorithm>

#include "attend/cpu/dispatch.hpp"
#include "attend/cpu/rows.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Copies a matrix with contiguous columns into one with contiguous rows.
template <class T>
void copy_transposed(TensorView<const T, 2> from, TensorView<T, 2> to) {
  if constexpr (std::same_as<T, Wide<T>>) {
    row_kernels<T>().widen(to, from);
  } else {
    constexpr Index side = 16;
    const auto [rows, width] = to.shape();
    for (Index first = 0; first < width; first += side) {
      for (Index r = 0; r < rows; ++r) {
        for (Index c = first; c < std::min(first + side, width); ++c) to(r, c) = from(r, c);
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
