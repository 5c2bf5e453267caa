// Attention for many rows: a running softmax over blocks of keys.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "attend/core/scratch.hpp"
#include "attend/cpu/attention_rows.hpp"
#include "attend/cpu/tile.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// Attends from a run of rows, which lie along the vector lanes in panels. Everything is held transposed:
/// scores are [key, row] and sums [channel, row]. The softmax then needs no reduction across lanes, K and V
/// are only ever broadcast, and one product's result is the next one's operand as it lies.
template <class Dot, class T>
class BlockAttention {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  static constexpr int tile_rows = 4;
  static constexpr int tile_vectors = simd::registers == 32 ? 4 : 3;
  static constexpr Index block = 64;  // keys
  using Lanes = std::array<Scalar, tile_vectors * V::size>;

 public:
  static constexpr Index width = tile_vectors * V::size;  // rows in a panel
  static constexpr Index most_panels = 256 / width;       // that share one packing of K and V

  BlockAttention(const AttentionRows<T>& rows, Index first_row, Index count)
      : rows_(rows),
        key_size_(rows.problem.k.shape(3)),
        value_size_(rows.problem.v.shape(3)),
        key_words_(round_up(ceil_div(key_size_, Dot::depth), V::size)),
        channels_(round_up(value_size_, std::max<Index>(V::size, tile_rows))),
        panel_count_(ceil_div(count, width)),
        memory_((key_words_ + channels_) * (block + panel_count_ * width) + 3 * block * width) {
    Scalar* free = memory_.data();
    const auto take = [&](Index size) { return std::exchange(free, free + size); };
    keys_ = take(block * key_words_);
    values_ = take(block * channels_);
    scores_ = take(block * width);
    mask_rows_ = take(width * block);
    mask_ = take(block * width);
    for (Index p = 0; p < panel_count_; ++p) {
      panels_[p].first = first_row + p * width;
      panels_[p].count = std::min(width, count - p * width);
      panels_[p].queries = take(key_words_ * width);
      panels_[p].sums = take(channels_ * width);
    }
  }

  void run() {
    for (Panel& panel : panels()) pack_queries(panel);
    // A weight of zero times a NaN in a hidden value is NaN. That is rare, so it is mended afterwards.
    if (!attend_all(false) && rows_.problem.has_masks()) attend_all(true);
    if (rows_.problem.options.weights)
      each_block([&](Panel& panel, Keys keys) { write_weights(panel, keys); });
  }

 private:
  struct Panel {
    Index first, count;  // rows
    Scalar* queries;     // [key_words, width]
    Scalar* sums;        // [channels, width]: weighted values, not yet divided by `total`
    bool started;        // whether `sums` holds anything
    alignas(cache_line) Lanes maximum, total;

    Index last() const { return first + count - 1; }
    Index lanes() const { return round_up(count, V::size); }
  };

  /// Keys [first, first + count), which start at row `at` of the packed block.
  struct Keys {
    Index first, count, at;
  };

  std::span<Panel> panels() { return {panels_.data(), static_cast<std::size_t>(panel_count_)}; }

  /// Returns whether every output is finite.
  bool attend_all(bool skip_zero_weights) {
    for (Panel& panel : panels()) {
      panel.started = false;
      panel.maximum.fill(lowest_score<Scalar>);
      panel.total.fill(0);
    }
    each_block([&](Panel& panel, Keys keys) {
      update_softmax(panel, keys, skip_zero_weights);
      if (skip_zero_weights) return add_visible_values(panel, keys);
      with_constant<tile_vectors>(panel.lanes() / V::size,
                                  [&](auto vectors) { add_values<vectors>(panel, keys); });
    });
    bool finite = true;
    for (Panel& panel : panels()) finite &= write_output(panel);
    return finite;
  }

