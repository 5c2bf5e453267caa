// Eigen, and the scalar types that operations accept.
#pragma once

// g++ 12 warns about its own AVX-512 header wherever that is inlined.
#if defined(__AVX512F__) && defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

// Eigen 3.4 has unused variables, which warn where it is not a system header, as with pkg-config.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-variable"
#include <Eigen/Core>
#pragma GCC diagnostic pop

#include <concepts>
#include <cstdint>
#include <type_traits>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "attend masks with infinity: add -fno-finite-math-only after -ffast-math or -Ofast"
#endif

namespace attend {

using bfloat16 = Eigen::bfloat16;
using half = Eigen::half;

template <class T>
concept Real =
    std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, bfloat16> || std::same_as<T, half>;

/// The types that a linear layer can multiply in.
template <class T>
concept Multiplicand = Real<T> || std::same_as<T, std::int16_t> || std::same_as<T, std::int8_t>;

/// The type that sums of T are kept in: the narrow types accumulate in float.
template <class T>
using Wide = std::conditional_t<std::same_as<std::remove_const_t<T>, double>, double, float>;

}  // namespace attend
