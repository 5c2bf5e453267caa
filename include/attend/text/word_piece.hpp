#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/utf8.hpp"
#include "attend/text/vocabulary.hpp"

namespace attend::inline ATTEND_ISA::text {

struct WordPieceOptions {
  TokenId unknown = 0;
  std::string prefix = "##";  ///< marks a piece that continues a word
  Index max_word_characters = 100;
};

/// BERT's model: a word is cut greedily into known pieces. It needs Vocabulary::padding bytes after a word.
class WordPiece {
 public:
  using Scratch = std::string;

  WordPiece(Vocabulary vocabulary, WordPieceOptions options)
      : vocabulary_(std::move(vocabulary)), options_(std::move(options)) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }

  [[gnu::always_inline]] void encode(std::string_view word, Scratch& scratch,
                                     std::vector<TokenId>& ids) const {
    const TokenId id = vocabulary_.find_padded(word);
    if (id != no_token && std::ssize(word) <= options_.max_word_characters) [[likely]] {
      ids.push_back(id);
    } else if (!encode_pieces(word, scratch, ids)) {
      ids.push_back(options_.unknown);
    }
  }

  void locate(std::string_view word, std::span<const TokenId> ids, const Scratch&, const auto& visit) const {
    if (ids.size() == 1) return visit(0, word.size() - 1);  // it may be the unknown token
    for (std::size_t at = 0; const TokenId id : ids) {
      const std::size_t end = at + vocabulary_.token(id).size() - (at > 0 ? options_.prefix.size() : 0);
      visit(std::exchange(at, end), end - 1);
    }
  }

 private:
  /// Takes the longest known piece each time. It fails on a word that is too long, or has a rest that no
  /// piece starts.
  [[gnu::noinline]] bool encode_pieces(std::string_view word, std::string& scratch,
                                       std::vector<TokenId>& ids) const {
    const Index most = options_.max_word_characters;
    if (std::ssize(word) > most &&
        std::ssize(word) - std::count_if(word.begin(), word.end(), is_continuation) > most) {
      return false;
    }
    // The word is copied after room for the prefix, which is then written in front of each later piece.
    const std::string& prefix = options_.prefix;
    const std::size_t end = prefix.size() + word.size(), first_id = ids.size();
    if (scratch.size() < end + Vocabulary::padding) scratch.resize(2 * end + Vocabulary::padding);
    char* const copy = scratch.data();
    word.copy(copy + prefix.size(), word.size());
    for (std::size_t at = prefix.size(), key = at; at < end;) {
      std::size_t stop = std::min(end, key + vocabulary_.longest());
      TokenId id = no_token;
      // A candidate that ends inside a character equals no token, so it needs no test of its own.
      while (stop > at && (id = vocabulary_.find_padded({copy + key, stop - key})) == no_token) --stop;
      if (id == no_token) {
        ids.resize(first_id);
        return false;
      }
      ids.push_back(id);
      at = stop;
      key = at - prefix.size();
      std::copy(prefix.begin(), prefix.end(), copy + key);
    }
    return true;
  }

  Vocabulary vocabulary_;
  WordPieceOptions options_;
};

}  // namespace attend::inline ATTEND_ISA::text
