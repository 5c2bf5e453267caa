#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "attend/core/tensor.hpp"

namespace attend {

/// A weight in training: its master values, with the last axis as columns, and their gradient.
template <class T = float>
class Variable {
 public:
  Variable(std::string name, std::vector<Index> shape, Tensor<T, 2> values, bool trainable)
      : name_(std::move(name)), shape_(std::move(shape)), values_(std::move(values)) {
    if (trainable) gradient_ = Tensor<T, 2>(values_.shape());
  }

  const std::string& name() const { return name_; }
  const std::vector<Index>& shape() const { return shape_; }
  bool trainable() const { return gradient_.size() > 0; }

  TensorView<const T, 2> values() const { return values_; }
  /// The values, to change now. Back ends pack them again before their next use.
  TensorView<T, 2> edit() { return ++version_, values_; }
  std::uint64_t version() const { return version_; }

  /// Backward passes add to it. It is empty unless the variable is trainable.
  TensorView<T, 2> gradient() { return gradient_; }

 private:
  std::string name_;
  std::vector<Index> shape_;
  Tensor<T, 2> values_, gradient_;
  std::uint64_t version_ = 0;
};

}  // namespace attend
