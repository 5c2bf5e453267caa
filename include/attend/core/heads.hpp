#pragma once

#include "attend/core/view.hpp"

namespace attend::inline ATTEND_ISA {

/// Gives a back end's matrix of [tokens, width] its heads. The matrix has `rows()`, `columns()`, the
/// `stride()` between rows, and `part(offset, shape, strides)`, a view of its elements.
template <class Matrix>
class HeadsOfRows {
 public:
  /// `count` heads of `size` columns, from head `first`, as [batch, heads, length, size].
  auto heads(Index first, Index count, Index size, Index batch, Index length) const {
    const Index stride = self().stride();
    return self().part(first * size, {batch, count, length, size}, {length * stride, size, stride, 1});
  }
  auto heads(Index first, Index count, Index size) const {
    return heads(first, count, size, 1, self().rows());
  }

 private:
  const Matrix& self() const { return static_cast<const Matrix&>(*this); }
};

}  // namespace attend::inline ATTEND_ISA