  /// Calls `use(panel, keys)` with their masked scores in `scores_`. Hidden blocks are never packed or
  /// scored.
  template <class Use>
  void each_block(const Use& use) {
    const Index begin = rows_.begin(panels().front().first);
    const Index end = rows_.end(panels().back().last());
    for (Index start = begin - begin % block; start < end; start += block) {
      bool packed = false;
      for (Panel& panel : panels()) {
        const Index first = std::max(start, rows_.begin(panel.first) / tile_rows * tile_rows);
        const Keys keys{first, std::min(start + block, rows_.end(panel.last())) - first, first - start};
        if (keys.count <= 0 || !read_masks(panel, keys)) continue;
        if (!std::exchange(packed, true)) pack_block(start, std::min(block, end - start));
        with_constant<tile_vectors>(panel.lanes() / V::size,
                                    [&](auto vectors) { score<vectors>(panel, keys); });
        apply_masks(panel, keys);
        use(panel, keys);
      }
    }
  }

  void pack_queries(Panel& panel) {
    std::array<const T*, width> from;
    for (Index r = 0; r < panel.lanes(); ++r) from[r] = rows_.q(std::min(panel.first + r, panel.last()));
    transpose_matrix<Scalar>(
        panel.count, key_words_,
        [&](Index r, Index w) {
          return simd::load_words<Dot>(from[r] + w * Dot::depth, key_size_ - w * Dot::depth);
        },
        [&](Index w, Index r, V words) { words.store(panel.queries + w * width + r); });
  }

  /// K as [key, key_words] and V as [key / depth, channels], with the last key repeated up to a whole tile.
  [[gnu::noinline]] void pack_block(Index first, Index count) {
    const Index key_size = key_size_, key_words = key_words_, value_size = value_size_, channels = channels_;
    const Index padded = round_up(count, tile_rows);
    for (Index j = 0; j < padded; ++j) {
      const T* from = rows_.k(first + std::min(j, count - 1));
      Scalar* to = keys_ + j * key_words;
      for (Index w = 0; w < key_words; w += V::size) {
        simd::load_words<Dot>(from + w * Dot::depth, key_size - w * Dot::depth).store(to + w);
      }
    }
    for (Index j = 0; j < count; j += Dot::depth) {
      std::array<const T*, Dot::depth> from;
      for (Index i = 0; i < Dot::depth; ++i) from[i] = rows_.v(first + std::min(j + i, count - 1));
      Scalar* to = values_ + j / Dot::depth * channels;
      for (Index c = 0; c < channels; c += V::size) {
        std::array<V, Dot::depth> values;
        for (Index i = 0; i < Dot::depth; ++i) values[i] = V::load(from[i] + c, value_size - c);
        Dot::pack_across(values).store(to + c);
      }
    }
  }

  /// Reads the mask tensors into `mask_rows_` [row, key]. Returns whether they leave any key visible.
  bool read_masks(const Panel& panel, Keys keys) {
    if (!rows_.problem.has_mask_tensors()) return true;
    const Index count = rows_.rows_share_mask() ? 1 : panel.count;
    bool visible = false;
    for (Index r = 0; r < count; ++r) {
      Scalar* bias = mask_rows_ + r * block;
      rows_.read_mask(panel.first + r, keys.first, keys.count, bias);
      visible = visible || std::any_of(bias, bias + keys.count, [](Scalar b) { return b != hidden<Scalar>; });
    }
    return visible;
  }

  template <int Vectors>
  [[gnu::noinline]] void score(const Panel& panel, Keys keys) {
    const V scale = V::of(static_cast<Scalar>(rows_.problem.scale()));
    const Index words = ceil_div(key_size_, Dot::depth);
    for (Index j = 0; j < keys.count; j += tile_rows) {
      Tile<Dot, tile_rows, Vectors> tile;
      tile.clear();
      tile.accumulate(keys_ + (keys.at + j) * key_words_, key_words_, 1, panel.queries, width, words);
      Scalar* to = scores_ + j * width;
      tile.each([&](V sum, Index r, Index c) { (sum * scale).store(to + r * width + c); });
    }
  }

