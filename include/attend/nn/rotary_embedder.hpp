#pragma once

#include <span>
#include <vector>

#include "attend/ops/rope.hpp"

namespace attend::inline ATTEND_ISA {

template <class T, int Rank>
struct RopeTables {
  Tensor<T, Rank> cos;
  Tensor<T, Rank> sin;
};

/// Makes the tables of cos and sin for rotary position embeddings. It is immutable, and so safe to share
/// between threads. A position's row is the same in every table that has it.
template <Real T = float>
class RotaryEmbedder {
 public:
  RotaryEmbedder(Index dim, std::convertible_to<double> auto base)
      : RotaryEmbedder(dim, RopeOptions{.theta = static_cast<double>(base)}) {}
  explicit RotaryEmbedder(Index head_size, const RopeOptions& options = {})
      : options_(options),
        frequencies_(rope_frequencies(head_size, options, "RotaryEmbedder")),
        gain_(static_cast<float>(rope_attention_factor(options.scaling))) {}

  const RopeOptions& options() const { return options_; }
  std::span<const float> frequencies() const { return frequencies_; }
  Index rotary_size() const { return 2 * std::ssize(frequencies_); }

  /// What `apply_rope` needs to know to use these tables.
  RotaryOptions rotary_options(int unsqueeze_dim = 1) const {
    return {unsqueeze_dim, rotary_size(), options_.interleaved};
  }

  /// Tables of [1, length, rotary_size], whose first position is `offset`.
  RopeTables<T, 3> forward(Index length, Index offset = 0, Executor& executor = default_executor()) const {
    return make<T, 3>({1, length, rotary_size()}, counting_from(offset), executor);
  }

  /// The same for x [..., length, size].
  RopeTables<T, 3> forward(const TensorLike auto& x, Index offset = 0,
                           Executor& executor = default_executor()) const {
    return forward(const_view(x).shape(-2), offset, executor);
  }

  /// The same into the caller's tables, which are [length, rotary_size] or [1, length, rotary_size].
  void forward_into(TensorLike auto&& cos, TensorLike auto&& sin, Index offset = 0,
                    Executor& executor = default_executor()) const {
    const Index length = attend::view(cos).shape(-2);
    const RopeTables<T, 3> tables = forward(length, offset, executor);
    const auto write = [&](const Tensor<T, 3>& table, auto to) {
      const auto rows = with_batch(to);
      operands::check_output("RotaryEmbedder", rows, table.shape());
      cpu::copy(table.view(), rows, executor);
    };
    write(tables.cos, attend::view(cos));
    write(tables.sin, attend::view(sin));
  }

  /// Tables of [batch, length, rotary_size] for positions [batch, length], or [length] for a batch of 1.
  RopeTables<T, 3> at(const TensorLike auto& positions, Executor& executor = default_executor()) const {
    static_assert(std::integral<ScalarOf<decltype(positions)>>, "positions are integers");
    const auto given = const_view(positions);
    const auto ids = given.broadcast(Shape<2>{cpu::outer_size<1>(given), given.shape(-1)});
    const auto position = [&](Index row) {
      return static_cast<Index>(ids(row / ids.shape(1), row % ids.shape(1)));
    };
    return make<T, 3>({ids.shape(0), ids.shape(1), rotary_size()}, position, executor);
  }

  /// Half-width tables, [count, rotary_size / 2], for the positions from `offset`.
  RopeTables<float, 2> half_tables(Index offset, Index count, Executor& executor = default_executor()) const {
    return make<float, 2>({count, rotary_size() / 2}, counting_from(offset), executor);
  }

  /// Half-width tables with one row for each of the positions.
  RopeTables<float, 2> half_tables(std::span<const Index> positions,
                                   Executor& executor = default_executor()) const {
    const auto position = [&](Index row) { return positions[row]; };
    return make<float, 2>({std::ssize(positions), rotary_size() / 2}, position, executor);
  }

 private:
  static TensorView<T, 3> with_batch(TensorView<T, 2> table) { return table.unsqueeze(0); }
  static TensorView<T, 3> with_batch(TensorView<T, 3> table) { return table; }

  static auto counting_from(Index offset) {
    return [offset](Index row) { return offset + row; };
  }

  template <class U, int Rank>
  RopeTables<U, Rank> make(const Shape<Rank>& shape, const auto& position, Executor& executor) const {
    RopeTables<U, Rank> tables{Tensor<U, Rank>::uninitialized(shape), Tensor<U, Rank>::uninitialized(shape)};
    const Index width = shape.back();
    const Index half_width = rotary_size() / 2;
    parallel_ranges(executor, tables.cos.size() / width, 2 * width, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        U* cos = tables.cos.data() + row * width;
        U* sin = tables.sin.data() + row * width;
        cpu::row_kernels<U>().rope_angles(cos, sin, position(row), frequencies_, gain_);
        std::copy_n(cos, width - half_width, cos + half_width);
        std::copy_n(sin, width - half_width, sin + half_width);
      }
    });
    return tables;
  }

  RopeOptions options_;
  std::vector<float> frequencies_;
  float gain_;
};

}  // namespace attend::inline ATTEND_ISA
