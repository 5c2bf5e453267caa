// Tensors in a GPU's memory. Each knows its stream, and values cross to and from the host only when asked.
#pragma once

#include <optional>
#include <utility>

#include "attend/core/tensor.hpp"
#include "attend/cuda/launchers.hpp"

namespace attend::cuda::inline ATTEND_ISA {

template <class T>
inline constexpr Type type_of = [] {
  using U = std::remove_const_t<T>;
  static_assert(Real<U> || std::same_as<U, bool>);
  if (std::same_as<U, bool>) return Type::mask;
  return std::same_as<U, float>    ? Type::f32
         : std::same_as<U, double> ? Type::f64
         : std::same_as<U, half>   ? Type::f16
                                   : Type::bf16;
}();

/// The types that the GPU computes with.
template <class T>
concept DeviceReal = Real<T> && !std::same_as<T, double>;

/// A TensorView of device memory, with the stream that works on it. The host cannot read its elements.
template <class T, int Rank>
class DeviceView {
 public:
  using Scalar = std::remove_const_t<T>;
  static constexpr int rank = Rank;

  DeviceView() = default;
  explicit DeviceView(TensorView<T, Rank> addresses, Stream stream = {})
      : addresses_(addresses), stream_(std::move(stream)) {}
  operator DeviceView<const T, Rank>() const {
    return stream_ ? like(TensorView<const T, Rank>(addresses_)) : DeviceView<const T, Rank>();
  }

  DeviceView view() const { return *this; }
  const TensorView<T, Rank>& addresses() const { return addresses_; }
  const Stream& stream() const {
    if (!stream_) throw ArgumentError("a device tensor was used before it was given memory");
    return *stream_;
  }

  T* data() const { return addresses_.data(); }
  const Shape<Rank>& shape() const { return addresses_.shape(); }
  const Shape<Rank>& strides() const { return addresses_.strides(); }
  Index shape(int axis) const { return addresses_.shape(axis); }
  Index size() const { return addresses_.size(); }

  auto operator[](Index index) const { return like(addresses_[index]); }
  auto slice(int axis, Index first, Index count) const { return like(addresses_.slice(axis, first, count)); }
  auto transpose(int a = -2, int b = -1) const { return like(addresses_.transpose(a, b)); }
  auto unsqueeze(int axis) const { return like(addresses_.unsqueeze(axis)); }

  /// Other device memory on the same stream.
  template <class U, int OtherRank>
  DeviceView<U, OtherRank> like(TensorView<U, OtherRank> other) const {
    return DeviceView<U, OtherRank>(other, stream());
  }

 private:
  TensorView<T, Rank> addresses_;
  std::optional<Stream> stream_;
};

/// A DeviceView or a DeviceTensor.
template <class X>
concept DeviceLike = requires(X& x) { x.view().addresses(); };

template <DeviceLike X>
auto const_view(const X& x) {
  using View = decltype(x.view());
  return DeviceView<const typename View::Scalar, View::rank>(x.view());
}

/// The stream of them all. Work on two streams would race.
Stream shared_stream(const char* op, const Stream& stream, const auto&... views) {
  if (((views.stream() == stream) && ...)) return stream;
  throw ArgumentError(op, ": its arguments are on different streams");
}

/// As a kernel takes it, with leading axes added.
template <int To, class T, int Rank>
auto strided(const TensorView<T, Rank>& x) {
  Strided<To, std::conditional_t<std::is_const_v<T>, const void, void>> result{x.data(), type_of<T>};
  for (int axis = 0; axis < Rank; ++axis)
    result.strides[To - Rank + axis] = x.shape()[axis] == 1 && axis + 1 < Rank ? 0 : x.strides()[axis];
  return result;
}

/// to = factor * from, for device views of one shape, and any strides and types. They must not overlap.
template <class From, class To, int Rank>
void copy(const DeviceView<From, Rank>& from, const DeviceView<To, Rank>& to, float factor = 1) {
  static_assert(Rank <= 5 && Real<To>);
  if (from.shape() != to.shape())
    throw ArgumentError("copy: got ", shape_text(from.shape()), " for ", shape_text(to.shape()));
  Copy arguments{
      {1, 1, 1, 1, 1}, strided<5>(attend::const_view(from.addresses())), strided<5>(to.addresses()), factor};
  std::copy(to.shape().begin(), to.shape().end(), arguments.shape.end() - Rank);
  launch(shared_stream("copy", to.stream(), from), arguments);
}

/// A row-major array that owns device memory. Copies are deep.
template <class T, int Rank>
class DeviceTensor {
 public:
  using Scalar = T;
  static constexpr int rank = Rank;

  DeviceTensor() = default;

  /// Zeros.
  explicit DeviceTensor(const Shape<Rank>& shape, const Stream& stream = {})
      : DeviceTensor(uninitialized(shape, stream)) {
    stream.zero(data(), size() * Index{sizeof(T)});
  }

  /// A contiguous copy of a view, converted to T.
  template <class U>
  explicit DeviceTensor(const DeviceView<U, Rank>& source)
      : DeviceTensor(uninitialized(source.shape(), source.stream())) {
    cuda::copy(source, view_);
  }

  static DeviceTensor uninitialized(const Shape<Rank>& shape, const Stream& stream = {}) {
    DeviceTensor tensor;
    tensor.memory_ = stream.allocate(checked_size<T>(shape) * Index{sizeof(T)});
    tensor.view_ = DeviceView<T, Rank>({static_cast<T*>(tensor.memory_.get()), shape}, stream);
    return tensor;
  }

  DeviceTensor(const DeviceTensor& other)
      : DeviceTensor(other.memory_ ? DeviceTensor(other.view_) : DeviceTensor()) {}
  DeviceTensor(DeviceTensor&& other) noexcept
      : memory_(std::move(other.memory_)), view_(std::exchange(other.view_, {})) {}
  DeviceTensor& operator=(DeviceTensor other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(view_, other.view_);
    return *this;
  }
  ~DeviceTensor() = default;

  DeviceView<T, Rank> view() { return view_; }
  DeviceView<const T, Rank> view() const { return view_; }
  const Stream& stream() const { return view_.stream(); }
  const Memory& memory() const { return memory_; }

  const Shape<Rank>& shape() const { return view_.shape(); }
  Index shape(int axis) const { return view_.shape(axis); }
  Index size() const { return view_.size(); }
  T* data() { return view_.data(); }
  const T* data() const { return view_.data(); }

 private:
  Memory memory_;
  DeviceView<T, Rank> view_;
};

/// A copy of host values, which may be changed as soon as it returns.
template <TensorLike X>
DeviceTensor<ScalarOf<X>, rank_of<X>> to_device(const X& x, const Stream& stream = {}) {
  using T = ScalarOf<X>;
  const auto values = attend::const_view(x);
  if (!values.contiguous()) return to_device(Tensor<T, rank_of<X>>(values), stream);
  auto result = DeviceTensor<T, rank_of<X>>::uninitialized(values.shape(), stream);
  stream.upload(result.data(), values.data(), values.size() * Index{sizeof(T)});
  return result;
}

/// A copy on the host. It waits for the stream.
template <DeviceLike X>
Tensor<typename X::Scalar, X::rank> to_host(const X& x) {
  using T = typename X::Scalar;
  const auto values = const_view(x);
  if (!values.addresses().contiguous()) return to_host(DeviceTensor<T, X::rank>(values));
  auto result = Tensor<T, X::rank>::uninitialized(values.shape());
  values.stream().download(result.data(), values.data(), values.size() * Index{sizeof(T)});
  return result;
}

}  // namespace attend::cuda::inline ATTEND_ISA
