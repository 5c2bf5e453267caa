// Variables on a GPU: their values, gradients and moments stay there from step to step.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "attend/backend/variable.hpp"
#include "attend/cuda/tensor.hpp"

namespace attend::cuda::inline ATTEND_ISA {

/// A variable's place. The variables of a stack, such as Q, K and V, lie end to end, so that one product
/// reads them all and one writes all their gradients. Those that products read also have a copy in T.
template <DeviceReal T>
class Home final : public Residence {
 public:
  using Stack = std::span<const std::shared_ptr<Variable<>>>;

  /// The stack's values on the device, as float or as T.
  template <class U>
  static const U* values(Stack stack, const Stream& stream) {
    if (stack.empty()) return nullptr;
    const Home& first = settle(stack, stream, !std::same_as<U, float>);
    if constexpr (std::same_as<U, float>) {
      return stack.front()->mirrored_values().device();
    } else {
      return first.narrow();
    }
  }

  /// The stack's gradient, to add to. Null if none of it is trained.
  static float* gradient(Stack stack, const Stream& stream) {
    if (!trainable(stack)) return nullptr;
    const Home& first = settle(stack, stream);
    for (const auto& variable : stack) {
      if (variable->trainable()) variable->mirrored_gradient().changed_on_device();
    }
    return static_cast<float*>(first.block_->gradient.get()) + first.offset_;
  }

  double squared_gradient_norm(std::span<Moments> all) const override {
    const Listed listed = list(all);
    auto sums = DeviceTensor<float, 1>::uninitialized({listed.list.pieces}, block_->stream);
    launch(block_->stream, GradientSquares{listed.list, sums.data()});
    const Tensor<float, 1> squares = to_host(sums);
    return std::accumulate(squares.begin(), squares.end(), 0.0);
  }

  void update(std::span<Moments> all, const AdamWStep& step) const override {
    launch(block_->stream, Update{list(all).list, step});
    for (auto& [variable, mean, mean_square] : all)
      variable->updated_on_device(), mean.changed_on_device(), mean_square.changed_on_device();
  }

 private:
  struct Block {
    Stream stream;
    Memory values, gradient{}, narrow{};
  };

  struct Listed {
    VariableList list;
    std::shared_ptr<const VariablePointers> memory;
  };

  static constexpr Index float_bytes = sizeof(float);

  Home(std::shared_ptr<const Block> block, Index offset) : block_(std::move(block)), offset_(offset) {}

  T* narrow() const { return block_->narrow ? static_cast<T*>(block_->narrow.get()) + offset_ : nullptr; }

  static const Home* of(Variable<>& variable) {
    return dynamic_cast<const Home*>(variable.residence().get());
  }

  static bool trainable(Stack stack) {
    return std::any_of(stack.begin(), stack.end(),
                       [](const auto& variable) { return variable->trainable(); });
  }

  static void attach(Mirrored<float>& x, const Stream& stream, const Memory& memory, Index offset = 0) {
    float* data = static_cast<float*>(memory.get()) + offset;
    x.attach(data, [stream, data = Memory(memory, data), bytes = x.size() * float_bytes](float* host) {
      stream.download(host, data.get(), bytes);
    });
  }

  /// Uploads what the host has changed, and calls `then` if there was anything.
  static void refresh(Mirrored<float>& x, const Stream& stream, const std::function<void()>& then = {}) {
    x.refresh([&](float* device, const float* host) {
      stream.upload(device, host, x.size() * float_bytes);
      if (then) then();
    });
  }

  static bool in_place(Stack stack, const Stream& stream, bool with_narrow) {
    const Home* first = of(*stack.front());
    if (!first || !(first->block_->stream == stream) || (with_narrow && !first->narrow())) return false;
    for (Index offset = first->offset_; const auto& variable : stack) {
      const Home* home = of(*variable);
      if (!home || home->block_ != first->block_ || home->offset_ != offset) return false;
      offset += variable->size();
    }
    return true;
  }

  static void move_in(Stack stack, const Stream& stream, bool with_narrow) {
    Index size = 0;
    for (const auto& variable : stack) size += variable->size();
    Block block{stream, stream.allocate(size * float_bytes)};
    if (with_narrow) block.narrow = stream.allocate(size * Index{sizeof(T)});
    if (trainable(stack)) block.gradient = DeviceTensor<float, 1>({size}, stream).memory();
    const auto shared = std::make_shared<const Block>(block);
    for (Index offset = 0; const auto& variable : stack) {
      attach(variable->mirrored_values(), stream, block.values, offset);
      if (variable->trainable()) attach(variable->mirrored_gradient(), stream, block.gradient, offset);
      variable->residence().reset(new Home(shared, offset));
      offset += variable->size();
    }
    if (!in_place(stack, stream, with_narrow))
      throw ArgumentError("on a GPU, a stack cannot hold one variable twice");
  }

  /// Brings a stack to the device and up to date, and gives the home of its first variable.
  static const Home& settle(Stack stack, const Stream& stream, bool with_narrow = false) {
    if (!in_place(stack, stream, with_narrow)) move_in(stack, stream, with_narrow);
    for (const auto& variable : stack) {
      Mirrored<float>& values = variable->mirrored_values();
      refresh(values, stream, [&] {
        const DeviceView<float, 2> wide({values.device(), values.shape()}, stream);
        if (T* narrow = of(*variable)->narrow())
          cuda::copy(wide, wide.like(TensorView<T, 2>(narrow, wide.shape())));
      });
      if (variable->trainable()) refresh(variable->mirrored_gradient(), stream);
    }
    return *of(*stack.front());
  }

  /// Those that no layer has used come here too.
  Listed list(std::span<Moments> all) const {
    const Stream& stream = block_->stream;
    std::vector<VariablePointers> pointers(all.size());
    Index pieces = 0;
    for (std::size_t i = 0; auto& [variable, mean, mean_square] : all) {
      const Home& home = settle({&variable, 1}, stream);
      for (Mirrored<float>* moment : {&mean, &mean_square}) {
        if (!moment->device()) attach(*moment, stream, stream.allocate(moment->size() * float_bytes));
        refresh(*moment, stream);
      }
      pointers[i++] = {variable->mirrored_values().device(),
                       variable->mirrored_gradient().device(),
                       mean.device(),
                       mean_square.device(),
                       home.narrow(),
                       type_of<T>,
                       variable->size(),
                       pieces};
      pieces += ceil_div(variable->size(), VariableList::piece);
    }
    auto memory = stream.stage(std::span<const VariablePointers>(pointers));
    return {{memory.get(), std::ssize(pointers), pieces}, std::move(memory)};
  }

  std::shared_ptr<const Block> block_;
  Index offset_;
};

}  // namespace attend::cuda::inline ATTEND_ISA
