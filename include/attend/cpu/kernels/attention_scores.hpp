// The masked scores of many rows, a block of keys at a time.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "attend/cpu/kernels/attention_rows.hpp"
#include "attend/cpu/kernels/packing.hpp"
#include "attend/runtime/scratch.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Rows of words, either packed or where the caller has them.
template <class T>
struct WordRows {
  const T* data = nullptr;
  Index stride = 0;
};

/// Whether values of type T are already the words that Dot multiplies.
template <class Dot, class T>
inline constexpr bool reads_in_place = std::same_as<Dot, simd::FloatDot<T>>;

/// Rows that are a multiple of 1 KiB apart crowd into a few cache sets.
template <class T>
constexpr bool spreads_over_cache(Index stride) {
  return stride * Index{sizeof(T)} % 1024 != 0;
}

/// A run of rows lies along the vector lanes, in panels, so scores are held transposed, as [key, row]. A
/// softmax then needs no reduction across lanes, and its result is the next product's operand as it lies.
template <class Dot, class T>
class ScoreBlocks {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  static_assert(!Dot::winograd, "see docs/architecture.md");

 public:
  static constexpr int tile_rows = 4;
  static constexpr int tile_vectors = simd::registers == 32 ? 4 : Dot::quantizes ? 2 : 3;
  static constexpr Index block = 64;                      // keys
  static constexpr Index width = tile_vectors * V::size;  // rows in a panel
  static constexpr Index most_panels = 512 / width;       // that share one packing of a block
  using Lanes = std::array<Scalar, width>;

  struct Panel {
    Index index, first, count;  // its place in the run, and its rows

    Index last() const { return first + count - 1; }
    Index lanes() const { return round_up(count, V::size); }
  };

  /// Keys [first, first + count), which start at key `at` of their block.
  struct Keys {
    Index first, count, at;
  };

  ScoreBlocks(const AttentionRows<T>& rows, Index first_row, Index count)
      : rows_(rows),
        size_(rows.problem.k.shape(3)),
        words_(Dot::quantizes ? packed_words<Dot>(size_) : ceil_div(size_, Dot::depth)),
        stride_(packed_stride<Dot>(size_)),
        panel_count_(ceil_div(count, width)),
        memory_(block * (stride_ + 3 * width) + panel_count_ * (words_ + 1) * width) {
    const Index vectors = ceil_div(count, V::size);  // shared out evenly, since a narrow panel is slow
    for (Index p = 0; p < panel_count_; ++p) {
      const Index begin = vectors * p / panel_count_ * V::size;
      const Index end = std::min(count, vectors * (p + 1) / panel_count_ * V::size);
      pack_queries(panels_[p] = {p, first_row + begin, end - begin});
    }
  }

  std::span<const Panel> panels() const { return {panels_.data(), static_cast<std::size_t>(panel_count_)}; }
  Index begin() const { return rows_.begin(panels().front().first); }
  Index end() const { return rows_.end(panels().back().last()); }

  /// [block, width]
  Scalar* scores() { return memory_.data(); }

  /// Calls `start(first, count)` for each block of keys that some row sees, and then `use(panel, keys)` with
  /// the `scores` of each panel that does.
  template <class Start, class Use>
  void each_block(const Start& start, const Use& use) {
    for (Index first = begin() / block * block; first < end(); first += block) {
      const Index count = std::min(block, end() - first);
      bool packed = false;
      for (const Panel& panel : panels()) {
        const Index from = std::max(first, rows_.begin(panel.first) / tile_rows * tile_rows);
        const Keys keys{from, std::min(first + block, rows_.end(panel.last())) - from, from - first};
        if (keys.count <= 0 || !read_masks(panel, keys)) continue;
        const bool fresh = !std::exchange(packed, true);
        if (fresh) pack_keys(first, count), start(first, count);
        multiply(panel, keys, fresh);
        apply_masks(panel, keys);
        use(panel, keys);
      }
    }
  }

  /// Starts a block. The last key is repeated up to a whole tile.
  [[gnu::noinline]] void pack_keys(Index first, Index count) {
    const T* from = rows_.k(first);
    const Index stride = rows_.problem.k.stride(2);
    if constexpr (reads_in_place<Dot, T>) {
      keys_ = {from, stride};
      if (count % tile_rows == 0 && spreads_over_cache<T>(stride)) return;
    }
    keys_ = {packed_keys(), stride_};
    const auto key = [=](Index j) { return from + std::min(j, count - 1) * stride; };
    if constexpr (Dot::quantizes) key_unit_ = FixedPoint::of(count, key, size_, integer_limit());
    pack_words<Dot>(round_up(count, tile_rows), key, size_, packed_keys(), words_, stride_, key_unit_.factor);
  }

  /// Sets `scores` to the unmasked products of a panel with keys of the current block.
  void multiply(const Panel& panel, Keys keys, bool prefetch = false) {
    with_constant<tile_vectors>(panel.lanes() / V::size,
                                [&](auto vectors) { multiply_tiles<vectors>(panel, keys, prefetch); });
  }

  /// Replaces each vector of scores by `f(scores, key, lane)`.
  template <class F>
  ATTEND_INLINE void transform(const Panel& panel, Keys keys, const F& f) {
    Scalar* values = scores();
    for (Index c = 0, lanes = panel.lanes(); c < lanes; c += V::size) {
      for (Index j = 0; j < keys.count; ++j)
        f(V::load(values + j * width + c), j, c).store(values + j * width + c);
    }
  }