  /// Replaces each vector of scores by `f(scores, key, lane)`.
  template <class F>
  ATTEND_INLINE void transform_scores(const Panel& panel, Keys keys, const F& f) {
    Scalar* scores = scores_;
    for (Index c = 0, lanes = panel.lanes(); c < lanes; c += V::size) {
      for (Index j = 0; j < keys.count; ++j)
        f(V::load(scores + j * width + c), j, c).store(scores + j * width + c);
    }
  }

  [[gnu::noinline]] void apply_masks(const Panel& panel, Keys keys) {
    if (rows_.problem.options.soft_cap > 0) {
      transform_scores(panel, keys, [&](V s, Index, Index) { return rows_.capped(s); });
    }
    if (rows_.problem.has_mask_tensors() && rows_.rows_share_mask()) {
      transform_scores(panel, keys,
                       [&](V s, Index j, Index) { return rows_.masked(s, V::of(mask_rows_[j])); });
    } else if (rows_.problem.has_mask_tensors()) {
      transpose_matrix<Scalar>(
          panel.count, keys.count,
          [&](Index r, Index j) { return V::load(mask_rows_ + std::min(r, panel.count - 1) * block + j); },
          [&](Index j, Index r, V bias) { bias.store(mask_ + j * width + r); });
      transform_scores(panel, keys, [&](V s, Index j, Index c) {
        return rows_.masked(s, V::load(mask_ + j * width + c));
      });
    }
    if (rows_.begin(panel.last()) > keys.first || rows_.end(panel.first) < keys.first + keys.count) {
      Lanes begin{};
      Lanes end{};
      for (Index r = 0; r < panel.count; ++r) {
        begin[r] = static_cast<Scalar>(rows_.begin(panel.first + r) - keys.first);
        end[r] = static_cast<Scalar>(rows_.end(panel.first + r) - keys.first);
      }
      transform_scores(panel, keys, [&](V s, Index j, Index c) {
        const V key = V::of(static_cast<Scalar>(j));
        const V none = V::of(hidden<Scalar>);
        return if_less(key, V::load(&begin[c]), none, if_less(key, V::load(&end[c]), s, none));
      });
    }
  }

  /// Turns the scores into weights relative to each row's new maximum, in place and as words unless
  /// `unpacked`. `shrink_` is the factor by which that maximum reduces what was summed before.
  [[gnu::noinline]] void update_softmax(Panel& panel, Keys keys, bool unpacked) {
    const Index padded = round_up(keys.count, tile_rows);
    std::fill(scores_ + keys.count * width, scores_ + padded * width, hidden<Scalar>);
    for (Index c = 0; c < panel.lanes(); c += V::size) {
      Scalar* scores = scores_ + c;
      const V before = V::load(&panel.maximum[c]);
      std::array<V, tile_rows> partial{before, before, before, before};
      for (Index j = 0; j < padded; j += tile_rows) {
        ATTEND_UNROLL for (Index i = 0; i < tile_rows; ++i) partial[i] =
            max(partial[i], V::load(scores + (j + i) * width));
      }
      const V maximum = max(max(partial[0], partial[1]), max(partial[2], partial[3]));
      V total = V::zero();
      for (Index j = 0; j < padded; j += Dot::depth) {
        std::array<V, Dot::depth> weights;
        ATTEND_UNROLL for (Index i = 0; i < Dot::depth; ++i) {
          weights[i] = simd::exp<(Dot::depth > 1)>(V::load(scores + (j + i) * width) - maximum);
          total = total + weights[i];
          if (Dot::depth > 1 && unpacked) weights[i].store(scores + (j + i) * width);
        }
        if (Dot::depth == 1 || !unpacked) Dot::pack_across(weights).store(scores + j / Dot::depth * width);
      }
      const V shrink = simd::exp(before - maximum);
      shrink.store(&shrink_[c]);
      maximum.store(&panel.maximum[c]);
      multiply_add(V::load(&panel.total[c]), shrink, total).store(&panel.total[c]);
    }
  }

