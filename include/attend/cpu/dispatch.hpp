// Where the table comes from: this file's own compilation of the kernels, or a library that holds them.
#pragma once

#include "attend/cpu/table.hpp"

#ifdef ATTEND_COMPILED_KERNELS
/// The `Table` of the best instruction set that may run. Each file has that type in a namespace of its own.
extern "C" const void* attend_choose_kernels(std::size_t layout, bool plain_product);
#else
#include "attend/cpu/kernels/fill.hpp"
#endif

namespace attend::inline ATTEND_ISA::cpu {

/// One section of the table.
template <class Section>
const Section& table() {
#ifdef ATTEND_COMPILED_KERNELS
  static const Table& chosen =
      *static_cast<const Table*>(attend_choose_kernels(table_layout, ATTEND_WANTS_PLAIN_PRODUCT));
  return chosen;
#else
  static constexpr Section section;
  return section;
#endif
}

template <Real T>
const RowKernels<T>& row_kernels() {
  return table<RowKernels<T>>();
}

template <Multiplicand M>
const Products<Wide<M>>& products() {
  return table<ProductKernels<M>>();
}

}  // namespace attend::inline ATTEND_ISA::cpu
