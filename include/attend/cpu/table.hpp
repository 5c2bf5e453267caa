// All that is hot on the CPU, as one table of functions. The code in kernels/ fills it, for the instruction
// set that it is compiled for, and all other code calls through it (see dispatch.hpp).
//
// The table comes in sections, so that a header-only program compiles only those that it uses. A function
// takes its output first, and one without an executor runs on the calling thread. Rows are contiguous, and
// may have any stride.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "attend/backend/adamw_step.hpp"
#include "attend/backend/attention_problem.hpp"
#include "attend/backend/epilogue.hpp"
#include "attend/backend/parameter.hpp"
#include "attend/runtime/arena.hpp"
#include "attend/runtime/executor.hpp"
#include "attend/runtime/processor.hpp"

namespace attend::inline ATTEND_ISA::cpu {

/// [rows, width]
template <class T>
using Rows = TensorView<T, 2>;

template <class T>
struct NormTerms {
  const T* gain = nullptr;  ///< [width], or null for ones
  const T* bias = nullptr;  ///< [width], or null for zeros
  T epsilon = 0;
  bool centered = true;  ///< LayerNorm subtracts the mean, and RMSNorm does not
};

/// Which values of a head turn together.
struct RopePairs {
  Index count = 0;           ///< half the rotary size; values past the pairs are kept
  bool interleaved = false;  ///< pair i is the values (2i, 2i + 1), and otherwise (i, i + count)
};

/// What works on one row at a time. The output may be the input, except in a conversion or `rotate_half`.
template <class T>
struct RowKernels {
  constexpr RowKernels();

  /// These two also take an input whose columns are contiguous instead.
  void (*widen)(Rows<Wide<T>>, Rows<const T>);
  void (*narrow)(Rows<T>, Rows<const Wide<T>>);

  Wide<T> (*dot)(const T*, const T*, Index size);
  bool (*all_finite)(const T*, Index size);

  void (*softmax)(Rows<T>, Rows<const T>);
  void (*softmax_of_columns)(Rows<T>, Rows<const T>);
  void (*gelu)(Rows<T>, Rows<const T>);
  void (*normalize)(Rows<T>, Rows<const T>, const NormTerms<Wide<T>>&);

  void (*rotate_half)(Rows<T>, Rows<const T>);
  void (*rope)(Rows<T>, Rows<const T>, Rows<const T> cos, Rows<const T> sin, RopePairs);
  void (*rope_by_floats)(Rows<T>, Rows<const T>, Rows<const float> cos, Rows<const float> sin, RopePairs);
  void (*rope_angles)(T* cos, T* sin, Index position, std::span<const float> frequencies, float gain);
};

/// Elements are drawn in whole blocks of this many.
inline constexpr Index random_block = 64;

/// Writes `unit * scale + shift` for the elements of a sequence from `first`, which starts a block.
template <class T>
struct RandomKernels {
  constexpr RandomKernels();

  using Draw = void (*)(std::span<T>, std::uint64_t seed, Index first, Wide<T> scale, Wide<T> shift);
  Draw uniform, normal;
};

template <class T>
struct AttentionKernels {
  constexpr AttentionKernels();

  void (*attend)(const AttentionProblem<T>&, Executor&);
};

/// y = a b + bias. The rows of `a` and `y` are contiguous, and so are either the rows or the columns of `b`.
/// `y` overlaps nothing else.
template <class T>
struct MatmulProblem {
  Rows<const T> a, b;
  const Wide<T>* bias = nullptr;  ///< one for each column, or null
  Rows<T> y;
};

template <class T>
struct MatmulKernels {
  constexpr MatmulKernels();

  void (*multiply)(const MatmulProblem<T>&, Executor&);
};

/// An `Epilogue` as the kernels take it. A gate or a residual with no data is absent.
template <class T>
struct Finishing {
  Activation activation = Activation::none;
  Rows<const T> gate{}, residual{};
  Dropout dropout{};  ///< only the training kernels apply it
};

/// The weights and bias of a linear layer, in a form that only the kernels that packed them can read. Copies
/// share the words. Threads may share it, as long as none packs it again.
template <class T>
struct Linear {
  Index outputs = 0, inputs = 0;
  std::shared_ptr<T> words{};
  std::vector<T> terms{};
  /// If present, each input is multiplied by its factor before it is packed; see cpu/calibration.hpp.
  std::vector<T> factors{};
  void (*kernel)(Rows<T>, Rows<const T>, const Linear&, const Finishing<T>&, Executor&) = nullptr;
  /// If present, it gives the layer that stands in for this one, which the first input has shaped.
  std::function<const Linear&(Rows<const T> x, Executor&)> calibrated{};

