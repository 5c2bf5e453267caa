#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <utility>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/tensor_like.hpp"

namespace attend {

/// Copies between views of one shape and any strides, converting each element. They must not overlap.
template <class From, class To, int Rank>
ATTEND_PER_ISA void copy(TensorView<From, Rank> from, TensorView<To, Rank> to) {
  if (from.shape() != to.shape()) {
    throw ArgumentError("copy: got ", shape_text(from.shape()), " for ", shape_text(to.shape()));
  }
  const auto convert = [](From value) { return static_cast<To>(value); };
  if (from.contiguous() && to.contiguous()) {
    std::transform(from.data(), from.data() + from.size(), to.data(), convert);
  } else if constexpr (Rank == 1) {
    for (Index i = 0; i < from.size(); ++i) to(i) = convert(from(i));
  } else {
    for (Index i = 0; i < from.shape(0); ++i) attend::copy(from[i], to[i]);
  }
}

/// A row-major array that owns 64-byte-aligned memory. Copies are deep.
template <class T, int Rank>
class Tensor {
 public:
  using Scalar = T;
  static constexpr int rank = Rank;

  Tensor() = default;

  /// Zeros.
  ATTEND_PER_ISA explicit Tensor(const Shape<Rank>& shape) : Tensor(uninitialized(shape)) {
    std::fill(begin(), end(), T(0));
  }
  template <std::integral... Sizes>
  ATTEND_PER_ISA explicit Tensor(Sizes... sizes)
    requires(sizeof...(Sizes) == Rank)
      : Tensor(Shape<Rank>{static_cast<Index>(sizes)...}) {}

  /// The given values, in row-major order.
  ATTEND_PER_ISA Tensor(const Shape<Rank>& shape, std::initializer_list<T> values)
      : Tensor(uninitialized(shape)) {
    if (std::ssize(values) != size()) {
      throw ArgumentError("Tensor: got ", values.size(), " values for the shape ", shape_text(shape));
    }
    std::copy(values.begin(), values.end(), begin());
  }

  /// A contiguous copy of a view, converted to T.
  template <class U>
  ATTEND_PER_ISA explicit Tensor(TensorView<U, Rank> source) : Tensor(uninitialized(source.shape())) {
    attend::copy(source, view());
  }

  ATTEND_PER_ISA static Tensor uninitialized(const Shape<Rank>& shape) {
    Tensor tensor;
    tensor.buffer_ = AlignedBuffer<T>(checked_size<T>(shape));
    tensor.shape_ = shape;
    return tensor;
  }

  Tensor(const Tensor& other) : buffer_(other.size()), shape_(other.shape_) {
    std::copy(other.begin(), other.end(), begin());
  }
  Tensor(Tensor&& other) noexcept
      : buffer_(std::move(other.buffer_)), shape_(std::exchange(other.shape_, {})) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(buffer_, other.buffer_);
    std::swap(shape_, other.shape_);
    return *this;
  }
  ~Tensor() = default;

  ATTEND_PER_ISA TensorView<T, Rank> view() { return {data(), shape_}; }
  ATTEND_PER_ISA TensorView<const T, Rank> view() const { return {data(), shape_}; }
  ATTEND_PER_ISA operator TensorView<T, Rank>() { return view(); }
  ATTEND_PER_ISA operator TensorView<const T, Rank>() const { return view(); }

  const Shape<Rank>& shape() const { return shape_; }
  Index shape(int axis) const { return shape_[TensorView<T, Rank>::checked_axis(axis)]; }
  Index size() const { return buffer_.size(); }
  T* data() { return buffer_.data(); }
  const T* data() const { return buffer_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }

  T& operator()(std::integral auto... indices) { return data()[offset(indices...)]; }
  const T& operator()(std::integral auto... indices) const { return data()[offset(indices...)]; }
  ATTEND_PER_ISA auto operator[](Index index) { return view()[index]; }
  ATTEND_PER_ISA auto operator[](Index index) const { return view()[index]; }

  /// An `Eigen::Map` with the last axis as columns and all the others as rows.
  auto matrix() { return Eigen::Map<RowMajorMatrix>(data(), rows(), shape().back()); }
  auto matrix() const { return Eigen::Map<const RowMajorMatrix>(data(), rows(), shape().back()); }

 private:
  using RowMajorMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Index offset(auto... indices) const {
    static_assert(sizeof...(indices) == Rank, "give one index for each axis");
    Index sum = 0;
    int axis = 0;
    ((sum = sum * shape_[axis++] + static_cast<Index>(indices)), ...);
    return sum;
  }

  Index rows() const {
    Index count = 1;
    for (int axis = 0; axis + 1 < Rank; ++axis) count *= shape()[axis];
    return count;
  }

  AlignedBuffer<T> buffer_;
  Shape<Rank> shape_{};
};

}  // namespace attend
