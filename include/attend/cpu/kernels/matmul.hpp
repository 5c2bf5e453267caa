// The product of two matrices that are each used once. Packing B pays only when enough rows of A share it, so
// few rows read B where it lies.
#pragma once

#include <algorithm>
#include <array>

#include "attend/cpu/kernels/convert.hpp"
#include "attend/cpu/kernels/gemm.hpp"
#include "attend/cpu/kernels/vector_product.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Adds the bias to `count` sums of one row, and stores them.
template <class T>
ATTEND_INLINE void store_sums(const MatmulProblem<T>& p, simd::Vec<Wide<T>> sums, Index row, Index column,
                              Index count) {
  if (p.bias) sums = sums + simd::Vec<Wide<T>>::load(p.bias + column, count);
  sums.store(&p.y(row, column), count);
}

/// `Height` rows of A against the contiguous columns of B from `column`: each sum runs along a vector's
/// lanes.
template <int Height, int Columns, class T>
[[gnu::noinline]] void dot_columns(const MatmulProblem<T>& p, Index row, Index column,
                                   simd::Vec<Wide<T>>* results) {
  using Dot = simd::DotFor<T>;
  using V = simd::Vec<Wide<T>>;
  std::array<const T*, Height> a;
  std::array<const T*, Columns> b;
  for (Index r = 0; r < Height; ++r) a[r] = &p.a(row + r, 0);
  for (Index c = 0; c < Columns; ++c) b[c] = &p.b(0, std::min(column + c, p.b.shape(1) - 1));
  Tile<Dot, Height, Columns> tile;
  tile.clear();
  tile.accumulate_along(a, b, p.a.shape(1));
  tile.each([&](V sum, Index r, Index c) { results[r * V::size + c / V::size] = sum; });
}

/// For B with contiguous columns, as a linear layer's weights are.
template <class T>
void multiply_by_columns(const MatmulProblem<T>& p, Executor& executor) {
  using V = simd::Vec<Wide<T>>;
  constexpr int tile_rows = simd::registers / 8;
  constexpr int tile_columns = std::min<int>(4, V::size);
  const Index rows = p.y.shape(0);
  const Index columns = p.y.shape(1);
  const Index tiles = ceil_div(rows, tile_rows);
  const Index cost = p.a.shape(1) * std::min(columns, V::size) / 4;
  parallel_ranges(executor, ceil_div(columns, V::size) * tiles, cost, [&](Index task, Index end) {
    std::array<V, tile_rows * V::size> sums;
    sums.fill(V::zero());
    for (; task < end; ++task) {
      const Index row = task % tiles * tile_rows;
      const Index column = task / tiles * V::size;
      const Index height = std::min<Index>(tile_rows, rows - row);
      const Index count = std::min(V::size, columns - column);
      for (Index c = 0; c < count; c += tile_columns) {
        with_constant<tile_rows>(height,
                                 [&](auto n) { dot_columns<n, tile_columns>(p, row, column + c, &sums[c]); });
      }
      for (Index r = 0; r < height; ++r) {
        simd::Square<Wide<T>> square;
        std::copy_n(&sums[r * V::size], V::size, square.begin());
        store_sums(p, simd::row_sums<Wide<T>>(square), row + r, column, count);
      }
    }
  });
}

/// `Height` rows of A, in `Wide<T>`, against the panel of B that starts at `column`.
template <int Height, class T>
[[gnu::noinline]] void multiply_panel(const MatmulProblem<T>& p, Rows<const Wide<T>> a, Rows<const T> panel,
                                      Index row, Index column) {
  using Dot = simd::FloatDot<Wide<T>>;
  using V = simd::Vec<Wide<T>>;
  constexpr Index width = Dot::tile_vectors * V::size;
  const PanelColumns<T> y = PanelColumns<T>::of(p.y, column).from(row);
  ATTEND_UNROLL for (Index r = 0; r < Height; ++r) simd::prefetch(y[r], width);
  Tile<Dot, Height, Dot::tile_vectors> tile;
  tile.clear();
  tile.accumulate(a.data() + row * a.stride(0), a.stride(0), 1, panel.data(), panel.stride(0), a.shape(1));
  const Index count = p.y.shape(1) - column;
  if (count >= width && !p.bias) return tile.each([&](V sum, Index r, Index c) { sum.store(y[r] + c); });
  std::array<Wide<T>, Height * width> sums;
  tile.each([&](V sum, Index r, Index c) { sum.store(&sums[r * width + c]); });
  for (Index r = 0; r < Height; ++r) {
    for (Index c = 0; c < std::min(count, width); c += V::size)
      store_sums(p, V::load(&sums[r * width + c]), row + r, column + c, count - c);
  }
}

