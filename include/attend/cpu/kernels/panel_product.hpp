// The part of a linear layer that an instruction set replaces: the product of a few rows with a panel of the
// weights, and the packing of both. The GEMM around it knows nothing of vectors or of how words are laid out.
#pragma once

#include <concepts>

#include "attend/cpu/table.hpp"

namespace attend::inline ATTEND_ISA::cpu::kernels {

/// The sizes in which a product wants its work.
struct BlockSizes {
  Index width;          ///< the outputs of one panel, in whole vectors
  Index tile_rows;      ///< the most rows that it multiplies at a time
  Index rows_together;  ///< the rows that are interleaved when packed; a tile starts at a multiple of this
  Index turn_words;     ///< the words of one turn of its loop; a piece of a row is a multiple of this
  /// A task is a block of rows against a few panels, a piece of their words at a time. The block's piece
  /// stays in the second-level cache from panel to panel.
  Index block_rows, task_panels, piece_words;
  /// Few rows are bound by reading the weights, and shorter pieces keep that reading even.
  Index few_rows, short_piece_words;
};

/// Cache lines to ask for in each turn of a product's loop, so that the next panel arrives while this one is
/// in use.
struct Lookahead {
  const char* next = nullptr;
  Index lines = 0;
};

/// One panel's columns of an optional matrix.
template <class T>
struct PanelColumns {
  T* data = nullptr;
  Index stride = 0;

  static PanelColumns of(Rows<T> matrix, Index column) {
    return matrix.data() ? PanelColumns{matrix.data() + column, matrix.stride(0)} : PanelColumns{};
  }
  T* operator[](Index row) const { return data + row * stride; }
  PanelColumns from(Index row) const { return {data ? (*this)[row] : nullptr, stride}; }
};

/// What packing left of each row of an operand. The product of rows r and c of the two operands is
/// (sum - offsets[r] - offsets[c]) * scales[r] * scales[c], where the offsets have the type of the sums.
template <class T>
struct RowTerms {
  T *scales = nullptr, *offsets = nullptr;

  RowTerms from(Index row) const { return {scales + row, offsets + row}; }
};

/// What becomes of a tile's sums while they are in registers. Without a bias they are stored as they are, for
/// the next piece to go on from.
template <class T>
struct TileEnd {
  PanelColumns<T> to;
  const T* bias = nullptr;
  RowTerms<const T> rows{}, columns{};
  PanelColumns<const T> residual{};
};

/// Operands are packed into words, which are as wide as a `Scalar` and hold one or more values. The words of
/// a panel, or of interleaved rows, lie in the order of the inputs, so that either can be cut into pieces.
template <class P, class T = typename P::Scalar>
concept PanelProduct = requires(Index n, T* packed, const T* words, RowTerms<T> terms, Rows<const T> x,
                                Lookahead ahead, const TileEnd<T>& end) {
  { P::blocks } -> std::convertible_to<BlockSizes>;
  { P::coarse } -> std::convertible_to<bool>;  // whether it rounds to 8 bits
  // For this many inputs: the words of a packed row, and the distance between two.
  { P::words(n) } -> std::same_as<Index>;
  { P::stride(n) } -> std::same_as<Index>;
  // A row's words and terms depend on no other row.
  P::pack_rows(packed, terms, x);
  // The weights x [outputs, inputs] of at most `width` outputs become `width * words` words, with zeros for
  // those that are missing.
  P::pack_panel(packed, terms, x);
  // The sums go on from those of an earlier piece, [count, width], unless that is null.
  P::multiply(end, /*rows=*/words, /*count=*/n, /*stride=*/n, /*panel=*/words, /*words=*/n, /*earlier=*/words,
              ahead);
};

/// A thread keeps this while it calls `P::multiply`, for a product whose instructions must be set up.
template <PanelProduct P>
auto set_up_thread() {
  if constexpr (requires { typename P::ThreadSetup; }) {
    return typename P::ThreadSetup();
  } else {
    return nullptr;
  }
}

}  // namespace attend::inline ATTEND_ISA::cpu::kernels
