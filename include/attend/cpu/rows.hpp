// Walks the rows of views of any rank. A row is the last axis.
#pragma once

#include <algorithm>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/target.hpp"
#include "attend/core/view.hpp"
#include "attend/runtime/executor.hpp"

namespace attend::inline ATTEND_ISA::cpu {

struct Range {
  Index begin = 0, end = 0;

  Index size() const { return end - begin; }
};

/// A row stride of at least `size` elements: whole cache lines, and an odd number of them, so that the rows
/// of a tile fall into different cache sets.
template <class T>
constexpr Index padded_stride(Index size) {
  constexpr Index line = cache_line / Index{sizeof(T)};
  return (ceil_div(size, line) | 1) * line;
}

/// The product of the sizes of all axes but the last `Inner`.
template <int Inner, class T, int Rank>
Index outer_size(const TensorView<T, Rank>& x) {
  Index count = 1;
  for (int axis = 0; axis < Rank - Inner; ++axis) count *= x.shape()[axis];
  return count;
}

/// The view of the last `Inner` axes at one row-major index of all the others.
template <int Inner, class T, int Rank>
TensorView<T, Inner> inner_view(const TensorView<T, Rank>& x, Index index) {
  T* data = x.data();
  for (int axis = Rank - Inner; axis-- > 0 && index > 0; index /= x.shape()[axis]) {
    data += index % x.shape()[axis] * x.strides()[axis];
  }
  Shape<Inner> shape;
  Shape<Inner> strides;
  std::copy_n(x.shape().end() - Inner, Inner, shape.begin());
  std::copy_n(x.strides().end() - Inner, Inner, strides.begin());
  return {data, shape, strides};
}

/// The axis along which a run of rows advances: the last one before the row's that has several indices.
template <class T, int Rank>
int run_axis(const TensorView<T, Rank>& x) {
  int axis = std::max(Rank - 2, 0);
  while (axis > 0 && x.shape()[axis] == 1) --axis;
  return axis;
}

/// How many consecutive rows are evenly spaced, which is all of them in a contiguous view.
template <class T, int Rank>
Index run_length(const TensorView<T, Rank>& x) {
  const Index stride = x.strides()[run_axis(x)];
  Index rows = 1;
  for (int axis = Rank - 2; axis >= 0 && (x.shape()[axis] == 1 || x.strides()[axis] == rows * stride);
       --axis) {
    rows *= x.shape()[axis];
  }
  return rows;
}

/// Calls `body` in parallel with one [rows, width] block of each view, until all rows are covered. The views
/// differ at most in their widths.
template <class Body, class T, class... Ts, int Rank>
void for_each_block(Executor& executor, const Body& body, TensorView<T, Rank> first,
                    TensorView<Ts, Rank>... rest) {
  if (first.size() == 0) return;
  const Index run = std::min({run_length(first), run_length(rest)...});
  const int axis = run_axis(first);
  parallel_ranges(executor, outer_size<1>(first), first.shape().back(), [&](Index row, Index end) {
    for (Index count = 0; row < end; row += count) {
      count = std::min(end - row, run - row % run);
      const auto block = [&]<class U>(const TensorView<U, Rank>& x) {
        return TensorView<U, 2>(inner_view<1>(x, row).data(), {count, x.shape().back()},
                                {x.strides()[axis], x.strides().back()});
      };
      body(block(first), block(rest)...);
    }
  });
}

/// Calls `body` with a pointer to one row of each matrix, for each row. It is taken by value: vector stores
/// may alias anything, but cannot reach a local's captures.
template <class Body, class T, class... Ts>
ATTEND_INLINE void walk_rows(Body body, TensorView<T, 2> first, TensorView<Ts, 2>... rest) {
  for (Index r = 0; r < first.shape(0); ++r)
    body(first.data() + r * first.stride(0), (rest.data() + r * rest.stride(0))...);
}

/// The same in parallel, for views of any rank.
template <class Body, class... Ts, int Rank>
void for_each_row(Executor& executor, const Body& body, TensorView<Ts, Rank>... views) {
  for_each_block(executor, [&](auto... blocks) { walk_rows(body, blocks...); }, views...);
}

}  // namespace attend::inline ATTEND_ISA::cpu