 private:
  Scalar* mask_rows() { return scores() + block * width; }  // [width, block]
  Scalar* mask() { return mask_rows() + block * width; }    // [block, width]
  Scalar* packed_keys() { return mask() + block * width; }  // [block, stride]
  /// [words, width], and then the step of each row's integers, if it has those.
  Scalar* queries(const Panel& panel) {
    return packed_keys() + block * stride_ + panel.index * (words_ + 1) * width;
  }

  float integer_limit() const {
    return std::min(32000.0F, largest_norm / std::sqrt(static_cast<float>(size_)) - 1);
  }

  [[gnu::noinline]] void pack_queries(const Panel& panel) {
    for (Index c = 0; c < panel.count; c += V::size) {
      std::array<const T*, V::size> from;
      const Index count = std::min(V::size, panel.count - c);
      const auto row = [&](Index r) { return from[r]; };
      std::array<float, V::size> factors{}, steps{};
      for (Index r = 0; r < count; ++r) {
        from[r] = rows_.q(panel.first + c + r);
        simd::prefetch(from[r] + V::size * rows_.problem.q.stride(2), size_);
        if constexpr (Dot::quantizes) {
          const auto unit = FixedPoint::of(1, [&](Index) { return from[r]; }, size_, integer_limit());
          factors[r] = unit.factor, steps[r] = unit.step;
        }
      }
      pack_columns<Dot>(count, row, size_, queries(panel) + c, words_, width, factors.data());
      if constexpr (Dot::quantizes) V::load(steps.data()).store(queries(panel) + words_ * width + c);
    }
  }

  /// The first product of a block also sends for its values and for the next block's keys.
  template <int Vectors>
  [[gnu::noinline]] void multiply_tiles(const Panel& panel, Keys keys, bool prefetch) {
    const Scalar* panel_words = queries(panel);
    std::array<V, Vectors> scales;
    for (Index v = 0; v < Vectors; ++v) {
      scales[v] = V::of(static_cast<Scalar>(rows_.problem.scale()) * key_unit_.step);
      if constexpr (Dot::quantizes)
        scales[v] = scales[v] * V::load(panel_words + words_ * width + v * V::size);
    }
    for (Index j = keys.at; j < keys.at + keys.count; j += tile_rows) {
      for (Index key = keys.first + j - keys.at, end = key + tile_rows; prefetch && key < end; ++key) {
        simd::prefetch(rows_.v(key), rows_.problem.v.shape().back());
        simd::prefetch(rows_.k(key + block), size_);
      }
      Tile<Dot, tile_rows, Vectors> tile;
      tile.clear();
      tile.template accumulate<Dot::quantizes ? 4 : 1>(keys_.data + j * keys_.stride, keys_.stride, 1,
                                                       panel_words, width, words_);
      Scalar* to = scores() + (j - keys.at) * width;
      tile.each(
          [&](V sum, Index r, Index c) { (Dot::real(sum) * scales[c / V::size]).store(to + r * width + c); });
    }
  }

  /// Reads the mask tensors into `mask_rows`. Returns whether they leave any key visible.
  bool read_masks(const Panel& panel, Keys keys) {
    if (!rows_.problem.has_mask_tensors()) return true;
    const Index count = rows_.rows_share_mask() ? 1 : panel.count;
    bool visible = false;
    for (Index r = 0; r < count; ++r) {
      Scalar* bias = mask_rows() + r * block;
      rows_.read_mask(panel.first + r, keys.first, keys.count, bias);
      visible = visible || std::any_of(bias, bias + keys.count, [](Scalar b) { return b != hidden<Scalar>; });
    }
    return visible;
  }

  [[gnu::noinline]] void apply_masks(const Panel& panel, Keys keys) {
    const Scalar* by_row = mask_rows();
    Scalar* by_key = mask();
    if (rows_.problem.options.soft_cap > 0)
      transform(panel, keys, [&](V s, Index, Index) { return rows_.capped(s); });
    if (rows_.problem.has_mask_tensors() && rows_.rows_share_mask()) {
      transform(panel, keys, [&](V s, Index j, Index) { return rows_.masked(s, V::of(by_row[j])); });
    } else if (rows_.problem.has_mask_tensors()) {
      transpose_matrix<Scalar>(
          panel.count, keys.count,
          [&](Index r, Index j) { return V::load(by_row + std::min(r, panel.count - 1) * block + j); },
          [&](Index j, Index r, V bias) { bias.store(by_key + j * width + r); });
      transform(panel, keys,
                [&](V s, Index j, Index c) { return rows_.masked(s, V::load(by_key + j * width + c)); });
    }
    if (rows_.begin(panel.last()) > keys.first || rows_.end(panel.first) < keys.first + keys.count) {
      Lanes begins{};
      Lanes ends{};
      for (Index r = 0; r < panel.count; ++r) {
        begins[r] = static_cast<Scalar>(rows_.begin(panel.first + r) - keys.first);
        ends[r] = static_cast<Scalar>(rows_.end(panel.first + r) - keys.first);
      }
      transform(panel, keys, [&](V s, Index j, Index c) {
        const V key = V::of(static_cast<Scalar>(j));
        const V none = V::of(hidden<Scalar>);
        return if_less(key, V::load(&begins[c]), none, if_less(key, V::load(&ends[c]), s, none));
      });
    }
  }

  const AttentionRows<T>& rows_;
  Index size_, words_, stride_, panel_count_;
  Scratch<Scalar> memory_;
  WordRows<Scalar> keys_;  // of the current block
  FixedPoint key_unit_;
  std::array<Panel, most_panels> panels_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
