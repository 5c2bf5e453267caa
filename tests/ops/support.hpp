// What the tests of the tensor operations share.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "attend/io/safetensors.hpp"
#include "attend/ops.hpp"
#include "support/expect.hpp"
#include "support/numbers.hpp"

namespace attend::testing {

using RealTypes = ::testing::Types<float, double, bfloat16, half>;

/// The error allowed in a result of T whose size is about 1.
template <class T>
inline constexpr double unit_error = std::same_as<T, double>  ? 1e-13
                                     : std::same_as<T, float> ? 1e-6
                                     : std::same_as<T, half>  ? 5e-4
                                                              : 4e-3;

/// The ways in which a view's elements may lie.
enum class Placing : std::uint8_t { dense, padded, spaced, transposed, reversed };
inline constexpr std::array placings{Placing::dense, Placing::padded, Placing::spaced, Placing::transposed,
                                     Placing::reversed};

/// Seeded normal values, and a view of them that is placed in one of those ways.
template <class T>
struct Placed {
  Tensor<T, 4> memory;
  TensorView<T, 4> x;

  Placed(Numbers& numbers, const Shape<4>& shape, Placing placing) {
    const auto [a, b, c, d] = shape;
    if (placing == Placing::padded) {
      memory = numbers.normal<T, 4>({a, c, b, d + 3});
      x = memory.view().transpose(1, 2).slice(3, 1, d);
    } else if (placing == Placing::spaced) {
      memory = numbers.normal<T, 4>({a, b, c, 2 * d});
      x = {memory.data(), shape, {2 * b * c * d, 2 * c * d, 2 * d, 2}};
    } else if (placing == Placing::transposed) {
      memory = numbers.normal<T, 4>({a, b, d, c});
      x = memory.view().transpose();
    } else if (placing == Placing::reversed) {
      memory = numbers.normal<T, 4>(shape);
      x = {&memory(0, 0, c - 1, 0), shape, {b * c * d, c * d, -d, 1}};
    } else {
      memory = numbers.normal<T, 4>(shape);
      x = memory;
    }
  }
  Placed(Numbers& numbers, const Shape<4>& shape) : Placed(numbers, shape, placings[numbers.between(0, 4)]) {}

  Tensor<double, 4> exact() const { return Tensor<double, 4>(x); }
};

/// The tensor whose elements are `element(a, b, c, d)`.
Tensor<double, 4> tabulate(const Shape<4>& shape, const auto& element) {
  Tensor<double, 4> values(shape);
  for (Index i = 0; i < values.size(); ++i) {
    const Index row = i / shape[3];
    values.data()[i] =
        element(row / shape[2] / shape[1], row / shape[2] % shape[1], row % shape[2], i % shape[3]);
  }
  return values;
}

/// A stored tensor of type T, with leading axes of size 1 added.
template <class T, int Rank>
Tensor<T, Rank> stored_tensor(const Safetensors& file, const std::string& name) {
  const auto& entry = file.entries().at(name);
  Shape<Rank> shape;
  shape.fill(1);
  if (entry.shape.size() > shape.size()) throw Error(name, " has the shape ", shape_text(entry.shape));
  for (std::size_t i = 1; i <= entry.shape.size(); ++i) shape[Rank - i] = entry.shape[entry.shape.size() - i];
  Tensor<T, Rank> values(shape);
  const std::string bytes = file.bytes(entry);
  if (bytes.size() != values.size() * sizeof(T)) throw Error(name, " has the type ", entry.dtype);
  std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

/// An answer that tests/oracle/make_ops_fixtures.py recorded.
template <int Rank = 4, class T = float>
Tensor<T, Rank> recorded(const std::string& name) {
  return stored_tensor<T, Rank>(Safetensors(File::open(fixture("ops/rope.safetensors"))), name);
}

::testing::AssertionResult agrees(const TensorLike auto& actual, const TensorLike auto& expected,
                                  double tolerance = 0) {
  return all_within(const_view(actual), const_view(expected), tolerance);
}

}  // namespace attend::testing
