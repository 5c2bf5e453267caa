#pragma once

#include <functional>
#include <numeric>

#include "attend/train.hpp"
#include "backend/tested.hpp"

namespace attend::testing {

/// A computation on seeded variables, whose loss is the dot product of its output with seeded weights.
template <class T, class B = Tested<T>>
class Graph {
 public:
  using Scalar = Wide<T>;
  using Matrix = typename Recording<T, B>::Matrix;

  Recording<T, B> b;
  Variables<Scalar> variables;
  Tensor<double, 2> output;  ///< of the last pass

  template <class Build>
  explicit Graph(const Build& build, int threads = 2) : b(make_backend<B>(threads)), forward_(build(*this)) {}

  /// Its values are the same in every type.
  Parameter<Scalar> variable(Index rows, Index columns, double deviation = 1, std::string name = "") {
    if (name.empty()) name = concat("variable ", variables.end() - variables.begin());
    return variables.add(name, numbers_.normal<bfloat16, 2>({rows, columns}, deviation));
  }

  /// A variable as activations.
  std::function<Matrix()> input(Index rows, Index columns) {
    std::vector<TokenId> ids(rows);
    std::iota(ids.begin(), ids.end(), 0);
    return [this, ids, table = b.pack_table(variable(rows, columns))] { return b.embed(ids, table); };
  }

  double loss(bool backward = false) {
    b.start({.seed = 11});
    const Matrix out = forward_();
    const Tensor<double, 2> weights(Numbers(5).normal<bfloat16, 2>(out.shape()).view());
    output = Tensor<double, 2>(b.download(out).view());
    if (backward) b.backward(out, weights);
    return output.matrix().cwiseProduct(weights.matrix()).sum();
  }

 private:
  Numbers numbers_{9};
  std::function<Matrix()> forward_;
};

using ExactGraph = Graph<double, Cpu<double>>;

}  // namespace attend::testing
