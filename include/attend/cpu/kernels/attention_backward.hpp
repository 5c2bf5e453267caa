// The gradients of attention. The weights are not stored: each block is scored again and put through the
// softmax with the maximum and total that the forward pass kept.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "attend/cpu/kernels/attention_scores.hpp"
#include "attend/cpu/kernels/dropout.hpp"
#include "attend/cpu/kernels/sum.hpp"
#include "attend/cpu/table.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// One run of the rows of one KV head. With P the weights, and F the dropout factors:
///   dV += (P F)' dO,   dS = P (F dO V' - dO . O) scale,   dQ += dS K,   dK += dS' Q.
template <class Dot>
class BlockAttentionBackward {
  using T = typename Dot::Scalar;
  using V = simd::Vec<T>;
  using Scores = ScoreBlocks<Dot, T>;
  using Panel = typename Scores::Panel;
  using Keys = typename Scores::Keys;
  static constexpr Index block = Scores::block, width = Scores::width;
  static constexpr int tile_rows = Scores::tile_rows;

 public:
  static constexpr Index most_rows = Scores::most_panels * width;

  /// `reverse` is the same rows of a problem with no masks or scale, whose Q is dO and whose K is V.
  BlockAttentionBackward(const AttentionRows<T>& rows, const AttentionRows<T>& reverse,
                         const AttentionGradients<T>& gradients, Index first, Index count)
      : rows_(rows),
        gradients_(gradients),
        first_(first),
        scores_(rows, first, count),
        weight_gradients_(reverse, first, count),
        key_size_(rows.problem.k.shape(3)),
        value_size_(rows.problem.v.shape(3)),
        stride_(padded_stride<T>(std::max(key_size_, value_size_))),
        queries_(count * stride_),
        out_gradients_(count * stride_),
        keys_(block * stride_),
        words_(block * width) {
    pack_across_rows<Dot>(
        count, [&](Index r) { return rows.q(first + r); }, key_size_, queries_.data(), stride_);
    pack_across_rows<Dot>(
        count, [&](Index r) { return reverse.q(first + r); }, value_size_, out_gradients_.data(), stride_);
    maximum_.fill(std::numeric_limits<T>::max());  // which gives the lanes past the last row no weight
    for (Index r = 0; r < count; ++r) {
      maximum_[r] = rows.summary(first + r)->maximum;
      inverse_total_[r] = rows.summary(first + r)->inverse_total;
      mean_gradient_[r] = dot<T>(reverse.q(first + r), rows.out(first + r), value_size_);
      if (rows.problem.dropout) dropout_keys_[r] = rows.dropout_key(first + r);
    }
  }

  void add_gradients() {
    const auto start = [&](Index first, Index count) {
      weight_gradients_.pack_keys(first, count);
      pack_across_rows<Dot>(
          count, [&](Index j) { return rows_.k(first + j); }, key_size_, keys_.data(), stride_);
    };
    scores_.each_block(start, [&](const Panel& panel, Keys keys) {
      weight_gradients_.multiply(panel, keys);
      differentiate(panel, keys);
      const T* weights = scores_.scores();
      const T* score_gradients = weight_gradients_.scores();
      add_to_keys(panel, keys, weights, out_gradients_.data(), gradients_.v);
      add_to_keys(panel, keys, score_gradients, queries_.data(), gradients_.k);
      add_to_queries(panel, keys, score_gradients);
    });
  }

 private:
  /// Turns the scores into P F, and dO V' into dS.
  [[gnu::noinline]] void differentiate(const Panel& panel, Keys keys) {
    const AttentionProblem<T>& problem = rows_.problem;
    const DropoutFactors<T> dropout(problem.dropout);
    const bool drops = static_cast<bool>(problem.dropout);
    const auto cap = static_cast<T>(problem.options.soft_cap);
    const V scale = V::of(static_cast<T>(problem.scale()));
    for (Index c = 0; c < panel.lanes(); c += V::size) {
      const Index row = panel.first - first_ + c;
      const V maximum = V::load(&maximum_[row]), inverse_total = V::load(&inverse_total_[row]),
              mean = V::load(&mean_gradient_[row]);
      T* scores = scores_.scores() + c;
      T* gradients = weight_gradients_.scores() + c;
      for (Index j = 0; j < keys.count; ++j) {
        const V score = V::load(scores + j * width);
        const V weight = simd::exp<(Dot::depth > 1)>(score - maximum) * inverse_total;
        const V factor = drops ? dropout.across(&dropout_keys_[row], keys.first + j) : V::of(1);
        V slope = scale;
        if (cap > 0) {
          const V tanh = max(score * V::of(1 / cap), V::of(-1));  // a hidden score is -infinity
          slope = scale - scale * tanh * tanh;
        }
        (weight * slope * (V::load(gradients + j * width) * factor - mean)).store(gradients + j * width);
        (weight * factor).store(scores + j * width);
      }
    }
  }

