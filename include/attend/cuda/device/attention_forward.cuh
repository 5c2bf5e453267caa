// Fused attention: a running softmax over tiles of keys, in the manner of FlashAttention-2.
#pragma once

#include "attend/cuda/device/attention_head.cuh"

namespace attend::cuda {

/// Calls `use(step, stage)` for each step once `fetch(step, stage)` has filled that one of the two stages of
/// shared memory, while the next is fetched. Copies that were started before arrive with the first. The
/// processor's other blocks hide the waits better than a deeper pipeline does.
template <class Fetch, class Use>
__device__ void stream_tiles(int steps, const Fetch& fetch, const Use& use) {
  if (steps > 0) fetch(0, 0);
  ptx::commit_copies();
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    ptx::wait_for_copies<0>();
    ptx::publish_to_products();
    __syncthreads();
    if (step + 1 < steps) fetch(step + 1, ~step & 1);
    ptx::commit_copies();
    use(step, step & 1);
  }
  ptx::wait_for_copies<0>();
}

struct ForwardArguments : Attention {
  /// Tensor cores multiply a hidden value by zero, which gives NaN if it is not finite. So they say here
  /// which tiles came out not finite, and the general engine does those again.
  bool* spoilt = nullptr;
};

/// The softmax of a thread's rows so far. Without `Masks` scores are bare products, and the scale, which is
/// then above zero, goes into the exponent's multiply-add.
template <class Engine, bool Masks>
class RunningSoftmax {
  using Patch = typename Engine::Patch;

 public:
  explicit __device__ RunningSoftmax(float scale) : unit_(Masks ? 1 : scale) {
#pragma unroll
    for (int i = 0; i < Engine::patch_rows; ++i) maximum_[i] = -INFINITY, total_[i] = 0;
  }

  /// Turns scores into weights that are not yet divided by the total, and rescales the earlier sums to match.
  __device__ void add(Patch& s, Patch (&sums)[Engine::panels]) {
    float shrink[Engine::patch_rows];
#pragma unroll
    for (int i = 0; i < Engine::patch_rows; ++i) {
      float largest = maximum_[i];
#pragma unroll
      for (const float score : s[i]) largest = fmaxf(largest, score);
      const float before = maximum_[i];
      maximum_[i] = max_across<Engine::lanes>(largest);
      shrink[i] = ptx::exp2((before - base(i)) * (unit_ * log2_e));
      total_[i] *= shrink[i];
    }
    each_value<Engine>([&](int i, int j) { total_[i] += s[i][j] = weight(i, s[i][j]); });
#pragma unroll
    for (Patch& patch : sums) each_value<Engine>([&](int i, int j) { patch[i][j] *= shrink[i]; });
  }

  __device__ float weight(int i, float score) const {
    const float factor = unit_ * log2_e;
    return ptx::exp2(Masks ? (score - base(i)) * factor : fmaf(score, factor, -base(i) * factor));
  }

  __device__ float maximum(int i) const { return base(i) * unit_; }

  /// Zero for a row that sees no key.
  __device__ float inverse_total(int i) const {
    const float total = sum_across<Engine::lanes>(total_[i]);
    return total == 0 ? 0 : 1 / total;
  }

 private:
  __device__ float base(int i) const { return maximum_[i] == -INFINITY ? 0 : maximum_[i]; }

  float unit_;
  float maximum_[Engine::patch_rows], total_[Engine::patch_rows];
};

/// The slots are the queries, and then the keys and values of each stage.
template <class Engine>
inline constexpr int forward_bytes = Engine::shared_bytes(5);

