#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "attend/backend/variable.hpp"

namespace attend::inline ATTEND_ISA {

/// A weight on its way from a checkpoint to a back end: a matrix whose rows are read on demand, from any
/// thread. Stacking and scaling wrap the reader, so a weight is copied once, straight into its packed form.
/// A vector is one row, and an absent weight has none.
template <class T = float>
struct Parameter {
  Index rows = 0;
  Index columns = 0;
  std::function<void(Index first, Index count, T* out)> read{};  // writes [count, columns]

  /// In training, the variables that it is a stack of. A slice or a multiple has none, and is not trained.
  std::vector<std::shared_ptr<Variable<T>>> variables{};

  explicit operator bool() const { return rows > 0; }
  bool trainable() const {
    return std::any_of(variables.begin(), variables.end(), [](const auto& v) { return v->trainable(); });
  }

  /// Rises whenever one of its variables changes.
  std::uint64_t version() const {
    std::uint64_t sum = 0;
    for (const auto& variable : variables) sum += variable->version();
    return sum;
  }

  Tensor<T, 2> tensor() const {
    auto values = Tensor<T, 2>::uninitialized({rows, columns});
    if (rows > 0) read(0, rows, values.data());
    return values;
  }

  /// Reads from a view, whose memory must outlive the result.
  template <class U>
  static Parameter of(TensorView<U, 2> values) {
    const Index columns = values.shape(1);
    return {values.shape(0), columns, [values, columns](Index first, Index count, T* out) {
              attend::copy(values.slice(0, first, count), TensorView<T, 2>(out, {count, columns}));
            }};
  }

  /// Keeps the tensor alive.
  static Parameter of(Tensor<T, 2> values) {
    const auto owner = std::make_shared<const Tensor<T, 2>>(std::move(values));
    Parameter result = of(owner->view());
    result.read = [owner, read = result.read](Index first, Index count, T* out) { read(first, count, out); };
    return result;
  }

  /// Reads the variable's current values.
  static Parameter of(const std::shared_ptr<Variable<T>>& variable) {
    const auto read = [variable](Index first, Index count, T* out) {
      of(variable->values()).read(first, count, out);
    };
    return {variable->matrix_shape()[0], variable->matrix_shape()[1], read, {variable}};
  }

  Parameter slice_rows(Index begin, Index size) const {
    return {size, columns,
            [read = read, begin](Index first, Index count, T* out) { read(begin + first, count, out); }};
  }

  Parameter scaled(T factor) const {
    return {rows, columns, [read = read, columns = columns, factor](Index first, Index count, T* out) {
              read(first, count, out);
              for (Index i = 0; i < count * columns; ++i) out[i] *= factor;
            }};
  }

  /// The parts one below the other. They have the same number of columns.
  static Parameter stack(std::vector<Parameter> parts) {
    Parameter result{0, parts.front().columns};
    for (const Parameter& part : parts) {
      result.rows += part.rows;
      result.variables.insert(result.variables.end(), part.variables.begin(), part.variables.end());
    }
    if (!result.variables.empty() && std::any_of(parts.begin(), parts.end(), [](const Parameter& part) {
          return part.variables.empty();
        })) {
      throw ArgumentError(
          "Parameter: cannot stack variables with fixed values; add those as frozen variables");
    }
    result.read = [parts = std::move(parts)](Index first, Index count, T* out) {
      for (const Parameter& part : parts) {
        const Index taken = std::clamp<Index>(part.rows - first, 0, count);
        if (taken > 0) part.read(first, taken, out);
        out += taken * part.columns;
        count -= taken;
        first = std::max<Index>(first - part.rows, 0);
      }
    };
    return result;
  }
};

}  // namespace attend::inline ATTEND_ISA
