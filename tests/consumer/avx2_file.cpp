// Compiled with -mavx2, and linked with plain_file.cpp.
#include <attend/core/tensor.hpp>

attend::Tensor<float, 2> ones_from_avx2(attend::Index rows) {
  attend::Tensor<float, 2> tensor(rows, 8);
  std::fill_n(tensor.data(), rows * 8, 1.0F);
  return tensor;
}

void destroy_in_avx2(attend::Tensor<float, 2>& tensor) { tensor = {}; }