template <class Engine, bool Masks>
__global__ void __launch_bounds__(Engine::threads, Engine::blocks_per_processor)
    attention_forward(const __grid_constant__ ForwardArguments a) {
  using Patch = typename Engine::Patch;
  const BlockPlace<Engine> place(a.value_size);
  const AttentionHead h = place.head_in(a.tiles, a.heads);
  if (h.first >= h.queries || (Engine::general && a.spoilt && !a.spoilt[place.work])) return;

  const Engine engine(place.chunk);
  const Rows q = h.query_rows(a.q, a.size), k = h.key_rows(a, a.k, a.size),
             v = h.key_rows(a, a.v, a.value_size);
  const Operand queries{q.from(h.first), 0};
  engine.fetch(queries);

  const Range all = h.seen<false>();
  const int steps = (all.end - all.begin + tile - 1) / tile;
  const auto first_key = [&](int step) { return all.begin + step * tile; };
  const auto keys = [&](int step, int stage) { return Operand{k.from(first_key(step)), 1 + 2 * stage}; };
  const auto values = [&](int step, int stage) { return Operand{v.from(first_key(step)), 2 + 2 * stage}; };
  const auto score = [&](Patch& s, int step, int stage) {
    engine.dots(s, queries, keys(step, stage));
    engine.wait(s);
    h.mask<Engine, Masks, false>(a, s, h.first, first_key(step));
  };

  std::uint32_t dropout_keys[Engine::patch_rows];
#pragma unroll
  for (int i = 0; i < Engine::patch_rows; ++i)
    dropout_keys[i] = a.dropout ? h.dropout_key(a, h.first + Engine::row(i)) : 0;
  RunningSoftmax<Engine, Masks> softmax(a.scale);
  Patch out[Engine::panels] = {};
  stream_tiles(
      steps, [&](int step, int stage) { engine.fetch(keys(step, stage)), engine.fetch(values(step, stage)); },
      [&](int step, int stage) {
        Patch s;
        score(s, step, stage);
        softmax.add(s, out);
        if (a.dropout) {
          each_value<Engine>([&](int i, int j) {
            if (Dropout::draw(dropout_keys[i], first_key(step) + Engine::column(j)) < a.dropout.threshold)
              s[i][j] = 0;
          });
        }
        auto weights = Engine::weights_of(s);
        engine.mix(out, weights, values(step, stage));
        engine.wait(out, weights);
      });

  float inverse_total[Engine::patch_rows];
#pragma unroll
  for (int i = 0; i < Engine::patch_rows; ++i) {
    inverse_total[i] = softmax.inverse_total(i);
    const int query = h.first + Engine::row(i);
    if (a.summaries && query < h.queries && threadIdx.x % Engine::lanes == 0 && place.chunk == 0)
      h.summaries(a)[query] = {softmax.maximum(i), log2f(inverse_total[i]), 0, dropout_keys[i]};
  }
  const auto kept = static_cast<float>(a.dropout.scale);
#pragma unroll
  for (Patch& patch : out) each_value<Engine>([&](int i, int j) { patch[i][j] *= inverse_total[i] * kept; });
  if (!Engine::general && a.spoilt) {
    float probe = 0;
#pragma unroll
    for (Patch& patch : out) each_value<Engine>([&](int i, int j) { probe += 0 * patch[i][j]; });
    const bool spoilt = __syncthreads_or(probe != 0);
    if (threadIdx.x == 0) a.spoilt[place.work] = spoilt;
  }
  __syncthreads();
  engine.store(out, {h.query_rows(a.out, a.value_size).from(h.first), 0}, false);

  if constexpr (Engine::general) {
    if (!a.weights.data || place.chunk > 0) return;
    const auto& strides = a.weights.strides;
    float* weights = static_cast<float*>(a.weights.data) + h.sequence * strides[0] + h.head * strides[1];
    for (int step = 0; step < steps; ++step) {
      Patch s;
      score(s, step, 0);
      each_value<Engine>([&](int i, int j) {
        const int query = h.first + Engine::row(i), key = first_key(step) + Engine::column(j);
        if (query < h.queries && key < h.keys)
          weights[query * strides[2] + key] = softmax.weight(i, s[i][j]) * inverse_total[i];
      });
    }
  }
}

}  // namespace attend::cuda
