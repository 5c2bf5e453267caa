// A matrix of floats in NumPy's format 1.0: a header, and then the rows.
#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string>

#include "attend/core/error.hpp"

namespace attend::cli {

static_assert(std::endian::native == std::endian::little);

/// It has one length for any shape, so it can be written again as rows are added.
inline std::string npy_header(std::size_t rows, std::size_t columns) {
  constexpr char description_bytes = 118;  // so that the rows start at byte 128
  std::string description =
      concat("{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  description.resize(description_bytes - 1, ' ');
  return concat("\x93NUMPY", '\1', '\0', description_bytes, '\0', description, '\n');
}

inline std::string npy_row(std::span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace attend::cli
