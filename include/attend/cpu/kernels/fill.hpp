// Fills the sections of the table with the kernels of the instruction set that this file is compiled for.
#pragma once

#include "attend/cpu/kernels/activation.hpp"
#include "attend/cpu/kernels/adamw.hpp"
#include "attend/cpu/kernels/attention.hpp"
#include "attend/cpu/kernels/attention_backward.hpp"
#include "attend/cpu/kernels/gemm_backward.hpp"
#include "attend/cpu/kernels/matmul.hpp"
#include "attend/cpu/kernels/matrix_choice.hpp"
#include "attend/cpu/kernels/norm_backward.hpp"
#include "attend/cpu/kernels/random.hpp"
#include "attend/cpu/kernels/rope.hpp"
#include "attend/cpu/kernels/softmax.hpp"
#include "attend/cpu/kernels/vector_product.hpp"

namespace attend::inline ATTEND_ISA::cpu {
namespace kernels {

/// The product for weights that are packed to be used many times. A new instruction takes its place here.
template <class M>
using FastProduct = VectorProduct<simd::Fastest<simd::DotFor<M>>>;

/// Winograd's step takes one bit from each operand. Only int8 has so few that a model notices.
template <class M>
using FineProduct =
    std::conditional_t<std::same_as<M, std::int8_t>, VectorProduct<simd::DotFor<M>>, FastProduct<M>>;

/// Attention beside integer layers takes the 16-bit type that is fast. bfloat16 needs no scales.
template <class M>
using AttentionDot = simd::DotFor<
    std::conditional_t<Real<M>, M, std::conditional_t<simd::Bf16Dot::depth == 2, bfloat16, std::int16_t>>>;

}  // namespace kernels

template <class T>
constexpr RowKernels<T>::RowKernels()
    : widen(kernels::convert),
      narrow(kernels::convert),
      dot(kernels::dot),
      all_finite(kernels::all_finite),
      softmax(kernels::softmax),
      softmax_of_columns(kernels::softmax_of_columns),
      gelu(kernels::gelu),
      normalize(kernels::normalize),
      rotate_half(kernels::rotate_half),
      rope(kernels::rope),
      rope_by_floats(kernels::rope),
      rope_angles(kernels::rope_angles) {}

template <class T>
constexpr RandomKernels<T>::RandomKernels() : uniform(kernels::uniform), normal(kernels::normal) {}

template <class T>
constexpr AttentionKernels<T>::AttentionKernels() : attend(kernels::attention<simd::DotFor<T>>) {}

template <class T>
constexpr MatmulKernels<T>::MatmulKernels() : multiply(kernels::matmul) {}

template <class M>
constexpr ProductKernels<M>::ProductKernels()
    : Products<Wide<M>>{
          .pack = kernels::MatrixOr<kernels::MatrixProduct<M>, kernels::FastProduct<M>>::pack,
          .pack_fine = kernels::MatrixOr<kernels::MatrixProduct<M>, kernels::FineProduct<M>>::pack,
          .attend = kernels::attention<kernels::AttentionDot<M>>,
          .coarse = kernels::FastProduct<M>::coarse} {}

template <class M>
constexpr TrainingKernels<M>::TrainingKernels()
    : TrainingSteps<Wide<M>>{
          .finish = kernels::finish,
          .finish_backward = kernels::finish_backward,
          .linear_backward = kernels::MatrixOr<kernels::MatrixProduct<M>, kernels::FastProduct<M>>::backward,
          .normalize_backward = kernels::normalize_backward,
          .attend = ProductKernels<Attended>().attend,
          .attention_backward = kernels::attention_backward<simd::DotFor<Attended>>} {}

template <class T>
constexpr OptimizerKernels<T>::OptimizerKernels()
    : sum_of_squares(kernels::sum_of_squares), adamw(kernels::adamw) {}

constexpr KernelFacts::KernelFacts()
    : instruction_set(ATTEND_QUOTE(ATTEND_INSTRUCTION_SET)),
      needs(processor::compiled_for()),
      fast_bf16(simd::Bf16Dot::depth > 1),
      fast_int16(simd::Int16Dot::depth == 2),
      fast_int8(simd::Int8Dot::depth == 4),
      winograd(simd::Fastest<simd::DotFor<float>>::winograd),
      uses_amx(kernels::uses_amx<>) {}

}  // namespace attend::inline ATTEND_ISA::cpu
