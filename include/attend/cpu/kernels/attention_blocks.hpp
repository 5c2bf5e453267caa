// Attention for many rows: a running softmax over blocks of keys.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "attend/cpu/kernels/attention_scores.hpp"
#include "attend/cpu/kernels/dropout.hpp"
#include "attend/simd/finite_check.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// Attends from a run of rows. Like the scores, the weighted sums are held transposed, as [channel, row].
template <class Dot, class T>
class BlockAttention {
  using Scalar = typename Dot::Scalar;
  using V = simd::Vec<Scalar>;
  using Scores = ScoreBlocks<Dot, T>;
  using Panel = typename Scores::Panel;
  using Keys = typename Scores::Keys;
  static constexpr int tile_rows = Scores::tile_rows;
  static constexpr Index block = Scores::block;
  /// As integers, a block's largest weight and value are these, so that the sum of its products fits in 32
  /// bits.
  static constexpr float weight_limit = 8191, value_limit = 4095;
  static_assert(block * double{weight_limit} * value_limit < 0x1p31);

 public:
  static constexpr Index width = Scores::width;
  static constexpr Index most_rows = Scores::most_panels * width;

  BlockAttention(const AttentionRows<T>& rows, Index first_row, Index count)
      : rows_(rows),
        scores_(rows, first_row, count),
        size_(rows.problem.v.shape(3)),
        channels_(padded_stride<Scalar>(size_)),
        memory_(channels_ * (block + std::ssize(scores_.panels()) * width)) {}

  void attend() {
    // A weight of zero times a NaN in a hidden value is NaN. That is rare, so it is mended afterwards.
    if (!attend_all(false) && problem().has_masks()) attend_all(true);
    if (problem().summaries) write_summaries();
    if (problem().options.weights)
      each_block([&](const Panel& panel, Keys keys) { write_weights(panel, keys); });
  }

 private:
  /// The running softmax of one panel.
  struct State {
    alignas(cache_line) typename Scores::Lanes maximum, total;
    bool started;  // whether its sums hold anything
  };

  const AttentionProblem<T>& problem() const { return rows_.problem; }
  Scalar* packed_values() { return memory_.data(); }  // [block / depth, channels]
  Scalar* sums(const Panel& panel) { return packed_values() + channels_ * (block + panel.index * width); }

  template <class Use>
  void each_block(const Use& use) {
    scores_.each_block([this](Index first, Index count) { pack_values(first, count); }, use);
  }

  /// Returns whether every output is finite.
  bool attend_all(bool skip_zero_weights) {
    for (const Panel& panel : scores_.panels()) {
      states_[panel.index].started = false;
      states_[panel.index].maximum.fill(lowest_score<Scalar>);
      states_[panel.index].total.fill(0);
    }
    each_block([&](const Panel& panel, Keys keys) {
      const bool drops = static_cast<bool>(problem().dropout);
      update_softmax(panel, keys, skip_zero_weights || drops);
      if (drops) drop_weights(panel, keys, skip_zero_weights);
      if (skip_zero_weights) return add_visible_values(panel, keys);
      with_constant<Scores::tile_vectors>(panel.lanes() / V::size,
                                          [&](auto vectors) { add_values<vectors>(panel, keys); });
    });
    bool finite = true;
    for (const Panel& panel : scores_.panels()) finite &= write_output(panel);
    return finite;
  }

  [[gnu::noinline]] void pack_values(Index first, Index count) {
    const Index size = size_, stride = problem().v.stride(2);
    const T* from = rows_.v(first);
    if constexpr (reads_in_place<Dot, T>) {
      values_ = {from, stride};
      if (size % tile_rows == 0 && spreads_over_cache<T>(stride)) return;
    }
    values_ = {packed_values(), channels_};
    const auto value = [=](Index j) { return from + j * stride; };
    if constexpr (Dot::quantizes) value_unit_ = FixedPoint::of(count, value, size, value_limit);
    pack_across_rows<Dot>(count, value, size, packed_values(), channels_, value_unit_.factor);
  }

