// Operations that move elements, of any type, without changing them.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "attend/ops/operands.hpp"

namespace attend::inline ATTEND_ISA {
namespace rearrange_call {

/// Copies `arrange(x)`, a view of x, into `out`.
template <class T, int Rank, int From, class Arrange>
void copy(TensorView<T, Rank> out, TensorView<const T, From> x, Executor& executor, const Arrange& arrange) {
  const operands::Input from(x, operands::Accepts::any_strides, executor, out);
  cpu::copy(arrange(*from), out, executor);
}

/// `sizes` with its -1, if it has one, worked out so that it holds as many elements as x.
template <class T, int From, std::size_t Rank>
std::array<Index, Rank> resolve(TensorView<T, From> x, const std::array<Index, Rank>& sizes) {
  std::array<Index, Rank> shape = sizes;
  const auto open = std::find(shape.begin(), shape.end(), -1);
  if (open != shape.end()) *open = 1;
  Index known = 1;
  bool fits = true;
  for (const Index size : shape) {
    fits = fits && size >= 0 && known <= std::numeric_limits<Index>::max() / std::max<Index>(size, 1);
    if (fits) known *= size;
  }
  if (!fits || (open == shape.end() ? known != x.size() : known == 0 || x.size() % known != 0)) {
    throw ArgumentError("reshape: the ", x.size(), " elements of ", shape_text(x.shape()), " do not fit ",
                        shape_text(sizes));
  }
  if (open != shape.end()) *open = x.size() / known;
  return shape;
}

inline Shape<4> repeated_shape(Shape<4> shape, Index n_rep) {
  if (n_rep < 1 || shape[1] > std::numeric_limits<Index>::max() / n_rep) {
    throw ArgumentError("repeat_kv: cannot repeat ", shape[1], " heads ", n_rep, " times");
  }
  shape[1] *= n_rep;
  return shape;
}

/// The output of `repeat_kv`, checked, as [batch, kv_heads, n_rep, length, size].
template <class T>
TensorView<T, 5> grouped_heads(TensorView<T, 4> y, const Shape<4>& input, Index n_rep) {
  operands::check_output("repeat_kv", y, repeated_shape(input, n_rep));
  return {y.data(),
          {input[0], input[1], n_rep, input[2], input[3]},
          {y.stride(0), y.stride(1) * n_rep, y.stride(1), y.stride(2), y.stride(3)}};
}

template <std::integral Id, int Rank, class T>
Shape<Rank + 1> embedded_shape(TensorView<const Id, Rank> ids, TensorView<const T, 2> table) {
  Shape<Rank + 1> shape = ids.unsqueeze(-1).shape();
  shape.back() = table.shape(1);
  return shape;
}

}  // namespace rearrange_call

/// A copy of x with two axes swapped. `TensorView::transpose` swaps them without a copy.
void transpose_into(TensorLike auto&& out, const TensorLike auto& x, int a = -2, int b = -1,
                    Executor& executor = default_executor()) {
  const auto swapped = const_view(x).transpose(a, b);
  operands::check_output("transpose", attend::view(out), swapped.shape());
  rearrange_call::copy(attend::view(out), swapped, executor, std::identity{});
}

auto transpose(const TensorLike auto& x, int a = -2, int b = -1, Executor& executor = default_executor()) {
  auto out = operands::result(x, const_view(x).transpose(a, b).shape());
  attend::transpose_into(out, x, a, b, executor);
  return out;
}

/// The elements of a contiguous x under another shape, without a copy. One size may be -1.
template <std::size_t Rank>
auto reshape_view(TensorLike auto&& x, const Index (&shape)[Rank]) {
  const auto all = attend::view(x);
  if (!all.contiguous()) {
    throw ArgumentError("reshape_view: ", shape_text(all.shape()), " with the strides ",
                        shape_text(all.strides()), " is not contiguous; reshape makes a copy");
  }
  using Element = std::remove_pointer_t<decltype(all.data())>;
  return TensorView<Element, static_cast<int>(Rank)>(all.data(),
                                                     rearrange_call::resolve(all, std::to_array(shape)));
}

/// The elements of x, in row-major order, under the shape of `out`.
void reshape_into(TensorLike auto&& out, const TensorLike auto& x, Executor& executor = default_executor()) {
  const auto y = attend::view(out);
  const auto from = const_view(x);
  operands::check_output("reshape", y, rearrange_call::resolve(from, y.shape()));
  using Flat = TensorView<ScalarOf<decltype(x)>, rank_of<decltype(x)>>;
  if (y.contiguous())
    return rearrange_call::copy(Flat(y.data(), from.shape()), from, executor, std::identity{});
  auto dense = operands::result(x, y.shape());
  cpu::copy(from, Flat(dense.data(), from.shape()), executor);
  cpu::copy(const_view(dense), y, executor);
}

/// One size may be -1.
template <std::size_t Rank>
auto reshape(const TensorLike auto& x, const Index (&shape)[Rank], Executor& executor = default_executor()) {
  auto out = operands::result(x, rearrange_call::resolve(const_view(x), std::to_array(shape)));
  attend::reshape_into(out, x, executor);
  return out;
}

/// [batch, kv_heads, length, size] becomes [batch, kv_heads * n_rep, length, size], with the copies of a head
/// next to each other. Attention needs no such copy.
void repeat_kv_into(TensorLike auto&& out, const TensorLike auto& x, Index n_rep,
                    Executor& executor = default_executor()) {
  const auto grouped = rearrange_call::grouped_heads(attend::view(out), const_view(x).shape(), n_rep);
  rearrange_call::copy(grouped, const_view(x), executor,
                       [&](auto from) { return from.unsqueeze(2).broadcast(grouped.shape()); });
}

auto repeat_kv(const TensorLike auto& x, Index n_rep, Executor& executor = default_executor()) {
  auto out = operands::result(x, rearrange_call::repeated_shape(const_view(x).shape(), n_rep));
  attend::repeat_kv_into(out, x, n_rep, executor);
  return out;
}

/// The rows of `table` [count, width] that the integers `ids` name. The result is [ids' axes..., width].
void embedding_into(TensorLike auto&& out, const TensorLike auto& ids, const TensorLike auto& table,
                    Executor& executor = default_executor()) {
  using Id = ScalarOf<decltype(ids)>;
  using T = ScalarOf<decltype(table)>;
  const auto y = attend::view(out);
  operands::check_output("embedding", y, rearrange_call::embedded_shape(const_view(ids), const_view(table)));
  const operands::Input chosen(const_view(ids).unsqueeze(-1), operands::Accepts::any_strides, executor, y);
  const operands::Input source(const_view(table), operands::Accepts::any_strides, executor, y);
  const TensorView<const T, 2> rows = *source;
  const auto check = [count = rows.shape(0)](const Id* id) {
    if (std::cmp_less(*id, 0) || std::cmp_greater_equal(*id, count)) {
      throw ArgumentError("embedding: got the id ", +*id, " for a table of ", count, " rows");
    }
  };
  cpu::for_each_row(executor, check, *chosen);
  const auto gather = [rows, width = rows.shape(1)](T* to, const Id* id) {
    if (rows.stride(1) == 1) {
      std::copy_n(&rows(*id, 0), width, to);
    } else {
      for (Index i = 0; i < width; ++i) to[i] = rows(*id, i);
    }
  };
  operands::write(y, executor, [&](auto to) { cpu::for_each_row(executor, gather, to, *chosen); });
}

auto embedding(const TensorLike auto& ids, const TensorLike auto& table,
               Executor& executor = default_executor()) {
  auto out = operands::result(table, rearrange_call::embedded_shape(const_view(ids), const_view(table)));
  attend::embedding_into(out, ids, table, executor);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
