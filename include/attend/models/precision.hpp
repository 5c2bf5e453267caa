#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "attend/cpu/products.hpp"

namespace attend {

/// The precision of a model's products. Each is made at load from the ordinary checkpoint; see
/// docs/precisions.md. The CPU computes fp16 as fp32, and only the CPU has the integers.
enum class Precision : std::uint8_t { fp32, bf16, fp16, int16, int8 };

/// In the order of their values.
inline constexpr std::array<std::pair<std::string_view, Precision>, 5> precision_names{
    {{"fp32", Precision::fp32},
     {"bf16", Precision::bf16},
     {"fp16", Precision::fp16},
     {"int16", Precision::int16},
     {"int8", Precision::int8}}};

inline namespace ATTEND_ISA {

inline std::string_view precision_name(Precision precision) {
  return precision_names.at(static_cast<std::size_t>(precision)).first;
}

/// A `Precision` that brings its CPU kernels along, so a program that keeps the default compiles only fp32's.
class ChosenPrecision {
 public:
  ChosenPrecision() = default;
  template <std::same_as<Precision> P>
  ChosenPrecision(P precision) : precision_(precision) {
    if (precision == Precision::bf16) narrow_ = cpu::Products<bfloat16>();
    if (precision == Precision::int16) narrow_ = cpu::Products<std::int16_t>();
    if (precision == Precision::int8) narrow_ = cpu::Products<std::int8_t>();
  }

  operator Precision() const { return precision_; }
  /// None for fp32.
  const std::optional<cpu::AnyProducts>& narrow_products() const { return narrow_; }

 private:
  Precision precision_ = Precision::fp32;
  std::optional<cpu::AnyProducts> narrow_;
};

}  // namespace ATTEND_ISA
}  // namespace attend
