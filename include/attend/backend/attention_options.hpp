#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "attend/core/tensor_like.hpp"

namespace attend::inline ATTEND_ISA {

/// The order of the axes of Q, K, V and the output.
enum class Layout : std::uint8_t {
  heads_first,   ///< [batch, heads, length, size]
  length_first,  ///< [batch, length, heads, size]
};

/// One number for all the sequences of a batch, or one for each.
struct PerSequence {
  std::vector<Index> values;

  PerSequence() = default;
  PerSequence(Index value) : values{value} {}
  PerSequence(std::initializer_list<Index> list) : values(list) {}
  PerSequence(std::vector<Index> list) : values(std::move(list)) {}

  explicit operator bool() const { return !values.empty(); }
  Index operator[](Index sequence) const { return values[values.size() == 1 ? 0 : sequence]; }
};

/// An optional view with one of the element types `Ts`. A lower rank gains leading axes of size 1.
template <int Rank, class... Ts>
class OptionalView {
 public:
  OptionalView() = default;
  template <TensorLike X>
    requires(rank_of<X> <= Rank && (std::same_as<ScalarOf<X>, std::remove_const_t<Ts>> || ...))
  OptionalView(X&& x)  // NOLINT(bugprone-forwarding-reference-overload): it is not TensorLike itself
  {
    hold(attend::view(x));
  }

  /// A tensor on a GPU.
  template <class X>
    requires requires(X& x) { x.view().addresses(); }
  OptionalView(X&& x)  // NOLINT(bugprone-forwarding-reference-overload): it has no view itself
      : on_device_(true) {
    hold(x.view().addresses());
  }

  explicit operator bool() const { return type_ >= 0; }
  bool on_device() const { return on_device_; }

  /// Calls `f` with the view, if there is one.
  template <class F>
  void visit_anywhere(const F& f) const {
    int type = 0;
    ((type_ == type++ ? void(f(TensorView<Ts, Rank>(static_cast<Ts*>(data_), shape_, strides_))) : void()),
     ...);
  }

  /// The same for an `f` that reads or writes its elements.
  template <class F>
  void visit(const F& f) const {
    if (on_device_) throw ArgumentError("an operation on the CPU was given a tensor that is on a GPU");
    visit_anywhere(f);
  }

 private:
  template <class T, int From>
  void hold(const TensorView<T, From>& x) {
    static_assert((std::convertible_to<T*, Ts*> || ...),
                  "the tensor has another type, or is const but is written to");
    static_assert(From <= Rank);
    int type = 0;
    ((type_ = std::convertible_to<T*, Ts*> ? type : type_, ++type), ...);
    data_ = const_cast<std::remove_const_t<T>*>(x.data());
    shape_.fill(1);
    std::copy_backward(x.shape().begin(), x.shape().end(), shape_.end());
    std::copy_backward(x.strides().begin(), x.strides().end(), strides_.end());
  }

  void* data_ = nullptr;
  Shape<Rank> shape_{}, strides_{};
  int type_ = -1;  // its place among `Ts`
  bool on_device_ = false;
};

/// How queries meet keys. The masks combine, and a query that they leave no key gives zeros. The order is
/// scale, soft cap, masks, softmax. Views and spans are borrowed for the call.
struct AttentionOptions {
  Layout layout = Layout::heads_first;

  /// A query sees no key after its own position.
  bool causal = false;
  /// A query sees only keys that are less than this far from its own position.
  std::optional<Index> window{};
  /// The position of the first query among the keys; over a cache it is keys - queries. `causal` and
  /// `window` require it unless there are as many queries as keys.
  PerSequence query_offset{};

  /// Added to the scores. It broadcasts to [batch, heads, queries, keys]. Only -infinity hides a key.
  OptionalView<4, const float, const double, const bfloat16, const half> additive_mask{};
  /// True where a query may see a key. It broadcasts to [batch, heads, queries, keys].
  OptionalView<4, const bool> keep_mask{};
  /// Key padding as [batch, keys], true for real keys.
  OptionalView<2, const bool> key_mask{};
  /// Key padding as the number of real keys, which come first.
  PerSequence key_lengths{};

  /// A ragged batch: the tensors have a batch of 1, and sequence s is the rows [starts[s], starts[s + 1]).
  /// `key_starts` defaults to `query_starts`. Masks and weights are indexed by sequence, at the longest
  /// lengths.
  std::span<const Index> query_starts{};
  std::span<const Index> key_starts{};

  /// The default is 1 / sqrt(head size).
  std::optional<double> scale{};
  /// If above zero, a score s becomes soft_cap * tanh(s / soft_cap).
  double soft_cap = 0;

  /// Receives the softmax weights, [batch, heads, queries, keys].
  OptionalView<4, float, double, bfloat16, half> weights{};
};

}  // namespace attend::inline ATTEND_ISA
