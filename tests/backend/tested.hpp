// The back end that this folder's tests run on: the CPU, or with ATTEND_TEST_GPU a GPU.
#pragma once

#include "attend/cpu/backend.hpp"
#include "attend/models/load_options.hpp"
#include "attend/ops.hpp"
#include "attend/train/recording.hpp"
#include "support/expect.hpp"
#include "support/numbers.hpp"

namespace attend::testing {

#ifdef ATTEND_TEST_GPU

inline constexpr Device tested_device = Device::cuda;
template <class T = float>
using Tested = Cuda<T>;
using TestedTypes = ::testing::Types<float, bfloat16, half>;

/// A copy that has the same strides as its source.
template <class T, int Rank>
struct OnDevice : cuda::DeviceView<T, Rank> {
  cuda::Memory memory;
};

inline constexpr auto to_device = []<TensorLike X>(const X& x) {
  using T = ScalarOf<X>;
  const auto host = const_view(x);
  Index low = 0, high = 0;
  for (int axis = 0; axis < host.rank && host.size() > 0; ++axis)
    (host.stride(axis) < 0 ? low : high) += (host.shape(axis) - 1) * host.stride(axis);
  auto span =
      cuda::to_device(TensorView<const T, 1>(host.data() + low, {host.size() > 0 ? high - low + 1 : 0}));
  const TensorView<T, rank_of<X>> addresses(span.data() - low, host.shape(), host.strides());
  return OnDevice<T, rank_of<X>>{span.view().like(addresses), span.memory()};
};
inline constexpr auto to_host = [](const auto& x) { return cuda::to_host(x); };

/// `call(executor)` where operations take one, and otherwise `call()`.
auto with_threads(Executor&, const auto& call) { return call(); }

#else

inline constexpr Device tested_device = Device::cpu;
template <class T = float>
using Tested = Cpu<T>;
using TestedTypes = ::testing::Types<float, double, bfloat16, half>;

inline constexpr auto to_device = [](auto&& x) { return attend::view(x); };
inline constexpr auto to_host = []<TensorLike X>(const X& x) {
  return Tensor<ScalarOf<X>, rank_of<X>>(const_view(x));
};

auto with_threads(Executor& executor, const auto& call) { return call(executor); }

#endif

inline constexpr bool on_gpu = tested_device == Device::cuda;

template <class T = float>
using TestedRecording = Recording<T, Tested<T>>;

/// A back end of either kind, with this many threads if it computes on the host.
template <class B>
B make_backend(int threads) {
  if constexpr (std::constructible_from<B, std::shared_ptr<Executor>>) {
    return B(std::make_shared<ThreadPool>(threads));
  } else {
    return B();
  }
}

inline LoadOptions tested_options(Precision precision = Precision::fp32, int threads = 0) {
  return {.precision = precision, .device = tested_device, .threads = threads};
}

/// The second size is for the emulator, in which kernels are slow.
inline Index sized(Index full, Index small) { return on_gpu && emulated ? small : full; }

/// Attention on the tested device, from and to the host.
auto tested_attention(const auto& q, const auto& k, const auto& v, const AttentionOptions& options = {}) {
  return to_host(scaled_dot_product_attention(to_device(q), to_device(k), to_device(v), options));
}

/// Whether each row's error is within `tolerance` of the row's length plus a tenth of the usual length. A
/// wrong row stands out, however small its values are.
template <class A, class B, int Rank>
::testing::AssertionResult rows_within(TensorView<A, Rank> actual, TensorView<B, Rank> expected,
                                       double tolerance) {
  if (actual.shape() != expected.shape()) return all_within(actual, expected, 0);
  const Tensor<double, Rank> a(actual), b(expected);
  const double usual = b.matrix().norm() / std::sqrt(b.matrix().rows());
  for (Index row = 0; row < b.matrix().rows(); ++row) {
    const double error = (a.matrix().row(row) - b.matrix().row(row)).norm(),
                 length = b.matrix().row(row).norm();
    if (!(error <= tolerance * (length + usual / 10))) {
      return ::testing::AssertionFailure()
             << "row " << row << " of " << shape_text(b.shape()) << " is off by " << error
             << ", at a length of " << length << " where " << usual << " is usual";
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace attend::testing
