// The cuBLASLt wrapper. The library is column-major, where a row-major matrix reads as its transpose, so it
// is asked for y' = b' a'.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "attend/cuda/device/finish.cuh"

namespace attend::cuda {

inline constexpr std::size_t workspace_bytes = 32 << 20;  // as NVIDIA advises for Hopper

inline cudaDataType_t library_type(Type type) {
  return type == Type::f32 ? CUDA_R_32F : type == Type::bf16 ? CUDA_R_16BF : CUDA_R_16F;
}

/// Of a dense row-major matrix.
inline cublasLtMatrixLayoutOpaque_t layout_of(Type type, Index rows, Index columns, bool transposed = false) {
  if (transposed) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t layout{};
  check(cublasLtMatrixLayoutInit(&layout, library_type(type), columns, rows, columns), "describing a matrix");
  return layout;
}

/// The greatest power of two, up to 256, that divides the address of every row.
inline std::uint32_t alignment_of(const void* data, Type type, Index columns) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data) | (columns * size_of(type)) | 256;
  return static_cast<std::uint32_t>(bits & (~bits + 1));
}

inline cublasLtMatmulDescOpaque_t operation_of(const Gemm& g) {
  cublasLtMatmulDescOpaque_t operation{};
  check(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F),
        "describing a product");  // no TF32
  const auto set = [&](cublasLtMatmulDescAttributes_t name, const auto& value) {
    check(cublasLtMatmulDescSetAttribute(&operation, name, &value, sizeof(value)), "describing a product");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, g.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, g.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (g.bias) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, g.gelu_tanh ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, g.bias);
  } else if (g.gelu_tanh) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU);
  }
  return operation;
}

inline cublasLtMatmulPreferenceOpaque_t preference_of(const Gemm& g) {
  const auto [type, rows, columns] = g.extent;
  cublasLtMatmulPreferenceOpaque_t preference{};
  check(cublasLtMatmulPreferenceInit(&preference), "describing a product");
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, const auto& value) {
    check(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof(value)),
          "describing a product");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
  // The other ways to split a sum round its parts to y's type.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
      alignment_of(g.b, g.operands, g.b_transposed ? g.depth : columns));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      alignment_of(g.a, g.operands, g.a_transposed ? rows : g.depth));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(g.addend ? g.addend : g.y, type, columns));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
      std::min(alignment_of(g.y, type, columns), alignment_of(g.bias, type, columns)));
  return preference;
}

/// One for each GPU, and never destroyed, which would wait for the whole GPU and spoil any graph's capture.
inline cublasLtHandle_t library_of(int device) {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, cublasLtHandle_t>;
  const std::lock_guard lock(mutex);
  if (!handles[device]) check(cublasLtCreate(&handles[device]), "starting");
  return handles[device];
}

/// A product in the library's terms.
struct Product {
  explicit Product(const Gemm& g)
      : operation(operation_of(g)),
        preference(preference_of(g)),
        a(layout_of(g.operands, g.extent.rows, g.depth, g.a_transposed)),
        b(layout_of(g.operands, g.depth, g.extent.columns, g.b_transposed)),
        y(layout_of(g.extent.type, g.extent.rows, g.extent.columns)) {}

  /// The library's first choice, if it has a kernel at all.
  std::optional<cublasLtMatmulAlgo_t> best_kernel(cublasLtHandle_t library) {
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(library, &operation, &b, &a, &y, &y, &preference, 1, &best, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return std::nullopt;
    check(status, "choosing a kernel");
    return found > 0 ? std::optional(best.algo) : std::nullopt;
  }

  bool runs_on(cublasLtHandle_t library, const cublasLtMatmulAlgo_t& kernel) {
    cublasLtMatmulHeuristicResult_t needs{};
    return cublasLtMatmulAlgoCheck(library, &operation, &b, &a, &y, &y, &kernel, &needs) ==
               CUBLAS_STATUS_SUCCESS &&
           needs.workspaceSize <= workspace_bytes;
  }

  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatrixLayoutOpaque_t a, b, y;
};

/// The tokens are the rows of `a` as it is stored.
inline Gemm with_coarse_tokens(Gemm g) {
  Index& tokens = g.a_transposed ? g.depth : g.extent.rows;
  if (tokens > 256) tokens = coarse(tokens);
  return g;
}

/// Returns false, with nothing queued, if the library has no kernel for it, as for a layer of one output with
/// a bias. Choosing a kernel and loading it take far longer than a product, so like sizes share one.
inline bool multiply(Queue& queue, cudaStream_t handle, const Gemm& g) {
  cublasLtHandle_t library = library_of(queue.device);
  Product p(g);
  auto kernel = Product(with_coarse_tokens(g)).best_kernel(library);
  if (!kernel || !p.runs_on(library, *kernel)) kernel = p.best_kernel(library);
  if (!kernel) return false;

  const std::lock_guard lock(queue.products);
  if (!queue.workspace) queue.workspace = queue.allocate(workspace_bytes);
  const float alpha = 1, beta = g.addend ? 1 : 0;
  check(cublasLtMatmul(library, &p.operation, &alpha, g.b, &p.b, g.a, &p.a, &beta, g.addend ? g.addend : g.y,
                       &p.y, g.y, &p.y, &*kernel, queue.workspace, workspace_bytes, handle),
        "multiplying");
  return true;
}

/// y = bias + addend
__global__ void __launch_bounds__(256) add_bias(const Gemm g) {
  const Type type = g.extent.type;
  const Index at = thread_number();
  if (at < g.extent.rows * g.extent.columns)
    store(g.y, type, at,
          load(g.bias, type, at % g.extent.columns) + (g.addend ? load(g.addend, type, at) : 0));
}

void launch(const Stream& stream, const Gemm& g) {
  if (g.extent.rows == 0 || g.extent.columns == 0 || (g.depth == 0 && g.addend == g.y)) return;
  if (g.depth == 0) throw ArgumentError("on a GPU, a linear layer needs at least one input and one output");
  submit(stream, [&](cudaStream_t handle) {
    if (multiply(stream.queue(), handle, g)) return;
    Gemm bare = g;
    bare.bias = nullptr, bare.gelu_tanh = false;
    if (g.bias) {
      run(stream, "adding a bias", add_bias, threads_for(g.extent.rows * g.extent.columns), g);
      bare.addend = g.y;
    }
    if (!multiply(stream.queue(), handle, bare)) check(CUBLAS_STATUS_NOT_SUPPORTED, "choosing a kernel");
    if (g.gelu_tanh)
      launch(stream, Finish{.extent = g.extent, .x = g.y, .activation = Activation::gelu_tanh, .y = g.y});
  });
}

}  // namespace attend::cuda
