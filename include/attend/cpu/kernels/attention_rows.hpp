// The unit of work that both attention kernels share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "attend/backend/attention_problem.hpp"
#include "attend/simd/math.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

template <class T>
inline constexpr T hidden = -std::numeric_limits<T>::infinity();

/// A running maximum starts here and not at `hidden`, so that score - maximum is never inf - inf.
template <class T>
inline constexpr T lowest_score = std::numeric_limits<T>::lowest();

/// The rows that attend to one KV head of one sequence. Row r is query r / group in head r % group of that
/// head's group, so K and V are read once for the whole group and are never repeated.
template <class T>
class AttentionRows {
 public:
  using Scalar = Wide<T>;
  using V = simd::Vec<Scalar>;

  AttentionRows(const AttentionProblem<T>& problem, Index sequence, Index kv_head)
      : problem(problem),
        bounds(problem.bounds(sequence)),
        sequence_(sequence),
        kv_head_(kv_head),
        group_(problem.group()) {}

  const AttentionProblem<T>& problem;
  const SequenceBounds bounds;

  Index size() const { return bounds.queries * group_; }
  Index query(Index row) const { return group_ == 1 ? row : row / group_; }
  Index head(Index row) const { return kv_head_ * group_ + row - query(row) * group_; }
  Index begin(Index row) const { return bounds.begin(query(row)); }
  Index end(Index row) const { return bounds.end(query(row)); }

  /// A row of any tensor that is shaped like Q, or like K.
  template <class U>
  U* query_row(const TensorView<U, 4>& x, Index row) const {
    return at(x, head(row), bounds.first_query + query(row));
  }
  template <class U>
  U* key_row(const TensorView<U, 4>& x, Index key) const {
    return at(x, kv_head_, bounds.first_key + key);
  }

  const T* q(Index row) const { return query_row(problem.q, row); }
  T* out(Index row) const { return query_row(problem.out, row); }
  const T* k(Index key) const { return key_row(problem.k, key); }
  const T* v(Index key) const { return key_row(problem.v, key); }

  SoftmaxSummary<Scalar>* summary(Index row) const {
    return problem.summaries + token(row) * problem.q.shape(1) + head(row);
  }
  std::uint32_t dropout_key(Index row) const { return problem.dropout.key(token(row), head(row)); }

  /// Whether the mask tensors say the same to every row, as key padding does.
  bool rows_share_mask() const {
    bool shared = true;
    const auto check = [&](auto mask) { shared = shared && mask.shape(1) == 1 && mask.shape(2) == 1; };
    problem.options.additive_mask.visit(check);
    problem.options.keep_mask.visit(check);
    return shared;
  }

  /// What the mask tensors add to a row's scores for `count` keys from `first`: `hidden` hides a key.
  void read_mask(Index row, Index first, Index count, Scalar* bias) const {
    const auto add = []<class U>(Scalar, U value) {
      if constexpr (sizeof(U) > sizeof(Scalar)) {  // a finite value stays finite
        if (std::isfinite(value)) value = std::clamp<U>(value, lowest_score<Scalar>, -lowest_score<Scalar>);
      }
      return static_cast<Scalar>(value);
    };
    const auto keep = [](Scalar sum, bool visible) { return visible ? sum : hidden<Scalar>; };
    const auto apply = [&](auto mask, const auto& combine) {
      const auto* values = &mask(mask.shape(0) == 1 ? 0 : sequence_, mask.shape(1) == 1 ? 0 : head(row),
                                 mask.shape(2) == 1 ? 0 : query(row), 0);
      const Index stride = mask.shape(3) == 1 ? 0 : mask.stride(3);
      if (stride == 1) {
        std::transform(bias, bias + count, values + first, bias, combine);
      } else {
        for (Index i = 0; i < count; ++i) bias[i] = combine(bias[i], values[(first + i) * stride]);
      }
    };
    std::fill_n(bias, count, 0);
    problem.options.additive_mask.visit([&](auto mask) { apply(mask, add); });
    problem.options.keep_mask.visit([&](auto mask) { apply(mask, keep); });
    problem.options.key_mask.visit([&](auto mask) { apply(mask.unsqueeze(1).unsqueeze(1), keep); });
  }

  /// Stores one row's softmax weights for `count` keys from `first`. They lie `stride` apart.
  void write_weights(Index row, Index first, Index count, const Scalar* weights, Index stride) const {
    problem.options.weights.visit([&](auto all) {
      using Weight = typename decltype(all)::Scalar;
      const auto to = all[sequence_][head(row)][query(row)];
      for (Index i = 0; i < count; ++i) to(first + i) = static_cast<Weight>(weights[i * stride]);
    });
  }

  ATTEND_INLINE V capped(V score) const {
    const auto cap = static_cast<Scalar>(problem.options.soft_cap);
    return cap > 0 ? V::of(cap) * simd::tanh(score * V::of(1 / cap)) : score;
  }

  /// A hidden score is replaced and not added to, so a NaN in a hidden key does not get through.
  ATTEND_INLINE static V masked(V score, V bias) {
    return if_less(bias, V::of(lowest_score<Scalar>), bias, score + bias);
  }

 private:
  Index token(Index row) const { return bounds.batch * problem.q.shape(2) + bounds.first_query + query(row); }

  template <class U>
  U* at(const TensorView<U, 4>& x, Index head, Index row) const {
    return x.data() + bounds.batch * x.strides()[0] + head * x.strides()[1] + row * x.strides()[2];
  }

  Index sequence_;
  Index kv_head_;
  Index group_;
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