  /// gradient[key] += the sum over rows of factors[key, row] * operand[row]
  void add_to_keys(const Panel& panel, Keys keys, const T* factors, const T* operand,
                   TensorView<T, 4> gradient) {
    const Index words = ceil_div(panel.count, Dot::depth);
    if constexpr (Dot::depth > 1) {
      for (Index j = 0; j < keys.count; ++j) {
        for (Index w = 0; w < words; w += V::size) {
          simd::load_words<Dot>(factors + j * width + w * Dot::depth, panel.count - w * Dot::depth)
              .store(words_.data() + j * width + w);
        }
      }
      factors = words_.data();
    }
    std::array<T*, block> to;
    for (Index j = 0; j < keys.count; ++j) to[j] = rows_.key_row(gradient, keys.first + j);
    add_product(to.data(), keys.count, gradient.shape(3), factors, width, 1,
                operand + (panel.first - first_) / Dot::depth * stride_, words);
  }

  /// dQ[row] += the sum over keys of factors[key, row] * K[key]
  void add_to_queries(const Panel& panel, Keys keys, const T* factors) {
    if constexpr (Dot::depth > 1) {
      for (Index j = 0; j < keys.count; j += 2) {
        for (Index c = 0; c < panel.count; c += V::size) {
          const V odd = j + 1 < keys.count ? V::load(factors + (j + 1) * width + c) : V::zero();
          Dot::pack_across({V::load(factors + j * width + c), odd}).store(words_.data() + j / 2 * width + c);
        }
      }
      factors = words_.data();
    }
    std::array<T*, width> to;
    for (Index r = 0; r < panel.count; ++r) to[r] = rows_.query_row(gradients_.q, panel.first + r);
    add_product(to.data(), panel.count, key_size_, factors, 1, width,
                keys_.data() + keys.at / Dot::depth * stride_, ceil_div(keys.count, Dot::depth));
  }

  /// to[r][c] += the sum over words w of a[r * a_row + w * a_word] * b[w, c]
  [[gnu::noinline]] void add_product(T* const* to, Index count, Index size, const T* a, Index a_row,
                                     Index a_word, const T* b, Index words) const {
    for (Index c = 0; c < size; c += width) {
      with_constant<Scores::tile_vectors>(ceil_div(size - c, V::size), [&](auto vectors) {
        for (Index first = 0; first < count; first += tile_rows) {
          Tile<Dot, tile_rows, vectors> tile;
          tile.clear();
          tile.accumulate(a + first * a_row, a_row, a_word, b + c, stride_, words);
          tile.each([&](V sum, Index r, Index column) {
            if (first + r >= count) return;
            T* at = to[first + r] + c + column;
            (V::load(at, size - c - column) + sum).store(at, size - c - column);
          });
        }
      });
    }
  }

  const AttentionRows<T>& rows_;
  const AttentionGradients<T>& gradients_;
  Index first_;
  Scores scores_, weight_gradients_;
  Index key_size_, value_size_, stride_;
  Scratch<T> queries_, out_gradients_, keys_, words_;
  std::array<T, most_rows> maximum_, inverse_total_{}, mean_gradient_{};
  std::array<std::uint32_t, most_rows> dropout_keys_{};
};

/// `problem` is the one that the forward pass solved, with its summaries. One task owns each KV head of each
/// sequence, so the result does not depend on the threads.
template <class Dot, class T>
void attention_backward(const AttentionGradients<T>& gradients, const AttentionProblem<T>& problem,
                        Executor& executor) {
  using Backward = BlockAttentionBackward<Dot>;
  const AttentionOptions plain{
      .query_starts = problem.options.query_starts, .key_starts = problem.options.key_starts, .scale = 1};
  const AttentionProblem<T> reverse{gradients.out, problem.v, problem.v, {}, plain};
  const Index kv_heads = problem.k.shape(1);
  executor.parallel_for(problem.sequences() * kv_heads, [&](Index task) {
    const AttentionRows<T> rows(problem, task / kv_heads, task % kv_heads);
    const AttentionRows<T> reverse_rows(reverse, task / kv_heads, task % kv_heads);
    for (Index first = 0; first < rows.size(); first += Backward::most_rows) {
      Backward(rows, reverse_rows, gradients, first, std::min(Backward::most_rows, rows.size() - first))
          .add_gradients();
    }
  });
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
