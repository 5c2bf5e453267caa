// What `Recording` asks of a back end B: the members of `B::Training`, beside B's own.
//
//   Weights{weight, bias}              a linear layer that follows its variables
//   hold(parameter)                    the parameter, in a form that the steps below take
//   zeros(rows, columns)
//   finish(y, x, epilogue)             y = dropout(activation(x) * gate) + residual; y may be any of them
//   look_up, look_up_backward          a table's rows, and their gradient
//   add_to_rows(sums, rows, dy)        undoes select_rows
//   product(x, weights, residual)      z = x W' + b + residual
//   linear_backward(x, weights, z, epilogue, dy, dz)
//                                      for y = finish(z): writes dz, and adds to the gradients of W and b. dz
//                                      may be dy, and is dy if the epilogue only adds. Only an activation
//                                      reads z.
//   input_gradient(dz, weights, more)  dz W + more
//   normalized, norm_backward          the latter turns dy into dx, and adds to the weights' gradients
//   attend(q, k, v, out, ...)          returns its backward step, (d_out, dq, dk, dv, accumulate)
//   classification_loss                cross-entropy, which is binary for one logit
#pragma once

#include <functional>

#include "attend/backend/parameter.hpp"

namespace attend::inline ATTEND_ISA {

template <class T>
struct NormParameters {
  Parameter<T> gain, bias;
  double epsilon = 0;
  bool centered = true;
};

/// Asking for the value may wait for a device, so that is left until the backward pass has been queued.
template <class Matrix>
struct PendingLoss {
  std::function<double()> value;
  Matrix gradient;
};

}  // namespace attend::inline ATTEND_ISA
