// Variables that live on the device, against the same steps on the CPU.
#include "attend/train.hpp"
#include "backend/tested.hpp"

namespace attend::testing {
namespace {

/// A table that is tied to the last layer, a stack with a frozen part, and a variable that nothing uses.
/// Between steps the host edits values and gradients.
template <class T, class B>
Variables<> after_edited_steps() {
  Numbers numbers(37);
  Variables<> variables;
  const auto add = [&](const char* name, Index rows, bool trainable = true) {
    return variables.add(name, numbers.normal<bfloat16, 2>({rows, 8}, 0.5), trainable);
  };
  const auto tied = add("tied", 5), frozen = add("frozen", 3, false), trained = add("trained", 5);
  add("unused", 2);
  const Recording<T, B> b;
  const auto table = b.pack_table(tied);
  const auto hidden = b.pack_linear(Parameter<>::stack({frozen, trained})), last = b.pack_linear(tied);
  AdamW optimizer(variables, {.epsilon = 0.1});
  for (int step = 0; step < 4; ++step) {
    b.start();
    const auto x = b.linear(b.embed(std::vector<TokenId>{4, 0, 4, 2}, table), hidden, {Activation::tanh});
    b.backward_from_labels(b.linear(x, last), std::vector{1, 0, 3, 4});
    if (step == 1) variables["trained"].gradient()(2, 3) += 1;
    optimizer.step(0.1);
    if (step == 0) variables["frozen"].edit().matrix() *= 2;
    if (step == 2) variables["tied"].edit().matrix().row(4).setConstant(0.5F);
  }
  return variables;
}

TEST(Residence, TiedFrozenAndEditedVariablesFollowTheCpu) {
  const Variables<> wide = after_edited_steps<float, Cuda<>>(),
                    narrow = after_edited_steps<bfloat16, Cuda<bfloat16>>();
  for (const auto& expected : after_edited_steps<float, Cpu<>>()) {
    SCOPED_TRACE(expected->name());
    EXPECT_TRUE(all_within(wide[expected->name()].values(), expected->values(), 2e-6));
    EXPECT_TRUE(all_within(narrow[expected->name()].values(), expected->values(), 1e-2));
  }
}

TEST(Residence, AStackCannotHoldOneVariableTwice) {
  Variables<> variables;
  const auto w = variables.add("w", Tensor<float, 2>(2, 2));
  const TestedRecording<> b;
  const auto x = b.upload(const_view(Tensor<float, 2>(1, 2)));
  EXPECT_THAT([&] { b.linear(x, b.pack_linear(Parameter<>::stack({w, w}))); }, fails_with("twice"));
}

}  // namespace
}  // namespace attend::testing
