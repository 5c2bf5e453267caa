// The gradients of attention. With P the weights, which are computed again, and F the dropout's factors:
//   dV = (P F)' dO,   dS = P (F dO V' - dO . O) scale,   dQ = dS K,   dK = dS' Q.
// One launch owns queries and another keys, so no sum is shared between blocks and every run gives the same
// bits. The two are one kernel with the sides swapped.
#pragma once

#include "attend/cuda/device/attention_forward.cuh"

namespace attend::cuda {

/// Eight threads take a query, and store its dO . O over the dropout's scale.
__global__ void __launch_bounds__(256) mean_gradients(const __grid_constant__ AttentionBackward b) {
  const Attention& a = b.forward;
  constexpr unsigned parts = AttentionTile::rows / 32;
  const AttentionHead h{a.tiles[blockIdx.x / parts / a.heads],
                        static_cast<int>(blockIdx.x / parts % a.heads)};
  const int query = h.first + static_cast<int>(blockIdx.x % parts * 32 + threadIdx.x / 8);
  const Rows out = h.query_rows(a.out, a.value_size), d_out = h.query_rows(b.d_out, a.value_size);
  float sum = 0;
  for (int c = static_cast<int>(threadIdx.x) % 8 * pack; query < h.queries && c < out.size; c += 8 * pack) {
    const Floats x = load_pack(out.at(query), out.type, c, out.size - c);
    const Floats y = load_pack(d_out.at(query), out.type, c, out.size - c);
#pragma unroll
    for (int i = 0; i < pack; ++i) sum += x[i] * y[i];
  }
  sum = sum_across<8>(sum);
  if (query < h.queries && threadIdx.x % 8 == 0)
    h.summaries(a)[query].mean_gradient = sum / static_cast<float>(a.dropout.scale);
}

/// The slots are two of the block's own rows and two for each stage. Each stage's summaries follow them.
template <class Engine>
inline constexpr int backward_slot_bytes = Engine::shared_bytes(6);
template <class Engine>
inline constexpr int backward_bytes = backward_slot_bytes<Engine> + 2 * tile * sizeof(QuerySummary);

template <class Engine, bool Masks, bool OfKeys>
__global__ void __launch_bounds__(Engine::threads, ptx::has_warpgroups() ? Engine::blocks_per_processor : 1)
    attention_backward(const __grid_constant__ AttentionBackward b) {
  using Patch = typename Engine::Patch;
  const Attention& a = b.forward;
  const BlockPlace<Engine> place(OfKeys ? std::max(a.size, a.value_size) : a.size);
  AttentionHead own =
      OfKeys ? place.head_in(b.key_tiles, a.heads / a.group) : place.head_in(a.tiles, a.heads);
  if (OfKeys) own.head *= a.group;
  if (own.first >= (OfKeys ? own.stored_keys : own.queries)) return;

  // Each side has two matrices: Q and dO, or K and V.
  const auto side = [&](const AttentionHead& h, bool keys, int which, int first, int slot) {
    const Rows rows = keys ? (which == 0 ? h.key_rows(a, a.k, a.size) : h.key_rows(a, a.v, a.value_size))
                           : (which == 0 ? h.query_rows(a.q, a.size) : h.query_rows(b.d_out, a.value_size));
    return Operand{rows.from(first), slot + which};
  };
  const auto owned = [&](int which) { return side(own, OfKeys, which, own.first, 0); };
  const Engine engine(place.chunk);
  engine.fetch(owned(0)), engine.fetch(owned(1));

  QuerySummary own_summaries[Engine::patch_rows] = {};
#pragma unroll
  for (int i = 0; i < Engine::patch_rows; ++i) {
    if (!OfKeys && own.first + Engine::row(i) < own.queries)
      own_summaries[i] = own.summaries(a)[own.first + Engine::row(i)];
  }
  auto* streamed_summaries =
      reinterpret_cast<QuerySummary*>(ptx::shared_memory() + backward_slot_bytes<Engine>);

  const Range seen = own.seen<OfKeys>();
  Patch sums[Engine::panels] = {}, value_sums[Engine::panels] = {};
#pragma unroll 1
  for (AttentionHead h = own; h.head < own.head + (OfKeys ? a.group : 1); ++h.head) {
    const auto first = [&](int step) { return seen.begin + step * tile; };
    const auto streamed = [&](int which, int step, int stage) {
      return side(h, !OfKeys, which, first(step), 2 + 2 * stage);
    };
    const auto fetch = [&](int step, int stage) {
      engine.fetch(streamed(0, step, stage)), engine.fetch(streamed(1, step, stage));
      if (const int r = static_cast<int>(threadIdx.x); OfKeys && r < tile) {
        ptx::copy_async(ptx::shared_address(streamed_summaries + stage * tile + r),
                        h.summaries(a) + first(step) + r, first(step) + r < h.queries);
      }
    };
    const auto use = [&](int step, int stage) {
      const auto summary = [&](int i, int j) {
        return OfKeys ? streamed_summaries[stage * tile + Engine::column(j)] : own_summaries[i];
      };
      Patch p, d;
      engine.dots(p, owned(0), streamed(0, step, stage));
      engine.dots(d, owned(1), streamed(1, step, stage));
      engine.template wait<1>(p);
      h.mask<Engine, Masks, OfKeys>(a, p, OfKeys ? first(step) : own.first, OfKeys ? own.first : first(step));

      Patch slopes;  // of the soft cap
      const float inverse_cap = a.soft_cap > 0 ? 1 / a.soft_cap : 0;
      each_value<Engine>([&](int i, int j) {
        const QuerySummary s = summary(i, j);
        if (Masks) {
          const float tanh = fmaxf(p[i][j] * inverse_cap, -1);  // a hidden score is -infinity
          slopes[i][j] = 1 - tanh * tanh;
          const bool real = !OfKeys || first(step) + Engine::column(j) < h.queries;
          p[i][j] = real ? ptx::exp2(fmaf(p[i][j] - s.maximum, log2_e, s.log2_inverse_total)) : 0;
        } else {
          p[i][j] =
              ptx::exp2(fmaf(p[i][j], a.scale * log2_e, fmaf(s.maximum, -log2_e, s.log2_inverse_total)));
        }
      });
      engine.wait(d);
      const auto differentiate = [&](auto is_kept) {
        each_value<Engine>([&](int i, int j) {
          const bool kept = is_kept(i, j);
          d[i][j] =
              p[i][j] * ((kept ? d[i][j] : 0) - summary(i, j).mean_gradient) * (Masks ? slopes[i][j] : 1);
          p[i][j] = kept ? p[i][j] : 0;
        });
      };
      if (a.dropout) {
        differentiate([&](int i, int j) {
          const int key = OfKeys ? own.first + Engine::row(i) : first(step) + Engine::column(j);
          return Dropout::draw(summary(i, j).dropout_key, key) >= a.dropout.threshold;
        });
      } else {
        differentiate([](int, int) { return true; });
      }

      auto score_gradients = Engine::weights_of(d);
      if constexpr (OfKeys) {
        auto weights = Engine::weights_of(p);
        engine.mix(value_sums, weights, streamed(1, step, stage));
        engine.mix(sums, score_gradients, streamed(0, step, stage));
        engine.wait(sums, score_gradients, value_sums, weights);
      } else {
        engine.mix(sums, score_gradients, streamed(0, step, stage));
        engine.wait(sums, score_gradients);
      }
    };
    stream_tiles((seen.end - seen.begin + tile - 1) / tile, fetch, use);
    __syncthreads();
  }

  const auto store = [&](Patch(&values)[Engine::panels], float factor, const Rows& to, int slot) {
#pragma unroll
    for (Patch& patch : values) each_value<Engine>([&](int i, int j) { patch[i][j] *= factor; });
    engine.store(values, {to.from(own.first), slot}, b.accumulate);
  };
  const auto kept = static_cast<float>(a.dropout.scale);
  own.keys = own.stored_keys;  // padding gets zeros
  store(sums, kept * a.scale, OfKeys ? own.key_rows(a, b.dk, a.size) : own.query_rows(b.dq, a.size), 0);
  if (OfKeys) store(value_sums, kept, own.key_rows(a, b.dv, a.value_size), 1);
}

}  // namespace attend::cuda
