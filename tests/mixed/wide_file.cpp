// Compiled for AVX-512.
#include "calls.hpp"

Answers wide_answers(const std::string& models, attend::TensorView<const float, 4> x) {
  return answers(models, x);
}

void destroy_in_wide_file(Heads& tensor) { tensor = {}; }
