// Chooses an engine for each attention call.
#pragma once

#include "attend/cuda/device/attention_backward.cuh"
#include "attend/cuda/device/float_cores.cuh"
#include "attend/cuda/device/tensor_cores.cuh"

namespace attend::cuda {

/// Tensor cores copy pieces of 16 bytes.
template <class... Data>
bool in_whole_pieces(const Strided<4, Data>&... x) {
  return ((reinterpret_cast<std::uintptr_t>(x.data) % 16 == 0 &&
           (x.strides[0] | x.strides[1] | x.strides[2]) % pack == 0) &&
          ...);
}

inline bool suits_tensor_cores(const Attention& a) {
  return a.q.type != Type::f32 && std::max(a.size, a.value_size) <= 2 * tile &&
         (a.size | a.value_size) % pack == 0 && in_whole_pieces(a.q, a.k, a.v, a.out) && !a.weights.data;
}

/// Calls `f.operator()<Panels, Masks>()`. A head of 32 runs as one of 64, since its exponentials take longer
/// than its products.
template <class F>
void with_tensor_core_form(const Attention& a, const F& f) {
  const bool masks = a.mask_count > 0 || a.soft_cap > 0 || !(a.scale > 0);
  if (std::max(a.size, a.value_size) > tile)
    return masks ? f.template operator()<2, true>() : f.template operator()<2, false>();
  return masks ? f.template operator()<1, true>() : f.template operator()<1, false>();
}

template <class Engine, bool Masks>
void run_forward(const Stream& stream, const ForwardArguments& a) {
  const Index blocks = BlockPlace<Engine>::blocks(a.tile_count, a.heads, a.value_size);
  run(stream, "attention", attention_forward<Engine, Masks>, {blocks, Engine::threads, forward_bytes<Engine>},
      a);
}

template <class Engine, bool Masks, bool OfKeys>
void run_backward(const Stream& stream, const AttentionBackward& b) {
  const Attention& a = b.forward;
  const Index blocks =
      OfKeys ? BlockPlace<Engine>::blocks(b.key_tile_count, a.heads / a.group, std::max(a.size, a.value_size))
             : BlockPlace<Engine>::blocks(a.tile_count, a.heads, a.size);
  run(stream, "attention's gradient", attention_backward<Engine, Masks, OfKeys>,
      {blocks, Engine::threads, backward_bytes<Engine>}, b);
}

// The last argument of an engine caps its registers, at what it can do with and not spill. Shared memory
// stays under the 99 KB of the smallest GPUs.

void launch(const Stream& stream, const Attention& call) {
  ForwardArguments a{call};
  Memory spoilt;
  if (suits_tensor_cores(a)) {
    if (a.hides_keys) spoilt = stream.allocate(a.tile_count * a.heads);
    a.spoilt = static_cast<bool*>(spoilt.get());
    with_tensor_core_form(a, [&]<int Panels, bool Masks>() {
      const auto of_type = [&]<class T>(T) {
        run_forward<TensorCores<T, Panels, Panels == 1 && !Masks ? 4 : 2>, Masks>(stream, a);
      };
      a.q.type == Type::bf16 ? of_type(__nv_bfloat16()) : of_type(__half());
    });
    if (!spoilt) return;
  }
  run_forward<FloatCores<2>, true>(stream, a);
}

void launch(const Stream& stream, const AttentionBackward& b) {
  const Attention& a = b.forward;
  run(stream, "attention's gradient", mean_gradients,
      {a.tile_count * a.heads * (AttentionTile::rows / 32), 256}, b);
  if (a.q.type == Type::bf16 && suits_tensor_cores(a) && in_whole_pieces(b.d_out, b.dq, b.dk, b.dv)) {
    return with_tensor_core_form(a, [&]<int Panels, bool Masks>() {
      using T = __nv_bfloat16;  // training has no other narrow type
      run_backward<TensorCores<T, Panels, Panels == 1 && !Masks ? 4 : 2>, Masks, false>(stream, b);
      run_backward<TensorCores<T, Panels, 2>, Masks, true>(stream, b);
    });
  }
  run_backward<FloatCores<1>, true, false>(stream, b);
  run_backward<FloatCores<1>, true, true>(stream, b);
}

}  // namespace attend::cuda
