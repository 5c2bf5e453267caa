#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "attend/backend/parameter.hpp"

namespace attend::inline ATTEND_ISA {

/// The one named list of a model's weights, which the back end, the optimizer and saving all work from.
/// It answers like a Checkpoint, so a model is built from either by the same code.
template <class T = float>
class Variables {
 public:
  /// Takes a copy of `values`, and returns the parameter to build a layer from.
  Parameter<T> add(const std::string& name, TensorLike auto&& values, bool trainable = true) {
    const auto stored = const_view(values);
    const std::vector<Index> shape(stored.shape().begin(), stored.shape().end());
    const Tensor<T, stored.rank> dense(stored);
    return add(name, shape, Tensor<T, 2>(attend::const_view(dense.matrix())), trainable);
  }

  /// `values` has the last axis of `shape` as its columns.
  Parameter<T> add(const std::string& name, std::vector<Index> shape, Tensor<T, 2> values, bool trainable) {
    if (has(name)) throw ArgumentError("Variables: there is already one called ", name);
    all_.push_back(std::make_shared<Variable<T>>(name, std::move(shape), std::move(values), trainable));
    return Parameter<T>::of(all_.back());
  }

  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  Variable<T>& operator[](const std::string& name) const { return *find(name); }

  std::string name() const { return "the model in training"; }
  bool has(const std::string& name) const { return position(name) != end(); }
  const std::vector<Index>& shape(const std::string& name) const { return find(name)->shape(); }

  template <std::same_as<T> = T>
  Parameter<T> parameter(const std::string& name, std::initializer_list<Index> expected_shape) const {
    if (shape(name) != std::vector(expected_shape)) {
      throw ArgumentError("Variables: ", name, " is ", shape_text(shape(name)), ", expected ",
                          shape_text(expected_shape));
    }
    return Parameter<T>::of(find(name));
  }

 private:
  auto position(const std::string& name) const {
    return std::find_if(begin(), end(), [&](const auto& variable) { return variable->name() == name; });
  }
  const std::shared_ptr<Variable<T>>& find(const std::string& name) const {
    if (!has(name)) throw ArgumentError("Variables: there is none called ", name);
    return *position(name);
  }

  std::vector<std::shared_ptr<Variable<T>>> all_;
};

}  // namespace attend::inline ATTEND_ISA
