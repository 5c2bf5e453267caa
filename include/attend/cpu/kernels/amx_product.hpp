// The panel product of Intel's AMX: four tiles of 16 x 16 sums, from two tiles of each operand.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "attend/core/split_mix.hpp"
#include "attend/cpu/kernels/matrix_operands.hpp"
#include "attend/simd/amx.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// `Amx` has the instructions, as `simd::Amx` does. `Dot` packs bfloat16 or signed bytes.
template <class Amx, class Dot>
class AmxProduct : public MatrixOperands<Dot, 32, 16, 16> {
  /// Every tile is a square of words.
  static constexpr Index side = 16, width = 2 * side;
  static constexpr Index side_bytes = side * sizeof(float), width_bytes = width * sizeof(float);
  /// The tiles' numbers. Those from 0 to 3 hold the sums, row by row.
  static constexpr int upper_rows = 4, lower_rows = 5, left_weights = 6, right_weights = 7;

 public:
  /// A piece of a panel takes 32 KB, so it stays in the first-level cache while the rows stream past it.
  static constexpr BlockSizes blocks{.width = width,
                                     .tile_rows = 2 * side,
                                     .rows_together = side,
                                     .turn_words = side,
                                     .block_rows = 256,
                                     .task_panels = 4,
                                     .piece_words = 256,
                                     .few_rows = 32,
                                     .short_piece_words = 256};

  /// The first call asks the system and tries the instructions. Nothing else may run unless this is true.
  static bool usable() {
    static const bool works = Amx::ask_permission() && agrees_with_plain_product();
    return works;
  }

  /// Other libraries give a thread's tiles other shapes, and some expect to find them so again. Tiles that
  /// were not in use are released, so that the system need not save them.
  class ThreadSetup {
   public:
    ThreadSetup() {
      static constexpr simd::TileConfig squares = [] {
        simd::TileConfig config{.palette = 1};
        for (int tile = 0; tile < 8; ++tile) config.rows[tile] = side, config.row_bytes[tile] = side_bytes;
        return config;
      }();
      Amx::save_config(&found_);
      Amx::load_config(&squares);
    }
    ThreadSetup(const ThreadSetup&) = delete;
    ThreadSetup& operator=(const ThreadSetup&) = delete;
    ~ThreadSetup() { found_.palette == 0 ? Amx::release() : Amx::load_config(&found_); }

   private:
    simd::TileConfig found_;
  };

  [[gnu::noinline]] static void multiply(const TileEnd<float>& end, const float* rows, Index count,
                                         Index stride, const float* panel, Index words, const float* earlier,
                                         Lookahead ahead) {
    // A tile is loaded and stored whole, so sums that do not fill theirs pass through here.
    alignas(cache_line) std::array<float, 2 * side * width> sums;
    const bool whole = count % side == 0, two_high = count > side;
    if (earlier && !whole) {
      std::fill(std::copy_n(earlier, count * width, sums.begin()), sums.end(), 0.0F);
      earlier = sums.data();
    }
    each_sum(two_high, [&](auto tile, Index r, Index c) {
      earlier ? Amx::template load<tile>(earlier + r * width + c, width_bytes) : Amx::template zero<tile>();
    });

    for (; words > 0; words -= side, rows += side * side, panel += side * width) {
      Amx::template load<left_weights>(panel, width_bytes);
      Amx::template stream<upper_rows>(rows, side_bytes);
      accumulate<0, upper_rows, left_weights>();
      Amx::template load<right_weights>(panel + side, width_bytes);
      accumulate<1, upper_rows, right_weights>();
      if (two_high) {
        Amx::template stream<lower_rows>(rows + side * stride, side_bytes);
        accumulate<2, lower_rows, left_weights>();
        accumulate<3, lower_rows, right_weights>();
      }
      for (Index i = 0; i < ahead.lines; ++i, ahead.next += cache_line)
        simd::prefetch_to_second_level(ahead.next);
    }

    const bool direct = whole && !end.bias && !end.residual.data;
    const PanelColumns<float> to = direct ? end.to : PanelColumns<float>{sums.data(), width};
    each_sum(two_high, [&](auto tile, Index r, Index c) {
      Amx::template store<tile>(to[r] + c, to.stride * Index{sizeof(float)});
    });
    if (!direct) AmxProduct::finish(end, sums.data(), count);
  }

 private:
  /// Calls `f(tile, row, column)` on each tile of sums that is in use.
  template <class F>
  ATTEND_INLINE static void each_sum(bool two_high, const F& f) {
    f(std::integral_constant<int, 0>{}, 0, 0);
    f(std::integral_constant<int, 1>{}, 0, side);
    if (!two_high) return;
    f(std::integral_constant<int, 2>{}, side, 0);
    f(std::integral_constant<int, 3>{}, side, side);
  }

  template <int Sums, int A, int B>
  ATTEND_INLINE static void accumulate() {
    if constexpr (Dot::quantizes) {
      Amx::template multiply_int8<Sums, A, B>();
    } else {
      Amx::template multiply_bf16<Sums, A, B>();
    }
  }

  /// A matrix of random whole numbers times its transpose, in two pieces, through all eight tiles. In
  /// bfloat16 that is exact. With bytes a typical result of 40,000 is off by 400.
  [[gnu::cold]] static bool agrees_with_plain_product() {
    constexpr Index inputs = 150;
    constexpr float tolerance = Dot::quantizes ? 6000 : 0;
    std::vector<float> values(width * inputs);
    for (Index i = 0; i < std::ssize(values); ++i)
      values[i] = static_cast<float>(random_call::split_mix(0, i) % 201) - 100;
    const Rows<const float> x(values.data(), {width, inputs});

    const Index length = AmxProduct::words(inputs);
    std::vector<float> rows(width * length), panel(width * length), y(width * width), terms(5 * width);
    const RowTerms<float> of_rows{terms.data(), &terms[width]}, of_panel = of_rows.from(2 * width);
    AmxProduct::pack_rows(rows.data(), of_rows, x);
    AmxProduct::pack_panel(panel.data(), of_panel, x);
    const TileEnd<float> end{.to = {y.data(), width},
                             .bias = &terms[4 * width],
                             .rows = {of_rows.scales, of_rows.offsets},
                             .columns = {of_panel.scales, of_panel.offsets}};
    const ThreadSetup setup;
    multiply({end.to}, rows.data(), width, length, panel.data(), side, nullptr, {});
    multiply(end, &rows[side * side], width, length, &panel[side * width], length - side, y.data(), {});

    for (Index r = 0; r < width; ++r) {
      for (Index c = 0; c < width; ++c) {
        float plain = 0;
        for (Index i = 0; i < inputs; ++i) plain += x(r, i) * x(c, i);
        if (!(std::abs(y[r * width + c] - plain) <= tolerance)) return false;
      }
    }
    return true;
  }
};

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
