#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/byte_level.hpp"
#include "attend/text/vocabulary.hpp"
#include "attend/text/word_cache.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Byte-level BPE: a word starts as its bytes, and neighbours merge in the order of a list.
class Bpe {
 public:
  struct Merge {
    TokenId left = no_token, right = no_token, merged = no_token;
  };

  /// A node of the word's linked list. One that was merged into its left neighbour has no token.
  struct Symbol {
    TokenId id;
    std::uint32_t previous, next;
  };

  struct Scratch {
    std::vector<Symbol> symbols;
    std::vector<std::uint64_t> queue;  ///< a heap of (rank, position of the left symbol)
  };

  /// `unknown` stands for a byte that has no token; without it the byte is dropped.
  Bpe(Vocabulary tokens, std::vector<Merge> merges, TokenId unknown)
      : vocabulary_(std::move(tokens)),
        cache_(vocabulary_.size()),
        unknown_(unknown),
        merges_(std::move(merges)),
        ranks_(std::bit_ceil(4 * merges_.size() + 1), none) {
    for (std::size_t byte = 0; byte < byte_ids_.size(); ++byte) {
      std::string symbol;
      append_utf8(byte_level::symbols[byte], symbol);
      const TokenId id = vocabulary_.find(symbol);
      byte_ids_[byte] = id != no_token ? id : unknown;
    }
    for (std::uint32_t rank = 0; rank < merges_.size(); ++rank)
      ranks_[slot(merges_[rank].left, merges_[rank].right)] = rank;
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// It needs Vocabulary::padding bytes after the word.
  void encode(std::string_view word, Scratch& scratch, std::vector<TokenId>& ids) const {
    cache_.encode(word, ids, [&] { return merge_word(word, scratch, ids), true; });
  }

  /// Tokens are laid end to end over the word as the alphabet spells it. So after a byte that was dropped
  /// they lie too early, as they do in `tokenizers`.
  void locate(std::string_view word, std::span<const TokenId> ids, const Scratch&, const auto& visit) const {
    const auto width = [&](std::size_t byte) -> std::size_t {
      return byte_level::symbols[static_cast<unsigned char>(word[byte])] < 0x80 ? 1 : 2;
    };
    std::size_t byte = 0, byte_end = width(0);
    const auto byte_at = [&](std::size_t spelled) {
      while (spelled >= byte_end && byte + 1 < word.size()) byte_end += width(++byte);
      return byte;
    };
    for (std::size_t spelled = 0; const TokenId id : ids) {
      const std::size_t first = byte_at(spelled);
      spelled += id == unknown_ ? width(first) : vocabulary_.token(id).size();
      visit(first, byte_at(spelled - 1));
    }
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// The pair's place in `ranks_`, or the empty one where it belongs.
  std::size_t slot(TokenId left, TokenId right) const {
    const std::uint64_t pair =
        static_cast<std::uint64_t>(left) << Vocabulary::id_bits | static_cast<std::uint32_t>(right);
    for (std::size_t at = pair * 0x9E3779B97F4A7C15 >> 36;; ++at) {
      at &= ranks_.size() - 1;
      if (ranks_[at] == none || (merges_[ranks_[at]].left == left && merges_[ranks_[at]].right == right))
        return at;
    }
  }

  /// Always makes the merge of the lowest rank, leftmost first, in O(n log n).
  [[gnu::noinline, gnu::flatten]] void merge_word(std::string_view word, Scratch& scratch,
                                                  std::vector<TokenId>& ids) const {
    std::vector<Symbol>& symbols = scratch.symbols;
    std::vector<std::uint64_t>& queue = scratch.queue;
    symbols.clear();
    std::uint32_t count = 0;
    for (const char byte : word) {
      const TokenId id = byte_ids_[static_cast<unsigned char>(byte)];
      if (id == no_token) continue;
      symbols.push_back({id, count - 1, count + 1});
      ++count;
    }
    const auto offer = [&](std::uint32_t left) {
      if (left >= count || symbols[left].next >= count) return;
      const std::uint32_t rank = ranks_[slot(symbols[left].id, symbols[symbols[left].next].id)];
      if (rank == none) return;
      queue.push_back(std::uint64_t{rank} << 32 | left);
      std::push_heap(queue.begin(), queue.end(), std::greater{});
    };
    for (std::uint32_t at = 0; at < count; ++at) offer(at);
    while (!queue.empty()) {
      std::pop_heap(queue.begin(), queue.end(), std::greater{});
      const Merge& merge = merges_[queue.back() >> 32];
      const auto at = static_cast<std::uint32_t>(queue.back());
      queue.pop_back();
      Symbol& left = symbols[at];
      if (left.id != merge.left || left.next >= count || symbols[left.next].id != merge.right)
        continue;  // stale
      symbols[left.next].id = no_token;
      left = {merge.merged, left.previous, symbols[left.next].next};
      if (left.next < count) symbols[left.next].previous = at;
      offer(left.previous);
      offer(at);
    }
    for (std::uint32_t at = 0; at < count; at = symbols[at].next) ids.push_back(symbols[at].id);
  }

  Vocabulary vocabulary_;
  WordCache cache_;
  TokenId unknown_;
  std::array<TokenId, 256> byte_ids_{};
  std::vector<Merge> merges_;         ///< by rank
  std::vector<std::uint32_t> ranks_;  ///< an open hash table by pair
};

}  // namespace attend::inline ATTEND_ISA::text
