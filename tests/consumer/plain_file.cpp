// Tensors cross between this file, compiled with no flags, and avx2_file.cpp.
#include <attend/core/tensor.hpp>
#include <cstdio>

attend::Tensor<float, 2> ones_from_avx2(attend::Index rows);
void destroy_in_avx2(attend::Tensor<float, 2>& tensor);

int main() {
  if (!__builtin_cpu_supports("avx2")) {
    std::puts("Skipped: the processor has no AVX2");
    return 0;
  }
  for (const attend::Index rows : {1, 3, 100, 100'000}) {
    const attend::Tensor<float, 2> ones = ones_from_avx2(rows);
    if (std::count(ones.data(), ones.data() + rows * 8, 1.0F) != rows * 8) return 1;
    attend::Tensor<float, 2> copy = ones;
    destroy_in_avx2(copy);
  }
}
