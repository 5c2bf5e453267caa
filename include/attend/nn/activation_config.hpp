#pragma once

#include <string>

#include "attend/backend/epilogue.hpp"
#include "attend/io/json.hpp"

namespace attend::inline ATTEND_ISA {

/// The activation that `key` of a Transformers config names.
inline Activation read_activation(const Config& config, const std::string& key, const std::string& fallback) {
  const auto name = config.get(key, fallback);
  if (name == "gelu" || name == "gelu_python") return Activation::gelu;
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh") return Activation::gelu_tanh;
  if (name == "relu") return Activation::relu;
  if (name == "silu" || name == "swish") return Activation::silu;
  throw FileError(config.name(), ": the activation \"", excerpt(name),
                  "\" is not supported; gelu, gelu_new, gelu_fast, gelu_pytorch_tanh, relu and silu are");
}

}  // namespace attend::inline ATTEND_ISA
