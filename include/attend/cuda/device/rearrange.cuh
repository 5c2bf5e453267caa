// Kernels that move values: strided copies, which serve rotate_half and repeat_kv, RoPE, and rows by index.
#pragma once

#include "attend/cuda/device/column_sums.cuh"

namespace attend::cuda {

/// The indices on all axes but the last of row number `row`. It is past the end if the first is.
template <std::size_t Rank>
__device__ std::array<Index, Rank - 1> indices_of(Index row, const std::array<Index, Rank>& shape) {
  std::array<Index, Rank - 1> indices;
#pragma unroll
  for (std::size_t axis = Rank - 2; axis > 0; --axis) indices[axis] = take_axis(row, shape[axis]);
  indices[0] = row;
  return indices;
}

template <std::size_t Count, std::size_t Rank>
__device__ Index offset_of(const std::array<Index, Count>& indices, const std::array<Index, Rank>& strides) {
  Index offset = 0;
#pragma unroll
  for (std::size_t axis = 0; axis < Count; ++axis) offset += indices[axis] * strides[axis];
  return offset;
}

/// Whether a thread copies a pack, and not one value.
constexpr bool copies_packs(const Copy& a) {
  return a.from.strides[4] == 1 && a.to.strides[4] == 1 && a.from.type <= Type::f16 && a.to.type <= Type::f16;
}

__global__ void __launch_bounds__(256) copy_values(const Copy a) {
  const Index step = copies_packs(a) ? pack : 1;
  Index row = thread_number();
  const Index column = take_axis(row, copies_packs(a) ? ceil_div(a.shape[4], pack) : a.shape[4]) * step;
  const auto indices = indices_of(row, a.shape);
  if (indices[0] >= a.shape[0]) return;
  const Index from = offset_of(indices, a.from.strides) + column * a.from.strides[4];
  const Index to = offset_of(indices, a.to.strides) + column * a.to.strides[4];
  if (!copies_packs(a))
    return store(a.to.data, a.to.type, to, a.factor * load(a.from.data, a.from.type, from));
  Floats values = load_pack(a.from.data, a.from.type, from, a.shape[4] - column);
#pragma unroll
  for (float& value : values) value *= a.factor;
  store_pack(a.to.data, a.to.type, to, a.shape[4] - column, values);
}

/// A row's threads each turn a pack of pairs, or copy a pack of the values past them. Rows are contiguous.
constexpr Index threads_per_row(const Rope& a) {
  return ceil_div(a.pairs, pack) + (a.x.data == a.y.data ? 0 : ceil_div(a.shape[3] - 2 * a.pairs, pack));
}

__global__ void __launch_bounds__(256) rotate_pairs(const Rope a) {
  Index row = thread_number();
  const Index pair = take_axis(row, threads_per_row(a)) * pack;
  const auto indices = indices_of(row, a.shape);
  if (indices[0] >= a.shape[0]) return;
  auto places = indices;
  if (a.positions) places[1] = a.positions[indices[1]];
  const auto read = [&](Index column, Index count) {
    return load_pack(a.x.data, a.x.type, offset_of(indices, a.x.strides) + column, count);
  };
  const auto look_up = [&](const Strided<4>& table, Index column) {
    return load_pack(table.data, table.type, offset_of(places, table.strides) + column, a.pairs - pair);
  };
  const auto write = [&](Index column, Index count, const Floats& values) {
    store_pack(a.y.data, a.y.type, offset_of(indices, a.y.strides) + column, count, values);
  };
  if (pair >= a.pairs) {
    const Index column = 2 * a.pairs + pair - round_up(a.pairs, pack);
    return write(column, a.shape[3] - column, read(column, a.shape[3] - column));
  }

  // The two packs that hold these pairs: the first values and the second, or the first pairs and the rest.
  const Index count = a.pairs - pair;
  const Index columns[2] = {a.interleaved ? 2 * pair : pair,
                            a.interleaved ? 2 * pair + pack : a.pairs + pair};
  const Index counts[2] = {a.interleaved ? 2 * count : count, a.interleaved ? 2 * count - pack : count};
  Floats x[2] = {read(columns[0], counts[0]), read(columns[1], counts[1])};
  const Floats cos[2] = {look_up(a.cos, pair), look_up(a.cos, a.second + pair)};
  const Floats sin[2] = {look_up(a.sin, pair), look_up(a.sin, a.second + pair)};
#pragma unroll
  for (int i = 0; i < pack; ++i) {
    const auto turn = [&](float& u, float& v) {
      const float first = u * cos[0][i] - v * (a.direction * sin[0][i]);
      v = v * cos[1][i] + u * (a.direction * sin[1][i]);
      u = first;
    };
    if (a.interleaved) {
      turn(x[2 * i / pack][2 * i % pack], x[2 * i / pack][2 * i % pack + 1]);
    } else {
      turn(x[0][i], x[1][i]);
    }
  }
  write(columns[0], counts[0], x[0]);
  write(columns[1], counts[1], x[1]);
}

__global__ void __launch_bounds__(256) gather_rows(const Gather a) {
  const Index columns = a.extent.columns;
  Index row = thread_number();
  const Index column = take_axis(row, ceil_div(columns, pack)) * pack;
  if (row >= a.extent.rows) return;
  store_pack(a.y, a.extent.type, row * columns + column, columns - column,
             load_pack(a.x, a.extent.type, a.rows[row] * columns + column, columns - column));
}

__global__ void scatter_rows(const Scatter a) {
  const Index columns = a.extent.columns;
  Index group = blockIdx.x;
  const Index column = take_axis(group, ceil_div(columns, 32)) * 32 + threadIdx.x;
  const std::int32_t* sources = a.sources + a.starts[group];
  const float sum = sum_down(column < columns ? a.starts[group + 1] - a.starts[group] : 0, [&](Index i) {
    return load(a.x, a.extent.type, sources[i] * columns + column);
  });
  if (threadIdx.y > 0 || column >= columns) return;
  const Index at = a.targets[group] * a.y.strides[0] + column;
  store(a.y.data, a.y.type, at, load(a.y.data, a.y.type, at) + sum);
}

void launch(const Stream& stream, const Copy& a) {
  const Index rows = a.shape[0] * a.shape[1] * a.shape[2] * a.shape[3];
  run(stream, "a copy", copy_values, threads_for(rows * ceil_div(a.shape[4], copies_packs(a) ? pack : 1)), a);
}

void launch(const Stream& stream, const Rope& a) {
  run(stream, "RoPE", rotate_pairs, threads_for(a.shape[0] * a.shape[1] * a.shape[2] * threads_per_row(a)),
      a);
}

void launch(const Stream& stream, const Gather& a) {
  run(stream, "selecting rows", gather_rows, threads_for(a.extent.rows * ceil_div(a.extent.columns, pack)),
      a);
}

void launch(const Stream& stream, const Scatter& a) {
  run(stream, "adding rows", scatter_rows, blocks_down(a.extent.rows * ceil_div(a.extent.columns, 32), 4), a);
}

}  // namespace attend::cuda
