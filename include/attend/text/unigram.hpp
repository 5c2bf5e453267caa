#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/utf8.hpp"
#include "attend/text/vocabulary.hpp"
#include "attend/text/word_cache.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Says of the start of a text whether it may be a token, and whether a longer token may start with it. It
/// errs only towards yes. A trie would be exact, but this is built in one pass that stays in the processor's
/// cache.
class PrefixFilter {
 public:
  static constexpr unsigned may_go_on = 1, may_be_token = 2;

  explicit PrefixFilter(const Vocabulary& vocabulary) {
    constexpr std::size_t cells_per_token = 16;
    const std::size_t count = std::bit_ceil(cells_per_token * vocabulary.size());
    cells_.resize(count / 4);
    shift_ = 64 - std::countr_zero(count);
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      const std::string_view token = vocabulary.token(id);
      std::uint64_t hash = 0;
      for (std::size_t at = 0; at < token.size();) {
        hash = extend(hash, token, at);
        const std::size_t cell = hash >> shift_;
        cells_[cell / 4] |= (at < token.size() ? may_go_on : may_be_token) << cell % 4 * 2;
      }
    }
  }

  /// The hash of a prefix and the character at `at`, which moves past it. The empty prefix has the hash 0.
  static std::uint64_t extend(std::uint64_t hash, std::string_view text, std::size_t& at) {
    std::uint32_t character = static_cast<unsigned char>(text[at++]);
    while (at < text.size() && is_continuation(text[at]))
      character = character << 8 | static_cast<unsigned char>(text[at++]);
    return (std::rotl(hash, 32) + character + 1) * 0x9E3779B97F4A7C15;
  }

  unsigned answer(std::uint64_t hash) const {
    const std::size_t cell = hash >> shift_;
    return cells_[cell / 4] >> cell % 4 * 2;
  }

 private:
  std::vector<std::uint8_t> cells_;  ///< four in a byte
  int shift_;
};

/// SentencePiece's model: a word is cut into the pieces whose scores have the highest sum. It needs
/// Vocabulary::padding bytes after a word.
class Unigram {
 public:
  /// The best way to cut a word up to some byte, by its last piece.
  struct Node {
    double score = 0;
    std::uint32_t other_end = 0;  ///< where that piece starts; on the chosen path, where the next one ends
    TokenId id = no_token;
  };

  using Scratch = std::vector<Node>;

  /// There is a score for each token, and `unknown` is one of them.
  Unigram(Vocabulary vocabulary, std::vector<double> scores, TokenId unknown)
      : vocabulary_(std::move(vocabulary)),
        scores_(std::move(scores)),
        unknown_(unknown),
        unknown_score_(*std::min_element(scores_.begin(), scores_.end()) - unknown_penalty),
        filter_(vocabulary_),
        cache_(vocabulary_.size()) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }

  void encode(std::string_view word, Scratch& nodes, std::vector<TokenId>& ids) const {
    // An unknown token does not show its size, so a word that has one is cut again each time.
    cache_.encode(word, ids, [&] {
      score_cuts(word, nodes);
      return follow_best(word, nodes, ids);
    });
  }

  void locate(std::string_view, std::span<const TokenId> ids, const Scratch& nodes, const auto& visit) const {
    for (std::size_t at = 0; const TokenId id : ids) {
      const std::size_t end = id == unknown_ ? nodes[at].other_end : at + vocabulary_.token(id).size();
      visit(std::exchange(at, end), end - 1);
    }
  }

 private:
  static constexpr double unknown_penalty = 10;

  /// Viterbi's search. Of equal sums the first stays, which has the longest last piece.
  [[gnu::noinline, gnu::flatten]] void score_cuts(std::string_view word, Scratch& nodes) const {
    nodes.assign(word.size() + 1, {});
    for (std::size_t start = 0, next = 0; start < word.size(); start = next) {
      const double before = nodes[start].score;
      const auto offer = [&](std::size_t end, TokenId id, double score) {
        if (nodes[end].id == no_token || before + score > nodes[end].score)
          nodes[end] = {before + score, static_cast<std::uint32_t>(start), id};
      };
      const std::size_t limit = std::min(word.size(), start + vocabulary_.longest());
      std::uint64_t hash = 0;
      for (std::size_t end = start;;) {
        const bool single = end == start;
        hash = PrefixFilter::extend(hash, word, end);
        if (single) next = end;
        const unsigned answer = filter_.answer(hash);
        const TokenId id = answer & PrefixFilter::may_be_token
                               ? vocabulary_.find_padded({&word[start], end - start})
                               : no_token;
        if (id != no_token) {
          offer(end, id, scores_[id]);
        } else if (single) {
          offer(end, unknown_, unknown_score_);
        }
        if (end >= limit || !(answer & PrefixFilter::may_go_on)) break;
      }
    }
  }

  /// Appends the best path's ids, with one for each run of unknowns, and says whether it had none.
  [[gnu::noinline]] bool follow_best(std::string_view word, Scratch& nodes, std::vector<TokenId>& ids) const {
    const std::size_t first = ids.size();
    bool all_known = true;
    Node last = nodes.back();
    for (std::size_t end = word.size(); end > 0;) {
      std::size_t start = last.other_end;
      if (last.id == unknown_) {
        all_known = false;
        while (nodes[start].id == unknown_) start = nodes[start].other_end;
        if (const TokenId id = vocabulary_.find_padded({&word[start], end - start}); id != no_token)
          last.id = id;
      }
      ids.push_back(last.id);
      last = nodes[start];
      nodes[start].other_end = static_cast<std::uint32_t>(std::exchange(end, start));
    }
    std::reverse(ids.begin() + first, ids.end());
    return all_known;
  }

  Vocabulary vocabulary_;
  std::vector<double> scores_;
  TokenId unknown_;
  double unknown_score_;
  PrefixFilter filter_;
  WordCache cache_;
};

}  // namespace attend::inline ATTEND_ISA::text
