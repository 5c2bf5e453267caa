// Chooses between a matrix instruction and the vectors. Whether AMX may run is known only at run time.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "attend/cpu/kernels/amx_product.hpp"
#include "attend/cpu/kernels/gemm_backward.hpp"
#include "attend/cpu/kernels/mmla_product.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

template <class Dot>
using MatrixProductOf =
    std::conditional_t<simd::has_amx, AmxProduct<simd::Amx, Dot>,
                       std::conditional_t<simd::has_mmla, MmlaProduct<simd::Mmla, Dot>, void>>;

/// The product of this instruction set's matrix instruction for the type M, or void if there is none.
template <class M>
using MatrixProduct = std::conditional_t<
    std::same_as<M, bfloat16>, MatrixProductOf<simd::Bf16Dot>,
    std::conditional_t<std::same_as<M, std::int8_t>, MatrixProductOf<simd::IntegerDot<std::int8_t>>, void>>;

/// Whether both of those run on AMX.
template <class Bf16 = MatrixProduct<bfloat16>, class Int8 = MatrixProduct<std::int8_t>>
bool uses_amx() {
  if constexpr (simd::has_amx) return Bf16::usable() && Int8::usable();
  return false;
}

/// `pack_linear` and `linear_backward`, with the product `Matrix` where that may run, and else with `Vector`.
template <class Matrix, class Vector>
struct MatrixOr {
  template <class... Arguments>
  static void pack(Arguments... arguments) {
    if constexpr (!std::is_void_v<Matrix>) {
      if (Matrix::usable()) return pack_linear<Matrix>(arguments...);
    }
    pack_linear<Vector>(arguments...);
  }

  template <class... Arguments>
  static void backward(Arguments... arguments) {
    if constexpr (!std::is_void_v<Matrix>) {
      if (Matrix::usable()) return linear_backward<Matrix>(arguments...);
    }
    linear_backward<Vector>(arguments...);
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
