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

#include "attend/core/error.hpp"
#include "attend/text/byte_level.hpp"
#include "attend/text/model.hpp"

namespace attend::inline ATTEND_ISA::text {

struct BpeOptions {
  bool prefix_space = false;   ///< text that does not start with a space gets one
  bool split_digits = false;   ///< each digit is a word
  TokenId unknown = no_token;  ///< stands for a byte that has no token; without it the byte is dropped
};

/// Byte-level BPE: a word starts as its bytes, and neighbours merge in the order of a list.
class Bpe final : public Model {
 public:
  struct Merge {
    TokenId left = no_token, right = no_token, merged = no_token;
  };

  /// Merging a word takes up to 40 times its size in memory.
  static constexpr std::size_t max_word_bytes = std::size_t{1} << 24;

  Bpe(Vocabulary tokens, std::vector<Merge> merges, const BpeOptions& options)
      : Model(std::move(tokens)),
        options_(options),
        merges_(std::move(merges)),
        ranks_(std::bit_ceil(4 * merges_.size() + 1), none) {
    for (std::size_t byte = 0; byte < byte_ids_.size(); ++byte) {
      std::string symbol;
      append_utf8(byte_level::symbols[byte], symbol);
      const TokenId id = vocabulary().find(symbol);
      byte_ids_[byte] = id != no_token ? id : options.unknown;
    }
    for (std::uint32_t rank = 0; rank < merges_.size(); ++rank)
      ranks_[slot(merges_[rank].left, merges_[rank].right)] = rank;
  }

  std::size_t encode(const Stretch& stretch, std::vector<TokenId>& ids) const override {
    std::string_view text = stretch.text;
    if (options_.prefix_space && stretch.first && !text.empty() && text[0] != ' ') {
      const std::size_t count = ids.size();
      const std::size_t used = encode({std::string(1, ' ').append(text), false, stretch.last}, ids);
      if (used > 1) return used - 1;
      ids.resize(count);  // the next call brings the space again
      return 0;
    }
    Scratch scratch;
    while (!text.empty()) {
      const std::size_t size = byte_level::word_size(text, options_.split_digits);
      if (size > max_word_bytes)
        throw ArgumentError("encode: a word or a run of spaces is longer than the limit of ", max_word_bytes,
                            " bytes");
      if (!stretch.last && size + byte_level::lookahead > text.size()) break;
      encode_word(text.substr(0, size), scratch, ids);
      text.remove_prefix(size);
    }
    return stretch.text.size() - text.size();
  }

  void decode(std::string_view token, bool added, std::string& text) const override {
    for (std::size_t at = 0; at < token.size();) {
      const Character symbol = character_at(token, at);
      if (const int byte = byte_level::byte_of(symbol.code); byte >= 0 && !added) {
        text += static_cast<char>(byte);
      } else {
        text += token.substr(at, symbol.size);
      }
      at += symbol.size;
    }
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// A node of the word's linked list. One that was merged into its left neighbour has no token.
  struct Symbol {
    TokenId id;
    std::uint32_t previous, next;
  };

  struct Scratch {
    std::vector<Symbol> symbols;
    std::vector<std::uint64_t> queue;  ///< a heap of (rank, position of the left symbol)
  };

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
  void encode_word(std::string_view word, Scratch& scratch, std::vector<TokenId>& ids) const {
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

  BpeOptions options_;
  std::array<TokenId, 256> byte_ids_{};
  std::vector<Merge> merges_;         ///< by rank
  std::vector<std::uint32_t> ranks_;  ///< an open hash table by pair
};

}  // namespace attend::inline ATTEND_ISA::text
