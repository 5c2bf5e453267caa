#pragma once

#include <algorithm>
#include <ostream>
#include <sstream>
#include <string>

#include "attend/core/tensor.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// Writes nested brackets, and calls `element` for each value that is shown.
template <class T, int Rank, class Element>
void write_nested(std::ostream& out, TensorView<T, Rank> x, bool shorten, int depth, const Element& element) {
  constexpr Index edge = 3;
  const std::string gap = Rank == 1 ? ", " : ',' + std::string(Rank - 1, '\n') + std::string(depth + 1, ' ');
  out << '[';
  for (Index i = 0; i < x.shape(0); ++i) {
    if (i > 0) out << gap;
    if (shorten && i == edge && x.shape(0) > 2 * edge) {
      out << "..." << gap;
      i = x.shape(0) - edge;
    }
    if constexpr (Rank == 1) {
      element(x(i));
    } else {
      write_nested(out, x[i], shorten, depth + 1, element);
    }
  }
  out << ']';
}

}  // namespace detail

/// Nested brackets with aligned columns, in the stream's number format. Above 1,000 elements, only the ends
/// of each axis are shown.
template <class T, int Rank>
std::ostream& operator<<(std::ostream& out, TensorView<T, Rank> x) {
  if (x.size() == 0) return out << "[]";
  const bool shorten = x.size() > 1000;
  std::ostringstream number;
  number.copyfmt(out);
  number.width(0);
  const auto text = [&](auto value) {
    number.str("");
    if constexpr (std::integral<decltype(value)>) {
      number << +value;  // the plus shows a byte as a number
    } else {
      number << value;
    }
    return number.str();
  };
  std::size_t width = 0;
  std::ostringstream layout;
  detail::write_nested(layout, x, shorten, 0,
                       [&](auto value) { width = std::max(width, text(value).size()); });
  layout.str("");
  detail::write_nested(layout, x, shorten, 0, [&](auto value) {
    layout.width(static_cast<std::streamsize>(width));
    layout << text(value);
  });
  return out << layout.str();
}

template <class T, int Rank>
std::ostream& operator<<(std::ostream& out, const Tensor<T, Rank>& x) {
  return out << x.view();
}

}  // namespace attend::inline ATTEND_ISA
