#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/core/index.hpp"
#include "attend/core/target.hpp"

namespace attend {

template <int Rank>
using Shape = std::array<Index, static_cast<std::size_t>(Rank)>;

template <std::size_t Rank>
constexpr std::array<Index, Rank> row_major_strides(const std::array<Index, Rank>& shape) {
  std::array<Index, Rank> strides{};
  Index stride = 1;
  for (std::size_t axis = Rank; axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

// Out of line, so that a check adds little to the code that it is inlined into.
namespace view_error {

[[noreturn, gnu::noinline]] inline void negative_size(std::span<const Index> shape) {
  throw ArgumentError("TensorView: the shape ", shape_text(shape), " has a negative size");
}
[[noreturn, gnu::noinline]] inline void axis(int rank, int axis) {
  throw ArgumentError("a tensor of rank ", rank, " has no axis ", axis);
}
[[noreturn, gnu::noinline]] inline void slice(std::span<const Index> shape, int axis, Index first,
                                              Index count) {
  throw ArgumentError("slice: ", count, " from index ", first, " do not fit axis ", axis, " of ",
                      shape_text(shape));
}
[[noreturn, gnu::noinline]] inline void broadcast(const char* what, std::span<const Index> from,
                                                  std::span<const Index> to) {
  throw ArgumentError(what, ": ", shape_text(from), " does not broadcast to ", shape_text(to));
}

}  // namespace view_error

/// A pointer with a shape and strides, counted in elements. It owns nothing, and is as cheap to copy as a
/// span. `T` is const for a read-only view. An axis may be negative, to count from the last.
template <class T, int Rank>
class TensorView {
  static_assert(Rank >= 1);

 public:
  using Scalar = std::remove_const_t<T>;
  static constexpr int rank = Rank;

  TensorView() = default;
  ATTEND_PER_ISA TensorView(T* data, const Shape<Rank>& shape)
      : TensorView(data, shape, row_major_strides(shape)) {}
  ATTEND_PER_ISA TensorView(T* data, const Shape<Rank>& shape, const Shape<Rank>& strides)
      : data_(data), shape_(shape), strides_(strides) {
    for (const Index size : shape) {
      if (size < 0) view_error::negative_size(shape);
    }
  }
  ATTEND_PER_ISA operator TensorView<const T, Rank>() const { return {data_, shape_, strides_}; }

  T* data() const { return data_; }
  const Shape<Rank>& shape() const { return shape_; }
  const Shape<Rank>& strides() const { return strides_; }
  Index shape(int axis) const { return shape_[checked_axis(axis)]; }
  Index stride(int axis) const { return strides_[checked_axis(axis)]; }
  Index size() const {
    Index count = 1;
    for (const Index size : shape_) count *= size;
    return count;
  }

  /// Whether the elements lie in row-major order with no gaps.
  ATTEND_PER_ISA bool contiguous() const {
    const Shape<Rank> dense = row_major_strides(shape_);
    for (int axis = 0; axis < Rank; ++axis) {
      if (shape_[axis] > 1 && strides_[axis] != dense[axis]) return size() == 0;
    }
    return true;
  }

  /// One element. Like a span's, the indices are not checked.
  template <std::integral... Indices>
  T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == Rank, "give one index for each axis");
    Index offset = 0;
    int axis = 0;
    ((offset += static_cast<Index>(indices) * strides_[axis++]), ...);
    return data_[offset];
  }

  /// The view at one index of the first axis.
  ATTEND_PER_ISA auto operator[](Index index) const {
    Shape<Rank - 1> shape;
    Shape<Rank - 1> strides;
    std::copy(shape_.begin() + 1, shape_.end(), shape.begin());
    std::copy(strides_.begin() + 1, strides_.end(), strides.begin());
    return TensorView<T, Rank - 1>(slice(0, index, 1).data(), shape, strides);
  }

  /// `count` indices of one axis, from `first`.
  ATTEND_PER_ISA TensorView slice(int axis, Index first, Index count) const {
    if (first < 0 || count < 0 || first > shape(axis) - count) view_error::slice(shape_, axis, first, count);
    TensorView part = *this;
    part.data_ += first * stride(axis);
    part.shape_[checked_axis(axis)] = count;
    return part;
  }

  /// The same elements with two axes swapped.
  ATTEND_PER_ISA TensorView transpose(int a = -2, int b = -1) const {
    TensorView swapped = *this;
    std::swap(swapped.shape_[checked_axis(a)], swapped.shape_[checked_axis(b)]);
    std::swap(swapped.strides_[checked_axis(a)], swapped.strides_[checked_axis(b)]);
    return swapped;
  }

  /// The same elements with a new axis of size 1, which has the index `axis` in the result.
  ATTEND_PER_ISA TensorView<T, Rank + 1> unsqueeze(int axis) const {
    const int added = TensorView<T, Rank + 1>::checked_axis(axis);
    Shape<Rank + 1> shape;
    Shape<Rank + 1> strides;
    for (int to = 0, from = 0; to <= Rank; ++to) {
      shape[to] = to == added ? 1 : shape_[from];
      strides[to] = to == added ? 0 : strides_[from++];
    }
    return {data_, shape, strides};
  }

  /// NumPy's broadcast: axes line up from the right, and one of size 1 repeats. `what` starts the error.
  template <std::size_t To>
  ATTEND_PER_ISA auto broadcast(const std::array<Index, To>& shape, const char* what = "broadcast") const {
    constexpr int added = static_cast<int>(To) - Rank;
    static_assert(added >= 0, "a broadcast cannot drop axes");
    std::array<Index, To> strides{};
    for (int axis = 0; axis < Rank; ++axis) {
      if (shape_[axis] == 1) continue;
      if (shape_[axis] != shape[added + axis]) view_error::broadcast(what, shape_, shape);
      strides[added + axis] = strides_[axis];
    }
    return TensorView<T, Rank + added>(data_, shape, strides);
  }

  /// An `Eigen::Map` of a view of rank 2, or of rank 1 as a row vector.
  auto matrix() const {
    static_assert(Rank <= 2, "index or reshape the view down to two axes first");
    using Plain = Eigen::Matrix<Scalar, Rank == 1 ? 1 : Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    using Map =
        Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, Eigen::Unaligned, Strides>;
    return Map(data_, Rank == 1 ? 1 : shape_.front(), shape_.back(),
               Strides(strides_.front(), strides_.back()));
  }

  static int checked_axis(int axis) {
    if (axis < -Rank || axis >= Rank) view_error::axis(Rank, axis);
    return axis < 0 ? axis + Rank : axis;
  }

 private:
  T* data_ = nullptr;
  Shape<Rank> shape_{};
  Shape<Rank> strides_{};
};

inline namespace ATTEND_ISA {

/// The number of elements, if that many of T could be addressed.
template <class T, std::size_t Rank>
Index checked_size(const std::array<Index, Rank>& shape) {
  Index room = std::numeric_limits<Index>::max() / Index{sizeof(T)}, count = 1;
  for (const Index size : shape) {
    if (size < 0 || size > room) throw ArgumentError("Tensor: cannot have the shape ", shape_text(shape));
    room /= std::max<Index>(size, 1);
    count *= size;
  }
  return count;
}

/// The range of addresses that a view spans.
struct Addresses {
  const void *begin = nullptr, *end = nullptr;

  template <class T, int Rank>
  Addresses(const TensorView<T, Rank>& x) {
    if (x.size() == 0) return;
    T *low = x.data(), *high = x.data();
    for (int axis = 0; axis < Rank; ++axis)
      (x.strides()[axis] < 0 ? low : high) += (x.shape()[axis] - 1) * x.strides()[axis];
    begin = low, end = high + 1;
  }
};

inline bool may_overlap(Addresses a, Addresses b) {
  return std::less<>()(a.begin, b.end) && std::less<>()(b.begin, a.end);
}

}  // namespace ATTEND_ISA
}  // namespace attend
