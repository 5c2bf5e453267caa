// What operations take as a tensor, and how each kind becomes a view.
#pragma once

#include <type_traits>
#include <utility>

#include "attend/core/view.hpp"

namespace attend::inline ATTEND_ISA {

/// A view, without a copy, of a Tensor, a TensorView, an Eigen matrix, array, block or map (a vector has
/// rank 1), an `Eigen::Tensor` or an `Eigen::TensorMap`.
template <class T, int Rank>
TensorView<T, Rank> view(TensorView<T, Rank> x) {
  return x;
}

template <class X>
  requires requires(X& x) { attend::view(x.view()); }
auto view(X&& x) {
  return x.view();
}

template <class X>
  requires requires(X& x) { x.data() + x.rowStride() + x.colStride(); }
auto view(X&& x) {
  using T = std::remove_pointer_t<decltype(x.data())>;
  if constexpr (std::remove_cvref_t<X>::IsVectorAtCompileTime) {
    return TensorView<T, 1>(x.data(), {x.size()}, {x.innerStride()});
  } else {
    return TensorView<T, 2>(x.data(), {x.rows(), x.cols()}, {x.rowStride(), x.colStride()});
  }
}

template <class X>
  requires requires(X& x) { x.data() + x.dimension(0); }
auto view(X&& x) {
  using Source = std::remove_cvref_t<X>;
  constexpr int rank = static_cast<int>(Source::NumIndices);
  constexpr bool row_major = static_cast<int>(Source::Layout) == Eigen::RowMajor;
  Shape<rank> shape;
  Shape<rank> strides;
  Index stride = 1;
  for (int i = 0; i < rank; ++i) {
    const int axis = row_major ? rank - 1 - i : i;
    shape[axis] = x.dimension(axis);
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return TensorView<std::remove_pointer_t<decltype(x.data())>, rank>(x.data(), shape, strides);
}

/// Anything that `view` accepts. Operations take their arguments as these.
template <class X>
concept TensorLike = requires(X& x) { attend::view(x); };

template <TensorLike X>
using ScalarOf = typename decltype(attend::view(std::declval<X&>()))::Scalar;

template <TensorLike X>
inline constexpr int rank_of = decltype(attend::view(std::declval<X&>()))::rank;

template <TensorLike X>
TensorView<const ScalarOf<X>, rank_of<X>> const_view(const X& x) {
  return attend::view(x);
}

}  // namespace attend::inline ATTEND_ISA
