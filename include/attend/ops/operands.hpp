// Stands between a caller's views, which may have any strides and may overlap, and the kernels, which want
// contiguous rows and inputs that stay as they are.
#pragma once

#include <cstdint>

#include "attend/backend/attention_options.hpp"
#include "attend/core/tensor.hpp"
#include "attend/cpu/copy.hpp"
#include "attend/runtime/thread_pool.hpp"

namespace attend::inline ATTEND_ISA {

/// A bias or a gain, of any real type, that may be left out.
using OptionalVector = OptionalView<1, const float, const double, const bfloat16, const half>;

namespace operands {

/// What a kernel accepts of an input.
enum class Accepts : std::uint8_t {
  rows,           ///< contiguous rows, apart from the output
  rows_in_place,  ///< the same, or exactly the output
  any_strides,    ///< anything apart from the output
};

template <class T, int Rank>
bool has_contiguous_rows(const TensorView<T, Rank>& x) {
  return x.stride(-1) == 1 || x.shape(-1) <= 1;
}

template <class A, class B>
bool same_view(const A& a, const B& b) {
  if constexpr (std::same_as<typename A::Scalar, typename B::Scalar> && A::rank == B::rank) {
    return a.data() == b.data() && a.shape() == b.shape() && a.strides() == b.strides();
  } else {
    return false;
  }
}

/// An input as a kernel accepts it: the caller's own view where possible, and otherwise a copy.
template <class T, int Rank>
class Input {
 public:
  template <class... Outputs>
  Input(TensorView<const T, Rank> x, Accepts accepts, Executor& executor, const Outputs&... outputs)
      : view_(x) {
    [[maybe_unused]] const auto clobbers = [&](const auto& out) {
      return may_overlap(x, out) && !(accepts == Accepts::rows_in_place && same_view(x, out));
    };
    if ((accepts == Accepts::any_strides || has_contiguous_rows(x)) && !(clobbers(outputs) || ...)) return;
    copy_ = Tensor<T, Rank>::uninitialized(x.shape());
    cpu::copy(x, copy_.view(), executor);
    view_ = copy_;
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  TensorView<const T, Rank> operator*() const { return view_; }

 private:
  Tensor<T, Rank> copy_;
  TensorView<const T, Rank> view_;
};

/// A bias or a gain as `size` contiguous values of type T that `out` does not overlap.
template <class T>
class Vector {
 public:
  Vector(const char* op, const char* name, const OptionalVector& vector, Index size, const auto& out) {
    vector.visit([&]<class U>(TensorView<const U, 1> x) {
      if (x.size() != size)
        throw ArgumentError(op, ": the ", name, " has ", x.size(), " values, expected ", size);
      if constexpr (std::same_as<U, T>) {
        if (x.contiguous() && !may_overlap(x, out)) data_ = x.data();
      }
      if (data_ == nullptr) data_ = (copy_ = Tensor<T, 1>(x)).data();
    });
  }
  Vector(const Vector&) = delete;
  Vector& operator=(const Vector&) = delete;

  /// Null if there is no vector.
  const T* data() const { return data_; }

 private:
  Tensor<T, 1> copy_;
  const T* data_ = nullptr;
};

template <class T, int Rank>
void check_output(const char* op, const TensorView<T, Rank>& out, const Shape<Rank>& shape) {
  if (out.shape() != shape) {
    throw ArgumentError(op, ": the output is ", shape_text(out.shape()), ", expected ", shape_text(shape));
  }
  for (int axis = 0; axis < Rank; ++axis) {
    if (out.stride(axis) == 0 && out.shape(axis) > 1 && out.size() > 0) {
      throw ArgumentError(op, ": the output ", shape_text(shape), " is broadcast along axis ", axis);
    }
  }
}

/// Has `kernel` fill `out`, through a view with contiguous rows.
template <class T, int Rank, class Kernel>
void write(TensorView<T, Rank> out, Executor& executor, const Kernel& kernel) {
  if (out.size() == 0) return;
  const bool direct = has_contiguous_rows(out);
  Tensor<T, Rank> dense;
  if (!direct) dense = Tensor<T, Rank>::uninitialized(out.shape());
  kernel(direct ? out : dense.view());
  if (!direct) cpu::copy(const_view(dense), out, executor);
}

/// An operation from x to an output of the same shape, as `kernel(to, from)` on contiguous rows.
template <class T, int Rank, class Kernel>
void map(const char* op, TensorView<T, Rank> out, TensorView<const T, Rank> x, Accepts accepts,
         Executor& executor, const Kernel& kernel) {
  check_output(op, out, x.shape());
  const Input from(x, accepts, executor, out);
  write(out, executor, [&](TensorView<T, Rank> to) { kernel(to, *from); });
}

/// A new tensor with the elements of X and this shape, for an `_into` form to fill.
template <TensorLike X, std::size_t Rank>
auto result(const X&, const std::array<Index, Rank>& shape) {
  return Tensor<ScalarOf<X>, static_cast<int>(Rank)>::uninitialized(shape);
}

auto result(const TensorLike auto& x) { return result(x, const_view(x).shape()); }

}  // namespace operands
}  // namespace attend::inline ATTEND_ISA
