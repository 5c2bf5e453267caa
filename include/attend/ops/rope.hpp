#pragma once

#include <utility>

#include "attend/cpu/rope.hpp"
#include "attend/ops/operands.hpp"
#include "attend/ops/rope_options.hpp"

namespace attend::inline ATTEND_ISA {

/// How tables of cos and sin meet the heads that they rotate. In either pairing, pair i reads column i of a
/// table for its first value, and column i + rotary_size / 2 for its second.
struct RotaryOptions {
  /// Where the tables gain the heads' axis: 1 for [batch, heads, length, size] and 2 for
  /// [batch, length, heads, size].
  int unsqueeze_dim = 1;
  /// As in RopeOptions.
  Index rotary_size = 0;
  bool interleaved = false;
  /// The tables have one column for each pair, which both of its values read.
  bool half_width = false;
};

namespace rope_call {

/// Tables as [batch, length, width] with the heads' axis added. Tables of rank 2 serve every sequence.
template <class T, int Rank>
TensorView<const T, 4> with_heads(TensorView<const T, Rank> table, int unsqueeze_dim) {
  static_assert(Rank == 2 || Rank == 3, "cos and sin are [length, width] or [batch, length, width]");
  if constexpr (Rank == 2) {
    return with_heads(table.unsqueeze(0), unsqueeze_dim);
  } else {
    return table.unsqueeze(unsqueeze_dim);
  }
}

template <Real T, Real Table>
cpu::RopePairs checked_pairs(const char* op, TensorView<T, 4> out, TensorView<const T, 4> x,
                             TensorView<const Table, 4> cos, TensorView<const Table, 4> sin,
                             const RotaryOptions& options) {
  const Index size = detail::checked_rotary_size(op, x.shape(-1), options.rotary_size);
  Shape<4> expected = x.shape();
  expected.back() = options.half_width ? size / 2 : size;
  if (cos.shape(-1) != expected.back() || sin.shape() != cos.shape()) {
    throw ArgumentError(op, ": cos is ", shape_text(cos.shape()), " and sin is ", shape_text(sin.shape()),
                        ", expected one shape with a width of ", expected.back());
  }
  if (options.unsqueeze_dim != 1 && options.unsqueeze_dim != 2) {
    throw ArgumentError(op, ": got an unsqueeze_dim of ", options.unsqueeze_dim, ", expected 1 or 2");
  }
  const int axis = 3 - options.unsqueeze_dim;  // the length's, which never broadcasts
  if (cos.shape(axis) != x.shape(axis)) {
    throw ArgumentError(op, ": the tables have ", cos.shape(axis), " positions, but ", shape_text(x.shape()),
                        " has a length of ", x.shape(axis));
  }
  cos.broadcast(expected, op);
  operands::check_output(op, out, x.shape());
  return {size / 2, options.interleaved};
}

}  // namespace rope_call

/// The second half of each row, negated, and then the first. The second half of an odd row is the longer.
void rotate_half_into(TensorLike auto&& out, const TensorLike auto& x,
                      Executor& executor = default_executor()) {
  const auto rotate = cpu::row_kernels<ScalarOf<decltype(x)>>().rotate_half;
  operands::map("rotate_half", attend::view(out), const_view(x), operands::Accepts::rows, executor,
                [&](auto to, auto from) { cpu::for_each_block(executor, rotate, to, from); });
}

auto rotate_half(const TensorLike auto& x, Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::rotate_half_into(out, x, executor);
  return out;
}

/// x * cos + rotate_half(x) * sin, for x of rank 4. The tables are [length, width] or [batch, length, width],
/// of any real type.
void apply_rope_into(TensorLike auto&& out, const TensorLike auto& x, const TensorLike auto& cos,
                     const TensorLike auto& sin, const RotaryOptions& options = {},
                     Executor& executor = default_executor(), const char* op = "apply_rope") {
  using operands::Accepts;
  const auto y = attend::view(out);
  const operands::Input c(rope_call::with_heads(const_view(cos), options.unsqueeze_dim), Accepts::rows,
                          executor, y);
  const operands::Input s(rope_call::with_heads(const_view(sin), options.unsqueeze_dim), Accepts::rows,
                          executor, y);
  const cpu::RopePairs pairs = rope_call::checked_pairs(op, y, const_view(x), *c, *s, options);
  operands::map(op, y, const_view(x), Accepts::rows_in_place, executor,
                [&](auto to, auto from) { cpu::rope(to, from, *c, *s, pairs, executor); });
}

auto apply_rope(const TensorLike auto& x, const TensorLike auto& cos, const TensorLike auto& sin,
                const RotaryOptions& options = {}, Executor& executor = default_executor()) {
  auto out = operands::result(x);
  attend::apply_rope_into(out, x, cos, sin, options, executor);
  return out;
}

/// `apply_rope` on both Q and K, which may differ in their number of heads.
void apply_rotary_pos_emb_into(TensorLike auto&& q_out, TensorLike auto&& k_out, const TensorLike auto& q,
                               const TensorLike auto& k, const TensorLike auto& cos,
                               const TensorLike auto& sin, const RotaryOptions& options = {},
                               Executor& executor = default_executor()) {
  constexpr const char* op = "apply_rotary_pos_emb";
  const auto first = attend::view(q_out);
  // K's turn comes second, so it is checked now, and what it reads is kept from the first output.
  rope_call::checked_pairs(op, attend::view(k_out), const_view(k),
                           rope_call::with_heads(const_view(cos), options.unsqueeze_dim),
                           rope_call::with_heads(const_view(sin), options.unsqueeze_dim), options);
  const operands::Input keys(const_view(k), operands::Accepts::any_strides, executor, first);
  const operands::Input c(const_view(cos), operands::Accepts::rows, executor, first);
  const operands::Input s(const_view(sin), operands::Accepts::rows, executor, first);
  attend::apply_rope_into(first, const_view(q), *c, *s, options, executor, op);
  attend::apply_rope_into(attend::view(k_out), *keys, *c, *s, options, executor, op);
}

auto apply_rotary_pos_emb(const TensorLike auto& q, const TensorLike auto& k, const TensorLike auto& cos,
                          const TensorLike auto& sin, const RotaryOptions& options = {},
                          Executor& executor = default_executor()) {
  std::pair out(operands::result(q), operands::result(k));
  attend::apply_rotary_pos_emb_into(out.first, out.second, q, k, cos, sin, options, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
