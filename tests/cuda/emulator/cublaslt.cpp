// Stands in for cuBLASLt: D = alpha op(A) op(B) + beta C + bias, or its GELU, column-major, in
// CUBLAS_COMPUTE_32F.
#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "blocks.hpp"
#include "device.hpp"
#include "emulator.hpp"
#include "instructions.hpp"
#include "runtime.hpp"
#include "tiles.hpp"

struct cublasLtContext {};  // NOLINT(readability-identifier-naming)

namespace attend::emulator {
namespace {

struct Layout {
  cudaDataType type;
  std::int64_t rows, columns, leading;

  std::int64_t value_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  std::int64_t bytes() const { return columns == 0 ? 0 : ((columns - 1) * leading + rows) * value_bytes(); }
};

struct Operation {
  std::int32_t transposed[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;

  bool biased() const {
    return epilogue == CUBLASLT_EPILOGUE_BIAS || epilogue == CUBLASLT_EPILOGUE_GELU_BIAS;
  }
  bool gelu() const { return epilogue == CUBLASLT_EPILOGUE_GELU || epilogue == CUBLASLT_EPILOGUE_GELU_BIAS; }

  float activated(float x) const {
    return gelu() ? x / 2 * (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x))) : x;
  }
};

/// It is also the algorithm, which relies on all that it was promised.
struct Preference {
  std::uint64_t workspace = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::uint32_t alignments[4] = {256, 256, 256, 256};
};

template <class T, class Opaque>
T read(const Opaque* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <class T, class Opaque>
cublasStatus_t write(Opaque* to, const T& value) {
  static_assert(sizeof(T) <= sizeof(Opaque));
  std::memcpy(to, &value, sizeof(T));
  return CUBLAS_STATUS_SUCCESS;
}

/// The library takes a value only in its attribute's own size.
template <class T>
bool assign(T& attribute, const void* value, std::size_t bytes) {
  if (value && bytes == sizeof(T)) std::memcpy(&attribute, value, bytes);
  return value && bytes == sizeof(T);
}

cublasStatus_t check(const Operation& operation, const Layout& a, const Layout& b, const Layout& c,
                     const Layout& d) {
  const bool turn_a = operation.transposed[0] != CUBLAS_OP_N, turn_b = operation.transposed[1] != CUBLAS_OP_N;
  if ((turn_a ? a.columns : a.rows) != d.rows || (turn_b ? b.rows : b.columns) != d.columns ||
      (turn_a ? a.rows : a.columns) != (turn_b ? b.columns : b.rows) || c.rows != d.rows ||
      c.columns != d.columns)
    return CUBLAS_STATUS_INVALID_VALUE;
  for (const Layout* layout : {&a, &b, &c, &d}) {
    const bool broadcast = layout == &c && c.leading == 0;
    if (!broadcast && layout->leading < std::max<std::int64_t>(layout->rows, 1))
      return CUBLAS_STATUS_INVALID_VALUE;
  }
  const bool known = a.type == CUDA_R_32F || a.type == CUDA_R_16BF || a.type == CUDA_R_16F;
  const bool types =
      known && b.type == a.type && c.type == d.type && (d.type == a.type || d.type == CUDA_R_32F);
  // The library is reported to have no bias kernel for a single output.
  const bool epilogue = operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                        ((operation.biased() || operation.gelu()) && d.rows > 1);
  return types && epilogue ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

bool fits(const void* data, const Layout& layout, std::uint32_t alignment) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data) | layout.leading * layout.value_bytes();
  return layout.bytes() == 0 || (is_allocated(data, layout.bytes()) &&
                                 bits % std::max<std::int64_t>(alignment, layout.value_bytes()) == 0);
}

// The loops need no sanitizer, since `fits` has checked the bounds.

/// As dense columns.
ATTEND_UNSANITIZED void widen(const void* data, const Layout& layout, bool transposed, float* to) {
  const float* value_of = values_of(layout.type == CUDA_R_16F ? Narrow::f16 : Narrow::bf16);
  for (std::int64_t column = 0; column < layout.columns; ++column) {
    for (std::int64_t row = 0, at = column * layout.leading; row < layout.rows; ++row, ++at) {
      to[transposed ? row * layout.columns + column : column * layout.rows + row] =
          layout.type == CUDA_R_32F ? static_cast<const float*>(data)[at]
                                    : value_of[static_cast<const std::uint16_t*>(data)[at]];
    }
  }
}

std::vector<float> floats_of(const void* data, const Layout& layout, bool transposed = false) {
  require(layout.bytes() == 0 || is_allocated(data, layout.bytes()),
          "a graph's product reads memory that was freed");
  std::vector<float> values(layout.rows * layout.columns + 3);
  widen(data, layout, transposed, values.data());
  return values;
}

/// sums = a b, for one column b. It takes four rows at once, so `a` and `sums` have three values to spare.
ATTEND_UNSANITIZED void combine(const float* a, const float* b, std::int64_t rows, std::int64_t depth,
                                float* sums) {
  for (std::int64_t row = 0; row < rows; row += 4) {
    Four sum = {}, terms;
    for (std::int64_t k = 0; k < depth; ++k) {
      std::memcpy(&terms, a + k * rows + row, sizeof(terms));
      sum += terms * b[k];
    }
    std::memcpy(sums + row, &sum, sizeof(sum));
  }
}

void store(void* data, cudaDataType type, std::int64_t at, float value) {
  if (type == CUDA_R_32F) static_cast<float*>(data)[at] = value;
  if (type == CUDA_R_16BF) static_cast<__nv_bfloat16*>(data)[at] = value;
  if (type == CUDA_R_16F) static_cast<__half*>(data)[at] = value;
}

}  // namespace
}  // namespace attend::emulator

