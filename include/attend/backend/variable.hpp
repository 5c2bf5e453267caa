#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "attend/backend/adamw_step.hpp"
#include "attend/backend/mirrored.hpp"

namespace attend::inline ATTEND_ISA {

class Residence;

/// A weight in training: its master values, with the last axis as columns, and their gradient.
template <class T = float>
class Variable {
 public:
  Variable(std::string name, std::vector<Index> shape, Tensor<T, 2> values, bool trainable)
      : name_(std::move(name)), shape_(std::move(shape)), values_(std::move(values)) {
    if (trainable) gradient_ = Mirrored(Tensor<T, 2>(values_.shape()));
  }

  const std::string& name() const { return name_; }
  const std::vector<Index>& shape() const { return shape_; }
  const Shape<2>& matrix_shape() const { return values_.shape(); }
  Index size() const { return values_.size(); }
  bool trainable() const { return gradient_.size() > 0; }

  TensorView<const T, 2> values() const { return values_.read(); }
  /// The values, to change now. Back ends pack them again before their next use.
  TensorView<T, 2> edit() { return ++version_, values_.edit(); }
  std::uint64_t version() const { return version_; }

  /// Backward passes add to it. It is empty unless the variable is trainable.
  TensorView<T, 2> gradient() { return gradient_.edit(); }

  // For a back end that keeps it on a device.

  std::shared_ptr<Residence>& residence() { return residence_; }
  Mirrored<T>& mirrored_values() { return values_; }
  Mirrored<T>& mirrored_gradient() { return gradient_; }
  void updated_on_device() { ++version_, values_.changed_on_device(), gradient_.changed_on_device(); }

 private:
  std::string name_;
  std::vector<Index> shape_;
  Mirrored<T> values_, gradient_;
  std::uint64_t version_ = 0;
  std::shared_ptr<Residence> residence_;
};

/// What AdamW keeps of a variable.
struct Moments {
  std::shared_ptr<Variable<>> variable;
  Mirrored<float> mean, mean_square;
};

/// Where a variable lives on a device. The optimizer runs there, on all of its variables.
class Residence {
 public:
  virtual ~Residence() = default;

  virtual double squared_gradient_norm(std::span<Moments> all) const = 0;
  /// Also clears the gradients.
  virtual void update(std::span<Moments> all, const AdamWStep& step) const = 0;
};

}  // namespace attend::inline ATTEND_ISA
