// The kernels as plain declarations: each is a struct of arguments, which `launch` queues. Pointers are to
// device memory. Whatever the stored type, arithmetic is in float.
#pragma once

#include <array>
#include <cstdint>

#include "attend/backend/adamw_step.hpp"
#include "attend/backend/dropout.hpp"
#include "attend/backend/epilogue.hpp"
#include "attend/cuda/stream.hpp"

namespace attend::cuda {

/// Only `Copy` takes the last two. It reads a `mask` of bools as 0 for true and -infinity for false.
enum class Type : std::uint8_t { f32, bf16, f16, f64, mask };

constexpr Index size_of(Type type) {
  return type == Type::f32 ? 4 : type == Type::f64 ? 8 : type == Type::mask ? 1 : 2;
}

/// Elements at strides. `Data` is void or const void.
template <int Rank, class Data = const void>
struct Strided {
  Data* data = nullptr;
  Type type = Type::f32;
  std::array<Index, Rank> strides{};
};

/// Dense rows.
struct Extent {
  Type type = Type::f32;
  Index rows = 0, columns = 0;
};

/// to = factor * from, converted. A finite double stays finite.
struct Copy {
  std::array<Index, 5> shape{};
  Strided<5> from{};
  Strided<5, void> to{};
  float factor = 1;
};

/// Turns `pairs` pairs of each row of x into y, which may be x, and copies the rest of the row. The second
/// value of pair i reads column i + second of the tables.
struct Rope {
  std::array<Index, 4> shape{};
  Strided<4> x{}, cos{}, sin{};
  Strided<4, void> y{};
  Index pairs = 0, second = 0;
  bool interleaved = false;
  const Index* positions = nullptr;  ///< if any, the tables' index on axis 1 for each of x's
  float direction = 1;               ///< -1 turns back
};

/// Row-major, on cuBLASLt: y [rows, columns] = a b + bias + addend, with `depth` terms in each sum. The
/// addend may be y. A bias has y's type.
struct Gemm {
  Extent extent{};  ///< of y
  Type operands = Type::f32;
  Index depth = 0;
  const void *a = nullptr, *b = nullptr;
  bool a_transposed = false, b_transposed = false;
  const void *bias = nullptr, *addend = nullptr;
  void* y = nullptr;
  bool gelu_tanh = false;  ///< whether y goes through that activation
};

/// y = dropout(activation(x) * gate) + residual. y may be any of the inputs.
struct Finish {
  Extent extent{};
  const void* x = nullptr;
  Activation activation = Activation::none;
  const void* gate = nullptr;
  Dropout dropout{};
  const void* residual = nullptr;
  void* y = nullptr;
};

/// Turns the gradient of a `Finish`'s y into that of its x, in `dx` unless that is null, and adds the sums of
/// its columns to `bias_gradient` unless that is null.
struct FinishBackward {
  Finish forward{};
  const void* dy = nullptr;
  void* dx = nullptr;
  float* bias_gradient = nullptr;
};

/// The rows of an fp32 table that `ids` name.
struct TableRows {
  const float* table = nullptr;
  const TokenId* ids = nullptr;
};

/// y = norm(x + residual + the tables' rows), of those terms that are there. With no gain it is just the sum.
struct Norm {
  Extent extent{};
  const void *x = nullptr, *residual = nullptr;
  std::array<TableRows, 3> lookups{};
  const float *gain = nullptr, *bias = nullptr;
  float epsilon = 0;
  bool centered = true;
  void* y = nullptr;
};

/// For a `Norm` of x alone: writes dx, and adds to the gradients of the gain and bias that are not null.
struct NormBackward {
  Norm forward{};
  const void* dy = nullptr;
  void* dx = nullptr;
  float *gain_gradient = nullptr, *bias_gradient = nullptr;
};

/// y[i] = x[rows[i]]
struct Gather {
  Extent extent{};  ///< of y
  const void* x = nullptr;
  const Index* rows = nullptr;
  void* y = nullptr;
};

/// Adds rows of x to rows of y in a fixed order. Group g is x's rows `sources[starts[g]]` up to
/// `sources[starts[g + 1]]`, which go to y's row `targets[g]`.
struct Scatter {
  Extent extent{};  ///< the type of x, and the number of groups
  const void* x = nullptr;
  const std::int32_t *sources = nullptr, *starts = nullptr, *targets = nullptr;
  Strided<2, void> y{};
};

/// Each row's loss, and its logits' gradient, both times `share`. Binary cross-entropy takes one logit a row.
struct CrossEntropy {
  Extent extent{};
  const void* logits = nullptr;
  const int* labels = nullptr;
  bool binary = false;
  float share = 1;
  float* losses = nullptr;
  void* gradient = nullptr;
};

/// A variable on the device. Its `narrow` copy, if it has one, is what products read.
struct VariablePointers {
  float *values = nullptr, *gradient = nullptr, *mean = nullptr, *mean_square = nullptr;
  void* narrow = nullptr;
  Type narrow_type = Type::f32;
  Index size = 0;
  Index first_piece = 0;  ///< the pieces of the variables before it
};

/// All the variables of a model, in pieces of which each is one block's work.
struct VariableList {
  static constexpr Index piece = 8192;
  const VariablePointers* variables = nullptr;
  Index count = 0, pieces = 0;
};

/// The sum of the squared gradients of each piece.
struct GradientSquares {
  VariableList list{};
  float* sums = nullptr;
};

/// One step of AdamW, which also clears the gradients.
struct Update {
  VariableList list{};
  AdamWStep step{};
};

/// Up to `rows` queries, or keys, of one sequence, from `first`. Query q sees the keys [q + behind, q +
/// ahead) that are below `keys`; those from there to `stored_keys` are padding.
struct AttentionTile {
  static constexpr int rows = 64;
  std::int32_t first = 0, sequence = 0, batch = 0, first_query = 0, first_key = 0;
  std::int32_t queries = 0, keys = 0, stored_keys = 0, behind = 0, ahead = 0;
};

/// What the backward pass needs of one query in one head.
struct alignas(16) QuerySummary {
  float maximum, log2_inverse_total;
  float mean_gradient;  ///< dO . O
  std::uint32_t dropout_key;
};

/// Tensors are [batch, heads, length, size] with contiguous rows, and masks and weights are
/// [sequence, head, query, key]. Each mask is floats to add, of which -infinity hides a key.
struct Attention {
  Strided<4> q{}, k{}, v{};
  Strided<4, void> out{};
  std::int32_t heads = 0, group = 0, size = 0, value_size = 0;
  Index length = 0;  ///< of Q
  const AttentionTile* tiles = nullptr;
  Index tile_count = 0;
  float scale = 1, soft_cap = 0;
  std::array<Strided<4>, 3> masks{};
  std::int32_t mask_count = 0;
  bool hides_keys = false;  ///< by position or by a mask
  Strided<4, void> weights{};
  Dropout dropout{};
  QuerySummary* summaries = nullptr;  ///< [batch, heads, length]
};

/// `forward` is the call that was made, with its summaries. The gradients are added to, or else overwritten.
struct AttentionBackward {
  Attention forward{};
  Strided<4> d_out{};
  Strided<4, void> dq{}, dk{}, dv{};
  bool accumulate = true;
  const AttentionTile* key_tiles = nullptr;
  Index key_tile_count = 0;
};

void launch(const Stream& stream, const Copy& arguments);
void launch(const Stream& stream, const Rope& arguments);
void launch(const Stream& stream, const Gemm& arguments);
void launch(const Stream& stream, const Finish& arguments);
void launch(const Stream& stream, const FinishBackward& arguments);
void launch(const Stream& stream, const Norm& arguments);
void launch(const Stream& stream, const NormBackward& arguments);
void launch(const Stream& stream, const Gather& arguments);
void launch(const Stream& stream, const Scatter& arguments);
void launch(const Stream& stream, const CrossEntropy& arguments);
void launch(const Stream& stream, const GradientSquares& arguments);
void launch(const Stream& stream, const Update& arguments);
void launch(const Stream& stream, const Attention& arguments);
void launch(const Stream& stream, const AttentionBackward& arguments);

}  // namespace attend::cuda
