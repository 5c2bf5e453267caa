// One head of one sequence as a block sees it: where its rows lie, and which keys each query sees.
//
// The attention kernels are written over an engine, which multiplies tiles of 64 x 64. A block owns 64 rows,
// while tiles of the other side stream past. A thread holds a `Patch` of a tile: the values at `row(i)` and
// `column(j)`, where `lanes` neighbouring threads share a row.
#pragma once

#include "attend/cuda/device/values.cuh"

namespace attend::cuda {

inline constexpr int tile = AttentionTile::rows;

/// `count` rows of `size` values. Those past either end read as zero.
struct Rows {
  const char* data;
  Type type;
  Index stride;  ///< in bytes
  int count, size;

  __device__ const char* at(int row) const { return data + row * stride; }
  __device__ Rows from(int first) const { return {at(first), type, stride, count - first, size}; }
};

/// A tile's rows, and the slot of shared memory that an engine may fetch them to.
struct Operand {
  Rows rows;
  int slot;
};

struct Range {
  int begin, end;
};

/// Calls `f(i, j)` for each value of a patch.
template <class Engine, class F>
__device__ void each_value(const F& f) {
#pragma unroll
  for (int i = 0; i < Engine::patch_rows; ++i) {
#pragma unroll
    for (int j = 0; j < Engine::patch_columns; ++j) f(i, j);
  }
}

struct AttentionHead : AttentionTile {
  int head;  ///< of the queries

  template <class Data>
  __device__ Rows query_rows(const Strided<4, Data>& x, int size) const {
    return rows_of(x, head, first_query, queries, size);
  }
  template <class Data>
  __device__ Rows key_rows(const Attention& a, const Strided<4, Data>& x, int size) const {
    return rows_of(x, head / a.group, first_key, keys, size);
  }

  __device__ QuerySummary* summaries(const Attention& a) const {
    return a.summaries + (Index{batch} * a.heads + head) * a.length + first_query;
  }
  __device__ std::uint32_t dropout_key(const Attention& a, int query) const {
    return query < queries ? a.dropout.key(batch * a.length + first_query + query, head) : 0;
  }

  /// The keys that any of the tile's queries sees, or with `OfKeys` the queries that see any of its keys.
  template <bool OfKeys>
  __device__ Range seen() const {
    const int last = std::min(first + tile, OfKeys ? keys : queries) - 1;
    if (last < first) return {0, 0};
    if (OfKeys) return {std::max(first - ahead + 1, 0), std::min(last - behind + 1, queries)};
    return {std::max(first + behind, 0), std::min(last + ahead, keys)};
  }

  /// Hides the scores of a tile that position rules out. With `Masks` it first turns products into scores:
  /// the scale, the soft cap and the masks. The patch's rows are queries, or keys if it is `Transposed`.
  template <class Engine, bool Masks, bool Transposed>
  __device__ void mask(const Attention& a, typename Engine::Patch& s, int query_from, int key_from) const {
    const auto query = [&](int i, int j) {
      return query_from + (Transposed ? Engine::column(j) : Engine::row(i));
    };
    const auto key = [&](int i, int j) {
      return key_from + (Transposed ? Engine::row(i) : Engine::column(j));
    };
    if constexpr (Masks) {
      each_value<Engine>([&](int i, int j) { s[i][j] *= a.scale; });
      if (a.soft_cap > 0) {
        const float inverse = 1 / a.soft_cap;
        each_value<Engine>([&](int i, int j) { s[i][j] = a.soft_cap * tanhf(s[i][j] * inverse); });
      }
#pragma unroll 1
      for (int m = 0; m < a.mask_count; ++m) {
        const auto& strides = a.masks[m].strides;
        const float* bias =
            static_cast<const float*>(a.masks[m].data) + sequence * strides[0] + head * strides[1];
        each_value<Engine>(
            [&](int i, int j) {  // a hidden score is replaced, so that a NaN does not get through
              const float added = bias[std::min(query(i, j), queries - 1) * strides[2] +
                                       std::min(key(i, j), keys - 1) * strides[3]];
              s[i][j] = added == -INFINITY ? added : s[i][j] + added;
            });
      }
    }
    const int distance = key_from - query_from;
    if (distance - tile + 1 < behind || distance + tile > ahead) {
      each_value<Engine>([&](int i, int j) {
        if (key(i, j) - query(i, j) < behind || key(i, j) - query(i, j) >= ahead) s[i][j] = -INFINITY;
      });
    }
    if (key_from + tile > keys) {
      each_value<Engine>([&](int i, int j) {
        if (key(i, j) >= keys) s[i][j] = -INFINITY;
      });
    }
  }

 private:
  template <class Data>
  __device__ Rows rows_of(const Strided<4, Data>& x, int which, int first_row, int count, int size) const {
    const Index bytes = x.type == Type::f32 ? 4 : 2;
    const Index offset = batch * x.strides[0] + which * x.strides[1] + first_row * x.strides[2];
    return {static_cast<const char*>(x.data) + offset * bytes, x.type, x.strides[2] * bytes, count, size};
  }
};

/// A block's place in the grid, whose axes from the slowest are the tile, the head, and the engine's chunk of
/// output columns.
template <class Engine>
struct BlockPlace {
  unsigned chunk, work;  ///< work numbers the tile and head together

  static constexpr unsigned chunks(int size) { return Engine::general ? (size + tile - 1) / tile : 1; }
  static Index blocks(Index tiles, int heads, int size) { return tiles * heads * chunks(size); }

  explicit __device__ BlockPlace(int size)
      : chunk(blockIdx.x % chunks(size)), work(blockIdx.x / chunks(size)) {}

  __device__ AttentionHead head_in(const AttentionTile* tiles, unsigned heads) const {
    return {tiles[work / heads], static_cast<int>(work % heads)};
  }
};

}  // namespace attend::cuda