  /// y = activation(x W' + b) * gate + residual. y may be x or the residual.
  void multiply(Rows<T> y, Rows<const T> x, const Finishing<T>& finishing, Executor& executor) const {
    const Linear& layer = calibrated ? calibrated(x, executor) : *this;
    layer.kernel(y, x, layer, finishing, executor);
  }
};

/// The products of a model whose activations are of type T.
template <class T>
struct Products {
  /// `weight` is [outputs, inputs]. `bias` holds a value for each of the leading outputs, and may be absent.
  /// A layer that has this shape already is written over. Any other gets its memory from the arena.
  using Pack = void (*)(Linear<T>&, const Parameter<T>& weight, const Parameter<T>& bias, Executor&, Arena&);

  Pack pack;
  Pack pack_fine;  ///< as accurately as the precision allows, which may be slower
  void (*attend)(const AttentionProblem<T>&, Executor&);
  bool coarse;  ///< it rounds to 8 bits, and so gains from calibration
};

/// Those that multiply in the type M. With an integer M, attention multiplies in 16 bits.
template <class M>
struct ProductKernels : Products<Wide<M>> {
  constexpr ProductKernels();
};

/// The gradient of an attention's output, and those of its inputs, which are added to. The axes are the
/// problem's.
template <class T>
struct AttentionGradients {
  TensorView<const T, 4> out;
  TensorView<T, 4> q, k, v;
};

/// The gradient of a variable that holds a linear layer's weights [count, inputs], or its biases [1, count],
/// from the output `first`.
template <class T>
struct GradientPart {
  Index first = 0;
  Rows<T> gradient;
};

/// The steps of backend/training.hpp, for a model whose activations are of type T.
template <class T>
struct TrainingSteps {
  using Parts = std::span<const GradientPart<T>>;

  void (*finish)(Rows<T> y, Rows<const T> z, const Finishing<T>&, Executor&);
  void (*finish_backward)(Rows<T> dz, Rows<const T> dy, Rows<const T> z, const Finishing<T>&, Executor&);
  void (*linear_backward)(Parts weights, Parts biases, Rows<const T> x, Rows<const T> dz, Executor&);
  void (*normalize_backward)(Rows<T> gradient, T* gain_gradient, T* bias_gradient, Rows<const T> x,
                             const NormTerms<T>&, Executor&);
  void (*attend)(const AttentionProblem<T>&, Executor&);  ///< with the rounding that the next one repeats
  void (*attention_backward)(const AttentionGradients<T>&, const AttentionProblem<T>&, Executor&);
};

/// Those that multiply in the type M. With an integer M, attention multiplies in float.
template <class M>
struct TrainingKernels : TrainingSteps<Wide<M>> {
  constexpr TrainingKernels();

  using Attended = std::conditional_t<Real<M>, M, float>;
};

/// `size` values of one variable, with what AdamW keeps of them.
template <class T>
struct AdamWPiece {
  T *value, *gradient, *mean, *mean_square;
  Index size;
};

template <class T>
struct OptimizerKernels {
  constexpr OptimizerKernels();

  T (*sum_of_squares)(const T*, Index size);
  void (*adamw)(const AdamWPiece<T>&, const AdamWStep&);  ///< also clears the gradient
};

/// What the kernels were compiled for.
struct KernelFacts {
  constexpr KernelFacts();

  const char* instruction_set;
  processor::Features needs;
  bool fast_bf16, fast_int16, fast_int8, winograd;
  bool (*uses_amx)();  ///< the system may refuse it, so only a call can tell
};

template <template <class> class Section>
struct ForEachReal : Section<float>, Section<double>, Section<bfloat16>, Section<half> {};

struct Table : KernelFacts,
               ForEachReal<RowKernels>,
               ForEachReal<RandomKernels>,
               ForEachReal<AttentionKernels>,
               ForEachReal<MatmulKernels>,
               ForEachReal<ProductKernels>,
               ProductKernels<std::int16_t>,
               ProductKernels<std::int8_t>,
               ForEachReal<TrainingKernels>,
               TrainingKernels<std::int16_t>,
               OptimizerKernels<float> {};

/// Sizes that differ between versions of the table, and between modes of the standard library. A caller and
/// its compiled kernels must agree on them.
inline constexpr std::size_t table_layout = sizeof(Table) << 16 | sizeof(Linear<float>);

}  // namespace attend::inline ATTEND_ISA::cpu