  template <int Vectors>
  [[gnu::noinline]] void add_values(Panel& panel, Keys keys) {
    const bool started = std::exchange(panel.started, true);
    for (Index channel = 0; channel < value_size_; channel += tile_rows) {
      Scalar* sums = panel.sums + channel * width;
      Tile<Dot, tile_rows, Vectors> tile;
      tile.clear();
      tile.accumulate(values_ + keys.at / Dot::depth * channels_ + channel, 1, channels_, scores_, width,
                      ceil_div(keys.count, Dot::depth));
      tile.each([&](V sum, Index r, Index c) {
        Scalar* at = sums + r * width + c;
        (started ? multiply_add(V::load(at), V::load(&shrink_[c]), sum) : sum).store(at);
      });
    }
  }

  /// As `add_values`, but a value whose weight is zero is left out.
  [[gnu::noinline]] void add_visible_values(Panel& panel, Keys keys) {
    const bool started = std::exchange(panel.started, true);
    for (Index channel = 0; channel < value_size_; ++channel) {
      for (Index c = 0; c < panel.lanes(); c += V::size) {
        Scalar* at = panel.sums + channel * width + c;
        V sum = started ? V::load(at) * V::load(&shrink_[c]) : V::zero();
        for (Index j = 0; j < keys.count; ++j) {
          const V weight = V::load(scores_ + j * width + c);
          const V value = V::of(static_cast<Scalar>(rows_.v(keys.first + j)[channel]));
          sum = if_less(weight, V::of(std::numeric_limits<Scalar>::min()), sum,
                        multiply_add(weight, value, sum));
        }
        sum.store(at);
      }
    }
  }

  /// 1 / total, or zero for a row that saw no key. Any other total is at least 1.
  static V inverse_total(const Panel& panel, Index lane) {
    const V total = V::load(&panel.total[lane]);
    return if_less(total, V::of(0.5), V::zero(), V::of(1) / total);
  }

  [[gnu::noinline]] bool write_output(Panel& panel) {
    const Index size = value_size_;
    const Index filled = panel.started ? size : 0;
    std::array<T*, width> to;
    for (Index r = 0; r < panel.count; ++r) to[r] = rows_.out(panel.first + r);
    V zeros = V::zero();  // until something is not finite
    for (Index first = 0; first < panel.count; first += V::size) {
      const V inverse = inverse_total(panel, first);
      const Index count = panel.count - first;
      const Scalar* sums = panel.sums + first;
      transpose_matrix<Scalar>(
          size, V::size,
          [&](Index c, Index) { return c < filled ? V::load(sums + c * width) * inverse : V::zero(); },
          [&](Index r, Index c, V values) {
            if (r >= count) return;
            values.store(to[first + r] + c, size - c);
            zeros = zeros + values * V::zero();
          });
    }
    return zeros.sum() == 0;
  }

  void write_weights(const Panel& panel, Keys keys) {
    transform_scores(panel, keys, [&](V s, Index, Index c) {
      return simd::exp(s - V::load(&panel.maximum[c])) * inverse_total(panel, c);
    });
    for (Index r = 0; r < panel.count; ++r)
      rows_.write_weights(panel.first + r, keys.first, keys.count, scores_ + r, width);
  }

  const AttentionRows<T>& rows_;
  Index key_size_, value_size_, key_words_, channels_, panel_count_;
  Scratch<Scalar> memory_;
  Scalar *keys_, *values_, *scores_, *mask_rows_, *mask_;
  alignas(cache_line) Lanes shrink_;
  std::array<Panel, most_panels> panels_;
};

}  // namespace attend::inline ATTEND_ISA::cpu
