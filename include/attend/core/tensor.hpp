#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <utility>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/view.hpp"

namespace attend {

/// Copies between views of one shape and any strides, converting each element. They must not overlap.
template <class From, class To, int Rank>
void copy(TensorView<From, Rank> from, TensorView<To, Rank> to) {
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
  explicit Tensor(const Shape<Rank>& shape) : Tensor(uninitialized(shape)) {
    std::fill(begin(), end(), T(0));
  }
  template <std::integral... Sizes>
  requires(sizeof...(Sizes) == Rank) explicit Tensor(Sizes... sizes)
      : Tensor(Shape<Rank>{static_cast<Index>(sizes)...}) {}

  /// The given values, in row-major order.
  Tensor(const Shape<Rank>& shape, std::initializer_list<T> values) : Tensor(uninitialized(shape)) {
    if (std::ssize(values) != size()) {
      throw ArgumentError("Tensor: got ", values.size(), " values for the shape ", shape_text(shape));
    }
    std::copy(values.begin(), values.end(), begin());
  }

  /// A contiguous copy of a view, converted to T.
  template <class U>
  explicit Tensor(TensorView<U, Rank> source) : Tensor(uninitialized(source.shape())) {
    attend::copy(source, view());
  }

  static Tensor uninitialized(const Shape<Rank>& shape) {
    Tensor tensor;
    tensor.buffer_ = AlignedBuffer<T>(checked_size<T>(shape));
    tensor.view_ = {tensor.buffer_.data(), shape};
    return tensor;
  }

  Tensor(const Tensor& other) : Tensor(other.view()) {}
  Tensor(Tensor&& other) noexcept
      : buffer_(std::move(other.buffer_)), view_(std::exchange(other.view_, {})) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(buffer_, other.buffer_);
    std::swap(view_, other.view_);
    return *this;
  }
  ~Tensor() = default;

  TensorView<T, Rank> view() { return view_; }
  TensorView<const T, Rank> view() const { return view_; }
  operator TensorView<T, Rank>() { return view_; }
  operator TensorView<const T, Rank>() const { return view_; }

  const Shape<Rank>& shape() const { return view_.shape(); }
  Index shape(int axis) const { return view_.shape(axis); }
  Index size() const { return buffer_.size(); }
  T* data() { return buffer_.data(); }
  const T* data() const { return buffer_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }

  T& operator()(std::integral auto... indices) { return view_(indices...); }
  const T& operator()(std::integral auto... indices) const { return view_(indices...); }
  auto operator[](Index index) { return view()[index]; }
  auto operator[](Index index) const { return view()[index]; }

  /// An `Eigen::Map` with the last axis as columns and all the others as rows.
  auto matrix() { return Eigen::Map<RowMajorMatrix>(data(), rows(), shape().back()); }
  auto matrix() const { return Eigen::Map<const RowMajorMatrix>(data(), rows(), shape().back()); }

 private:
  using RowMajorMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Index rows() const {
    Index count = 1;
    for (int axis = 0; axis + 1 < Rank; ++axis) count *= shape()[axis];
    return count;
  }

  AlignedBuffer<T> buffer_;
  TensorView<T, Rank> view_;
};

}  // namespace attend