/// For B with contiguous rows, which is how the micro-kernel reads a panel.
template <class T>
void multiply_by_rows(const MatmulProblem<T>& p, Executor& executor) {
  using Scalar = Wide<T>;
  using Dot = simd::FloatDot<Scalar>;
  using V = simd::Vec<Scalar>;
  constexpr Index width = Dot::tile_vectors * V::size;
  const Index rows = p.y.shape(0);
  const Index columns = p.y.shape(1);
  const Index depth = p.a.shape(1);
  const Index tiles = ceil_div(rows, Dot::tile_rows);

  TensorView<const Scalar, 2> a;
  Scratch<Scalar> widened;
  if constexpr (std::same_as<T, Scalar>) {
    a = p.a;
  } else {
    widened = Scratch<Scalar>(p.a.size());
    convert(Rows<Scalar>(widened.data(), p.a.shape()), p.a);
    a = {widened.data(), p.a.shape()};
  }

  parallel_ranges(executor, ceil_div(columns, width) * tiles, depth * width / 4, [&](Index task, Index end) {
    Scratch<T> gathered(depth * width);
    for (Index count = 0; task < end; task += count) {
      const Index column = task / tiles * width, first = task % tiles * Dot::tile_rows;
      count = std::min(end - task, tiles - task % tiles);
      Rows<const T> panel = p.b.slice(1, column, std::min(width, columns - column));
      // A copy pads the last panel, and keeps one that is read often from crowding a few cache sets.
      if (panel.shape(1) < width || (tiles > 2 && panel.stride(0) != width)) {
        const Rows<T> copy(gathered.data(), {depth, width});
        const auto copy_row = [&, size = panel.shape(1)](T* to, const T* from) {
          ATTEND_UNROLL for (Index c = 0; c < width; c += V::size) V::load(from + c, size - c).store(to + c);
        };
        walk_rows(copy_row, copy, panel);
        panel = copy;
      }
      for (Index row = first; row < std::min(rows, first + count * Dot::tile_rows); row += Dot::tile_rows) {
        with_constant<Dot::tile_rows>(std::min<Index>(Dot::tile_rows, rows - row),
                                      [&](auto height) { multiply_panel<height>(p, a, panel, row, column); });
      }
    }
  });
}

/// Packs B, as a model does with its weights.
template <class T>
void multiply_packed(const MatmulProblem<T>& p, Executor& executor) {
  using Scalar = Wide<T>;
  using Product = VectorProduct<simd::DotFor<T>>;
  const auto bias =
      p.bias ? Parameter<Scalar>::of(Rows<const Scalar>(p.bias, {1, p.b.shape(1)})) : Parameter<Scalar>{};
  gemm<Product>(p.y, p.a, pack_for_one_use<Product>(columns_of(p.b), bias, executor), {}, executor);
}

template <class T>
void matmul(const MatmulProblem<T>& p, Executor& executor) {
  const auto [rows, columns] = p.y.shape();
  const Index depth = p.a.shape(1);
  if (depth == 0) return multiply_by_rows(p, executor);
  if (p.b.stride(1) != 1 && (p.b.stride(0) == 1 || depth == 1)) {
    // Adding up the lanes costs more than packing when the sums are short.
    const bool pack = rows > std::clamp<Index>(depth / 4, 8, 192) && columns >= 16;
    return pack ? multiply_packed(p, executor) : multiply_by_columns(p, executor);
  }
  // Rows of B are nearly packed already, unless the instruction wants pairs along the depth.
  const bool pack = simd::DotFor<T>::depth > 1 ? rows > 48 : rows > 512 && depth > 256;
  pack ? multiply_packed(p, executor) : multiply_by_rows(p, executor);
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
