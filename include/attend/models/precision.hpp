#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "attend/core/target.hpp"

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

}  // namespace ATTEND_ISA
}  // namespace attend