using namespace attend::emulator;

const char* cublasLtGetStatusString(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return "success";
  if (status == CUBLAS_STATUS_INVALID_VALUE) return "invalid value";
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported" : "not initialized";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* library) {
  if (!settings().has_gpu) return CUBLAS_STATUS_NOT_INITIALIZED;
  *library = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t library) {
  delete library;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t, cudaDataType type,
                                                 uint64_t rows, uint64_t columns, int64_t leading) {
  return write(layout, Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t operation, size_t,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  return compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F ? write(operation, Operation{})
                                                              : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t to, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  auto operation = read<Operation>(to);
  const bool done = (name == CUBLASLT_MATMUL_DESC_TRANSA && assign(operation.transposed[0], value, bytes)) ||
                    (name == CUBLASLT_MATMUL_DESC_TRANSB && assign(operation.transposed[1], value, bytes)) ||
                    (name == CUBLASLT_MATMUL_DESC_EPILOGUE && assign(operation.epilogue, value, bytes)) ||
                    (name == CUBLASLT_MATMUL_DESC_BIAS_POINTER && assign(operation.bias, value, bytes));
  return done ? write(to, operation) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference, size_t) {
  return write(preference, Preference{});
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t to,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  auto preference = read<Preference>(to);
  const unsigned matrix = name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  const bool done =
      (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES && assign(preference.workspace, value, bytes)) ||
      (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK && assign(preference.reductions, value, bytes)) ||
      (matrix < 4 && assign(preference.alignments[matrix], value, bytes));
  return done ? write(to, preference) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  if (!library) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (wanted <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  const std::lock_guard lock(device().mutex);
  const auto left = read<Layout>(a), right = read<Layout>(b);
  if (device().product_shapes.insert({left.rows, left.columns, right.rows, right.columns}).second)
    ++device().counts.product_shapes;
  const auto promised = read<Preference>(preference);
  results[0] = {};
  results[0].state =
      check(read<Operation>(operation), read<Layout>(a), read<Layout>(b), read<Layout>(c), read<Layout>(d));
  results[0].workspaceSize = promised.workspace;
  write(&results[0].algo, promised);
  *found = results[0].state == CUBLAS_STATUS_SUCCESS ? 1 : 0;
  return results[0].state;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* algorithm,
                                       cublasLtMatmulHeuristicResult_t* result) {
  result->workspaceSize = read<Preference>(algorithm).workspace;
  return check(read<Operation>(operation), read<Layout>(a), read<Layout>(b), read<Layout>(c),
               read<Layout>(d));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t library, cublasLtMatmulDesc_t description,
                              const void* alpha_pointer, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta_pointer,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  if (!library) return CUBLAS_STATUS_NOT_INITIALIZED;
  const auto operation = read<Operation>(description);
  const auto of_a = read<Layout>(a_layout), of_b = read<Layout>(b_layout), of_c = read<Layout>(c_layout),
             of_d = read<Layout>(d_layout);
  if (const auto status = check(operation, of_a, of_b, of_c, of_d); status != CUBLAS_STATUS_SUCCESS)
    return status;

  const auto promised = algorithm ? read<Preference>(algorithm) : Preference{};
  const float alpha = read<float>(alpha_pointer), beta = read<float>(beta_pointer);
  const bool biased = operation.biased();
  const Layout of_bias{of_d.type, of_d.rows, 1, of_d.rows};
  if (workspace_bytes < promised.workspace || reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0 ||
      (workspace_bytes > 0 && !is_allocated(workspace, workspace_bytes)) ||
      (c == d && of_c.leading != of_d.leading) || !fits(a, of_a, promised.alignments[0]) ||
      !fits(b, of_b, promised.alignments[1]) || (beta != 0 && !fits(c, of_c, promised.alignments[2])) ||
      !fits(d, of_d, promised.alignments[3]) || (biased && !fits(operation.bias, of_bias, 1)) ||
      (of_a.bytes() > 0 && (d == a || d == b)))
    return CUBLAS_STATUS_INVALID_VALUE;

  const cudaError_t status = queue_product(stream, [=] {
    const bool turn_a = operation.transposed[0] != CUBLAS_OP_N;
    const std::int64_t rows = of_d.rows, depth = turn_a ? of_a.rows : of_a.columns;
    const auto left = floats_of(a, of_a, turn_a),
               right = floats_of(b, of_b, operation.transposed[1] != CUBLAS_OP_N);
    const auto addend = beta != 0 ? floats_of(c, of_c) : std::vector<float>(rows * of_d.columns);
    const auto bias = biased ? floats_of(operation.bias, of_bias) : std::vector<float>(rows);
    std::vector<float> sums(rows + 3);
    for (std::int64_t column = 0; column < of_d.columns; ++column) {
      combine(left.data(), right.data() + column * depth, rows, depth, sums.data());
      for (std::int64_t row = 0; row < rows; ++row)
        store(d, of_d.type, column * of_d.leading + row,
              operation.activated(alpha * sums[row] + beta * addend[column * rows + row] + bias[row]));
    }
  });
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}
