#pragma once

#include "attend/cpu/dispatch.hpp"

namespace attend::inline ATTEND_ISA::cpu {

template <Real T>
Wide<T> dot(const T* a, const T* b, Index size) {
  return row_kernels<T>().dot(a, b, size);
}

template <Real T>
bool all_finite(const T* x, Index size) {
  return row_kernels<T>().all_finite(x, size);
}

}  // namespace attend::inline ATTEND_ISA::cpu
