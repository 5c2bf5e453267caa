// A download into a file that already has its full size leaves zeros where it was cut. Pruning leaves zeros
// too, but in whole rows, in the same columns of many rows, or scattered. A hole pays no heed to rows: it
// begins or ends inside one, beside values of which none is zero.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>
#include <vector>

#include "attend/io/file.hpp"

namespace attend::inline ATTEND_ISA {

/// Looks for holes in a stored matrix. A `Word` is an unsigned integer of the size of one value.
template <class Word>
struct HoleFinder {
  const File& file;
  Index offset, rows, columns;

  /// Whether a few samples of `bytes`, which were just read, hold a zero. Dense weights end here.
  bool suspects(std::span<const char> bytes) const {
    const auto is_zero = [&](Index i) {
      Word word;
      std::memcpy(&word, bytes.data() + i * sizeof word, sizeof word);
      return word == 0;
    };
    const auto count = static_cast<Index>(bytes.size() / sizeof(Word));
    for (Index i = 0; i < count; i += std::min(columns, long_run)) {
      if (is_zero(i)) return true;
    }
    return count > 0 && is_zero(count - 1);
  }

  /// Whether a hole begins or ends in these rows. A row that is read alone may also lie inside one.
  bool finds(Index first, Index count) const {
    if (count != 1 || !is_empty(first)) return has_edge(first, count);
    return std::ranges::any_of(std::array{Index{-1}, rows}, [&](Index outside) {
      for (Index inside = first; std::abs(outside - inside) > 1;) {
        const Index middle = (inside + outside) / 2;
        (is_empty(middle) ? inside : outside) = middle;
      }
      return outside >= 0 && outside < rows && has_edge(outside, 1);
    });
  }

  bool is_all_zeros() const {
    for (Index row = 0; row < rows; ++row) {
      if (!is_empty(row)) return false;
    }
    return true;
  }

 private:
  /// In values. A run of zeros is long if it has this many or a row's worth, and a shorter one may be chance.
  static constexpr Index long_run = 1024 / sizeof(Word), least_run = 8;

  std::vector<Word> read(Index first, Index count) const {
    std::vector<Word> words(count * columns);
    file.read(offset + first * columns * sizeof(Word),
              {reinterpret_cast<char*>(words.data()), words.size() * sizeof(Word)});
    return words;
  }

  bool is_empty(Index row) const {
    return std::ranges::all_of(read(row, 1), [](Word word) { return word == 0; });
  }

  bool has_edge(Index first, Index count) const {
    const Index before = std::min<Index>(first, 1), after = std::min<Index>(rows - first - count, 1);
    const std::vector<Word> words = read(first - before, before + count + after);
    for (Index i = 0; i < count; ++i) {
      if (starts_hole(words.begin(), words.begin() + (before + i) * columns, words.end()) ||
          starts_hole(words.rbegin(), words.rbegin() + (after + i) * columns, words.rend()))
        return true;
    }
    return false;
  }

  /// Whether the first zero of `row` starts a hole. [begin, end) holds the rows around it, if there are any.
  template <class Iterator>
  bool starts_hole(const Iterator& begin, const Iterator& row, const Iterator& end) const {
    const Iterator edge = std::find(row, row + columns, 0);
    if (edge == row || edge == row + columns) return false;
    const Iterator limit = edge + std::min<Index>(end - edge, columns);
    const Index zeros = std::find_if(edge, limit, [](Word word) { return word != 0; }) - edge;
    const Index dense = std::min<Index>(edge - begin, columns);
    if (zeros < least_run || dense < least_run || std::find(edge - dense, edge, 0) != edge) return false;
    return edge + zeros == limit || (dense == columns && zeros >= long_run);
  }
};

}  // namespace attend::inline ATTEND_ISA