  /// Turns the scores into weights relative to each row's new maximum, in place and as words unless
  /// `unpacked`. `shrink_` is the factor by which that maximum reduces what was summed before. Integer
  /// weights are relative to their own block's maximum, or many small ones would round to nothing.
  [[gnu::noinline]] void update_softmax(const Panel& panel, Keys keys, bool unpacked) {
    State& state = states_[panel.index];
    const Index padded = round_up(keys.count, 4);
    std::fill(scores_.scores() + keys.count * width, scores_.scores() + padded * width, hidden<Scalar>);
    for (Index c = 0; c < panel.lanes(); c += V::size) {
      Scalar* scores = scores_.scores() + c;
      const V before = V::load(&state.maximum[c]);
      const V least = Dot::quantizes ? V::of(lowest_score<Scalar>) : before;
      std::array<V, 4> partial{least, least, least, least};
      for (Index j = 0; j < padded; j += 4) {
        ATTEND_UNROLL for (Index i = 0; i < 4; ++i) partial[i] =
            max(partial[i], V::load(scores + (j + i) * width));
      }
      const V peak = max(max(partial[0], partial[1]), max(partial[2], partial[3]));
      const V maximum = max(peak, before);
      V total = V::zero();
      for (Index j = 0; j < padded; j += 2) {
        const V even = simd::exp<(Dot::depth > 1)>(V::load(scores + j * width) - peak);
        const V odd = simd::exp<(Dot::depth > 1)>(V::load(scores + (j + 1) * width) - peak);
        total = total + (even + odd);
        if constexpr (Dot::depth == 2) {
          if (!unpacked) {
            simd::words_across<Dot, V>({even, odd}, weight_limit).store(scores + j / 2 * width);
            continue;
          }
        }
        even.store(scores + j * width);
        odd.store(scores + (j + 1) * width);
      }
      if constexpr (Dot::quantizes) {
        const V share = simd::exp(peak - maximum);
        total = total * share;
        (share * V::of(value_unit_.step / weight_limit)).store(&sum_steps_[c]);
      }
      const V shrink = simd::exp(before - maximum);
      shrink.store(&shrink_[c]);
      maximum.store(&state.maximum[c]);
      multiply_add(V::load(&state.total[c]), shrink, total).store(&state.total[c]);
    }
  }

  /// Applies the dropout, and leaves the weights as `update_softmax` would.
  [[gnu::noinline]] void drop_weights(const Panel& panel, Keys keys, bool unpacked) {
    const DropoutFactors<Scalar> dropout(problem().dropout);
    std::array<std::uint32_t, width> row_keys{};
    for (Index r = 0; r < panel.count; ++r) row_keys[r] = rows_.dropout_key(panel.first + r);
    scores_.transform(panel, keys, [&](V weight, Index j, Index c) {
      return weight * dropout.across(&row_keys[c], keys.first + j);
    });
    if (Dot::depth == 1 || unpacked) return;
    Scalar* weights = scores_.scores();
    pack_across_rows<Dot>(
        round_up(keys.count, Dot::depth), [=](Index j) { return weights + j * width; }, panel.lanes(),
        weights, width);
  }

  void write_summaries() const {
    for (const Panel& panel : scores_.panels()) {
      const State& state = states_[panel.index];
      for (Index r = 0; r < panel.count; ++r)
        *rows_.summary(panel.first + r) = {state.maximum[r], state.total[r] == 0 ? 0 : 1 / state.total[r]};
    }
  }

