#pragma once

#include <cstdint>

namespace attend {

/// `gelu` is the exact form, with erf.
enum class Activation : std::uint8_t { none, gelu, gelu_tanh, relu, silu, tanh };

/// What a linear layer does to its result before storing it: dropout(activation(x W' + b) * gate) + residual.
template <class Matrix, class Drop = double>
struct Epilogue {
  Activation activation = Activation::none;
  const Matrix* gate = nullptr;
  Drop dropout{};  ///< a rate, which only a back end that trains applies
  const Matrix* residual = nullptr;

  bool only_adds() const { return activation == Activation::none && !gate && !dropout; }
};

}  // namespace attend
