// Attention and RoPE on device tensors, under the names and rules that they have on the host. Each is queued
// on its arguments' stream, and returns without waiting.
#pragma once

#include "attend/cuda/attention.hpp"
#include "attend/ops/attention.hpp"
#include "attend/ops/rearrange.hpp"
#include "attend/ops/rope.hpp"

namespace attend::inline ATTEND_ISA {
namespace device_call {

/// An input with contiguous rows that `outputs` do not overlap: the caller's own, or else a copy.
template <class T, int Rank>
class Input {
 public:
  template <class... Outputs>
  explicit Input(const cuda::DeviceView<const T, Rank>& x, const Outputs&... outputs) : view_(x) {
    static_assert(cuda::DeviceReal<T>, "a GPU computes with float, bfloat16 and half");
    if (operands::has_contiguous_rows(x.addresses()) &&
        !(may_overlap(x.addresses(), outputs.addresses()) || ...))
      return;
    copy_ = cuda::DeviceTensor<T, Rank>(x);
    view_ = copy_.view();
  }

  const cuda::DeviceView<const T, Rank>& view() const { return view_; }
  const TensorView<const T, Rank>& operator*() const { return view_.addresses(); }

 private:
  cuda::DeviceTensor<T, Rank> copy_;
  cuda::DeviceView<const T, Rank> view_;
};

/// Has `kernel` fill `out`, or a dense tensor that is then copied there unless it can be written `directly`.
template <class T, int Rank, class Kernel>
void write(const cuda::DeviceView<T, Rank>& out, bool directly, const Kernel& kernel) {
  if (directly && operands::has_contiguous_rows(out.addresses())) return kernel(out.addresses());
  auto dense = cuda::DeviceTensor<T, Rank>::uninitialized(out.shape(), out.stream());
  kernel(dense.view().addresses());
  cuda::copy(dense.view(), out);
}

template <cuda::DeviceLike X>
auto result(const X& x, const Shape<X::rank>& shape) {
  return cuda::DeviceTensor<typename X::Scalar, X::rank>::uninitialized(shape, x.stream());
}

template <class T, int Rank>
void attend_into(const char* op, const cuda::DeviceView<T, Rank>& out,
                 const cuda::DeviceView<const T, Rank>& q, const cuda::DeviceView<const T, Rank>& k,
                 const cuda::DeviceView<const T, Rank>& v, const AttentionOptions& options) {
  const cuda::Stream& stream = cuda::shared_stream(op, out.stream(), q, k, v);
  const bool apart =
      attention_call::check(op, out.addresses(), q.addresses(), k.addresses(), v.addresses(), options);
  const Input queries(q), keys(k), values(v);
  write(out, apart, [&](TensorView<T, Rank> to) {
    cuda::AttentionCall<T>(attention_call::problem_of(to, *queries, *keys, *values, options), stream)
        .forward(options);
  });
}

auto attend(const char* op, const auto& q, const auto& k, const auto& v, const AttentionOptions& options) {
  auto out = result(q, attention_call::output_shape(q.addresses(), v.addresses()));
  attend_into(op, out.view(), q, k, v, options);
  return out;
}

template <class T, class Table, int Rank>
cpu::RopePairs checked_pairs(const char* op, const cuda::DeviceView<T, 4>& out,
                             const cuda::DeviceView<const T, 4>& x,
                             const cuda::DeviceView<const Table, Rank>& cos,
                             const cuda::DeviceView<const Table, Rank>& sin, const RotaryOptions& options) {
  cuda::shared_stream(op, out.stream(), x, cos, sin);
  return rope_call::checked_pairs(op, out.addresses(), x.addresses(),
                                  rope_call::with_heads(cos.addresses(), options.unsqueeze_dim),
                                  rope_call::with_heads(sin.addresses(), options.unsqueeze_dim), options);
}

}  // namespace device_call

auto scaled_dot_product_attention(const cuda::DeviceLike auto& q, const cuda::DeviceLike auto& k,
                                  const cuda::DeviceLike auto& v, const AttentionOptions& options = {}) {
  return device_call::attend("scaled_dot_product_attention", const_view(q), const_view(k), const_view(v),
                             options);
}

void scaled_dot_product_attention_into(cuda::DeviceLike auto&& out, const cuda::DeviceLike auto& q,
                                       const cuda::DeviceLike auto& k, const cuda::DeviceLike auto& v,
                                       const AttentionOptions& options = {}) {
  device_call::attend_into("scaled_dot_product_attention", out.view(), const_view(q), const_view(k),
                           const_view(v), options);
}

auto grouped_query_attention(const cuda::DeviceLike auto& q, const cuda::DeviceLike auto& k,
                             const cuda::DeviceLike auto& v, const AttentionOptions& options = {}) {
  return device_call::attend("grouped_query_attention", const_view(q), const_view(k), const_view(v), options);
}

void grouped_query_attention_into(cuda::DeviceLike auto&& out, const cuda::DeviceLike auto& q,
                                  const cuda::DeviceLike auto& k, const cuda::DeviceLike auto& v,
                                  const AttentionOptions& options = {}) {
  device_call::attend_into("grouped_query_attention", out.view(), const_view(q), const_view(k), const_view(v),
                           options);
}

void rotate_half_into(cuda::DeviceLike auto&& out, const cuda::DeviceLike auto& x) {
  const auto y = out.view();
  operands::check_output("rotate_half", y.addresses(), x.shape());
  const device_call::Input from(const_view(x), y);
  const Index first = x.shape(-1) / 2, second = x.shape(-1) - first;
  cuda::copy(from.view().slice(-1, first, second), y.slice(-1, 0, second), -1);
  cuda::copy(from.view().slice(-1, 0, first), y.slice(-1, second, first));
}

auto rotate_half(const cuda::DeviceLike auto& x) {
  auto out = device_call::result(x, x.shape());
  rotate_half_into(out, x);
  return out;
}

void repeat_kv_into(cuda::DeviceLike auto&& out, const cuda::DeviceLike auto& x, Index n_rep) {
  const auto y = out.view();
  const auto grouped = rearrange_call::grouped_heads(y.addresses(), x.shape(), n_rep);
  const device_call::Input from(const_view(x), y);
  cuda::copy(from.view().like((*from).unsqueeze(2).broadcast(grouped.shape())), y.like(grouped));
}

auto repeat_kv(const cuda::DeviceLike auto& x, Index n_rep) {
  auto out = device_call::result(x, rearrange_call::repeated_shape(x.shape(), n_rep));
  repeat_kv_into(out, x, n_rep);
  return out;
}

void apply_rope_into(cuda::DeviceLike auto&& out, const cuda::DeviceLike auto& x,
                     const cuda::DeviceLike auto& cos, const cuda::DeviceLike auto& sin,
                     const RotaryOptions& options = {}, const char* op = "apply_rope") {
  const auto y = out.view();
  const cpu::RopePairs pairs =
      device_call::checked_pairs(op, y, const_view(x), const_view(cos), const_view(sin), options);
  const device_call::Input c(const_view(cos), y), s(const_view(sin), y);
  const bool in_place = operands::same_view(y.addresses(), x.view().addresses());
  const auto from = in_place ? device_call::Input(const_view(x)) : device_call::Input(const_view(x), y);
  const auto table = [&](auto values) {
    return cuda::strided<4>(rope_call::with_heads(values, options.unsqueeze_dim));
  };
  device_call::write(y, true, [&](auto to) {
    launch(y.stream(),
           cuda::Rope{y.shape(), cuda::strided<4>(*from), table(*c), table(*s), cuda::strided<4>(to),
                      pairs.count, cos.shape(-1) - pairs.count, pairs.interleaved});
  });
}

auto apply_rope(const cuda::DeviceLike auto& x, const cuda::DeviceLike auto& cos,
                const cuda::DeviceLike auto& sin, const RotaryOptions& options = {}) {
  auto out = device_call::result(x, x.shape());
  apply_rope_into(out, x, cos, sin, options);
  return out;
}

void apply_rotary_pos_emb_into(cuda::DeviceLike auto&& q_out, cuda::DeviceLike auto&& k_out,
                               const cuda::DeviceLike auto& q, const cuda::DeviceLike auto& k,
                               const cuda::DeviceLike auto& cos, const cuda::DeviceLike auto& sin,
                               const RotaryOptions& options = {}) {
  constexpr const char* op = "apply_rotary_pos_emb";
  device_call::checked_pairs(op, k_out.view(), const_view(k), const_view(cos), const_view(sin), options);
  const device_call::Input keys(const_view(k), q_out.view());
  const device_call::Input c(const_view(cos), q_out.view()), s(const_view(sin), q_out.view());
  apply_rope_into(q_out, q, c.view(), s.view(), options, op);
  apply_rope_into(k_out, keys.view(), c.view(), s.view(), options, op);
}

auto apply_rotary_pos_emb(const cuda::DeviceLike auto& q, const cuda::DeviceLike auto& k,
                          const cuda::DeviceLike auto& cos, const cuda::DeviceLike auto& sin,
                          const RotaryOptions& options = {}) {
  std::pair out(device_call::result(q, q.shape()), device_call::result(k, k.shape()));
  apply_rotary_pos_emb_into(out.first, out.second, q, k, cos, sin, options);
  return out;
}

}  // namespace attend::inline ATTEND_ISA