  template <int Vectors>
  [[gnu::noinline]] void add_values(const Panel& panel, Keys keys) {
    const bool started = std::exchange(states_[panel.index].started, true);
    for (Index channel = 0; channel < size_; channel += tile_rows) {
      Scalar* to = sums(panel) + channel * width;
      Tile<Dot, tile_rows, Vectors> tile;
      tile.clear();
      tile.accumulate(values_.data + keys.at / Dot::depth * values_.stride + channel, 1, values_.stride,
                      scores_.scores(), width, ceil_div(keys.count, Dot::depth));
      if constexpr (Dot::quantizes)
        tile.each([&](V& sum, Index, Index c) { sum = Dot::real(sum) * V::load(&sum_steps_[c]); });
      if (started)
        tile.each([&](V& sum, Index r, Index c) {
          sum = multiply_add(V::load(to + r * width + c), V::load(&shrink_[c]), sum);
        });
      tile.each([&](V sum, Index r, Index c) { sum.store(to + r * width + c); });
    }
  }

  /// As `add_values`, but a value whose weight is zero is left out.
  [[gnu::noinline]] void add_visible_values(const Panel& panel, Keys keys) {
    const bool started = std::exchange(states_[panel.index].started, true);
    for (Index channel = 0; channel < size_; ++channel) {
      for (Index c = 0; c < panel.lanes(); c += V::size) {
        Scalar* at = sums(panel) + channel * width + c;
        V sum = started ? V::load(at) * V::load(&shrink_[c]) : V::zero();
        for (Index j = 0; j < keys.count; ++j) {
          const V weight = V::load(scores_.scores() + j * width + c);
          const V value = V::of(static_cast<Scalar>(rows_.v(keys.first + j)[channel]));
          sum = if_less(weight, V::of(std::numeric_limits<Scalar>::min()), sum,
                        multiply_add(weight, value, sum));
        }
        sum.store(at);
      }
    }
  }

  /// 1 / total, or zero for a row that saw no key. Any other total is at least 1.
  V inverse_total(const Panel& panel, Index lane) const {
    const V total = V::load(&states_[panel.index].total[lane]);
    return if_less(total, V::of(0.5), V::zero(), V::of(1) / total);
  }

  [[gnu::noinline]] bool write_output(const Panel& panel) {
    const Index size = size_;
    const Index filled = states_[panel.index].started ? size : 0;
    std::fill(sums(panel) + filled * width, sums(panel) + round_up(size, V::size) * width, 0);
    simd::FiniteCheck<Scalar> check;
    for (Index first = 0; first < panel.count; first += V::size) {
      const V inverse = inverse_total(panel, first);
      const Index count = std::min(V::size, panel.count - first);
      const Scalar* from = sums(panel) + first;
      std::array<T*, V::size> to;
      for (Index r = 0; r < count; ++r) to[r] = rows_.out(panel.first + first + r);
      for (Index c = 0; c < size; c += V::size) {
        simd::Square<Scalar> square;
        V sum = V::zero();
        ATTEND_UNROLL for (Index i = 0; i < V::size; ++i) sum =
            sum + (square[i] = V::load(from + (c + i) * width) * inverse);
        check.add(sum);
        simd::transpose<Scalar>(square);
        ATTEND_UNROLL for (Index r = 0; r < V::size; ++r) {
          if (r < count) square[r].store(to[r] + c, size - c);
        }
      }
    }
    return check.all_finite();
  }

  void write_weights(const Panel& panel, Keys keys) {
    scores_.transform(panel, keys, [&](V s, Index, Index c) {
      return simd::exp(s - V::load(&states_[panel.index].maximum[c])) * inverse_total(panel, c);
    });
    for (Index r = 0; r < panel.count; ++r)
      rows_.write_weights(panel.first + r, keys.first, keys.count, scores_.scores() + r, width);
  }

  const AttentionRows<T>& rows_;
  Scores scores_;
  Index size_, channels_;
  Scratch<Scalar> memory_;
  WordRows<Scalar> values_;  // of the current block
  FixedPoint value_unit_;
  alignas(cache_line) typename Scores::Lanes shrink_, sum_steps_;
  std::array<State, Scores::most_panels> states_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
