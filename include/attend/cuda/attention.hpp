// Turns an attention problem into the kernels' arguments.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "attend/backend/attention_problem.hpp"
#include "attend/cuda/tensor.hpp"

namespace attend::cuda::inline ATTEND_ISA {

/// With its rows' numbers on the device, where `memory` keeps them.
inline Dropout on_device(Dropout dropout, const Stream& stream, std::shared_ptr<const Index>& memory) {
  memory = stream.stage(dropout.rows);
  dropout.rows = {memory.get(), dropout.rows.size()};
  return dropout;
}

/// One call, which keeps on the device what its backward step needs. The problem's tensors are there too.
template <DeviceReal T>
class AttentionCall {
 public:
  AttentionCall(const AttentionProblem<T>& problem, const Stream& stream, bool training = false)
      : stream_(stream) {
    for (const Index size : {problem.q.shape(0), problem.q.shape(1), problem.q.shape(2), problem.k.shape(2),
                             problem.q.shape(3), problem.v.shape(3)}) {
      if (size > most)
        throw ArgumentError("attention: got an axis of ", size, ", and a GPU takes at most ", most);
    }
    const AttentionOptions& options = problem.options;
    a_ = {.q = strided<4>(problem.q),
          .k = strided<4>(problem.k),
          .v = strided<4>(problem.v),
          .out = strided<4>(problem.out),
          .heads = narrow(problem.q.shape(1)),
          .group = narrow(problem.group()),
          .size = narrow(problem.q.shape(3)),
          .value_size = narrow(problem.v.shape(3)),
          .length = problem.q.shape(2),
          .scale = static_cast<float>(problem.scale()),
          .soft_cap = static_cast<float>(options.soft_cap),
          .dropout = on_device(problem.dropout, stream, dropout_rows_)};
    plan_tiles(problem, training);
    add_mask(options.additive_mask, std::identity{});
    add_mask(options.keep_mask, std::identity{});
    add_mask(options.key_mask, [](auto mask) { return mask.unsqueeze(1).unsqueeze(1); });
    if (training) {
      summaries_ = stream.allocate(problem.q.shape(0) * a_.heads * a_.length * Index{sizeof(QuerySummary)});
      a_.summaries = static_cast<QuerySummary*>(summaries_.get());
    }
  }

  /// `options` are the problem's.
  void forward(const AttentionOptions& options) const {
    if (!options.weights) launch(stream_, a_);
    options.weights.visit_anywhere([&](auto to) {
      DeviceTensor<float, 4> weights(to.shape(), stream_);  // hidden tiles are never visited
      Attention with_weights = a_;
      with_weights.weights = strided<4>(weights.view().addresses());
      launch(stream_, with_weights);
      if (options.weights.on_device()) return cuda::copy(weights.view(), weights.view().like(to));
      attend::copy(to_host(weights).view(), to);
    });
  }

  void backward(TensorView<const T, 4> d_out, TensorView<T, 4> dq, TensorView<T, 4> dk, TensorView<T, 4> dv,
                bool accumulate) const {
    launch(stream_, AttentionBackward{a_, strided<4>(d_out), strided<4>(dq), strided<4>(dk), strided<4>(dv),
                                      accumulate, a_.tiles + a_.tile_count, key_tile_count_});
  }

 private:
  static constexpr Index most = Index{1} << 29;  // so that sums of positions fit in 32 bits

  static std::int32_t narrow(Index x) { return static_cast<std::int32_t>(std::clamp(x, -most, most)); }

  /// The tiles of queries, and then those of keys. The longest work comes first, so that none is left to run
  /// alone. Empty tiles pad a ragged batch to a count that depends only on its totals, as a graph needs.
  void plan_tiles(const AttentionProblem<T>& problem, bool training) {
    std::vector<AttentionTile> sequences;
    for (Index s = 0; s < problem.sequences(); ++s) {
      const SequenceBounds b = problem.bounds(s);
      sequences.push_back({0, narrow(s), narrow(b.batch), narrow(b.first_query), narrow(b.first_key),
                           narrow(b.queries), narrow(b.keys), narrow(problem.extent(s).keys),
                           narrow(b.offset - b.behind), narrow(b.offset + b.ahead + 1)});
      a_.hides_keys |= b.queries > 0 && (b.begin(b.queries - 1) > 0 || b.end(0) < b.keys);
    }
    std::sort(sequences.begin(), sequences.end(), [](const auto& x, const auto& y) {
      return x.keys != y.keys ? x.keys > y.keys : x.sequence < y.sequence;
    });

    std::vector<AttentionTile> tiles;
    const auto add_tiles = [&](std::int32_t AttentionTile::* count, Index all_rows, bool last_first) {
      const Index before = std::ssize(tiles);
      for (AttentionTile tile : sequences) {
        for (Index i = 0, parts = ceil_div(tile.*count, AttentionTile::rows); i < parts; ++i) {
          tile.first = narrow((last_first ? parts - 1 - i : i) * AttentionTile::rows);
          tiles.push_back(tile);
        }
      }
      if (problem.ragged()) tiles.resize(before + all_rows / AttentionTile::rows + problem.sequences());
      return std::ssize(tiles) - before;
    };
    a_.tile_count = add_tiles(&AttentionTile::queries, problem.q.shape(2), true);
    if (training) key_tile_count_ = add_tiles(&AttentionTile::stored_keys, problem.k.shape(2), false);
    tiles_ = stream_.stage(std::span<const AttentionTile>(tiles));
    a_.tiles = tiles_.get();
  }

  /// The kernels read floats. An axis that is broadcast stays so.
  void add_mask(const auto& mask, const auto& to_four_axes) {
    mask.visit_anywhere([&](auto given) {
      auto values = to_four_axes(given);
      for (int axis = 0; axis < 4; ++axis) {
        if (values.stride(axis) == 0 && values.shape(axis) > 1) values = values.slice(axis, 0, 1);
      }
      Strided<4>& bias = a_.masks[a_.mask_count++];
      if (mask.on_device() && std::same_as<typename decltype(values)::Scalar, float>) {
        bias = strided<4>(values);
      } else {
        masks_.push_back(mask.on_device() ? DeviceTensor<float, 4>(DeviceView(values, stream_))
                                          : DeviceTensor<float, 4>(to_device(values, stream_).view()));
        bias = strided<4>(const_view(masks_.back()).addresses());
      }
      if (values.shape(3) == 1) bias.strides[3] = 0;
      a_.hides_keys = true;
    });
  }

  Stream stream_;
  Attention a_;
  Index key_tile_count_ = 0;
  std::shared_ptr<const AttentionTile> tiles_;
  std::shared_ptr<const Index> dropout_rows_;
  std::vector<DeviceTensor<float, 4>> masks_;
  Memory summaries_;
};

}  // namespace attend::cuda::inline ATTEND_ISA
