#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/bytes.hpp"
#include "attend/text/model.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

struct WordPieceOptions {
  TokenId unknown = 0;
  std::string prefix = "##";  ///< marks a piece that continues a word
  Index max_word_characters = 100;
};

/// BERT's model: words end at whitespace and punctuation, and each is cut greedily into known pieces.
class WordPiece final : public Model {
 public:
  WordPiece(Vocabulary vocabulary, WordPieceOptions options)
      : Model(std::move(vocabulary)), options_(std::move(options)) {}

  std::size_t encode(const Stretch& stretch, std::vector<TokenId>& ids) const override {
    const char* at = stretch.text.data();
    const char* const end = at + stretch.text.size();
    std::string scratch;
    while (at < end) {
      // A short ASCII word, or a punctuation mark, and the space after it take no unpredictable branch.
      std::size_t size = count_alphanumeric(at);
      if (size < 16 && at + size < end && at[size] >= ' ' && at[size] <= '~' && *at != ' ') [[likely]] {
        size += size == 0;
      } else {
        const std::string_view rest(at, end);
        if (const std::size_t spaces = unicode::skip_spaces(rest, 0); spaces > 0) {
          at += spaces;
          continue;
        }
        size = word_size(rest);
        if (size == rest.size() && !stretch.last) {
          // Of an unfinished word that is already too long, an end that is still too long is enough to keep.
          const auto enough =
              max_character_bytes * static_cast<std::size_t>(options_.max_word_characters + 1);
          if (size > enough) at += character_start(rest, size - enough);
          break;
        }
      }
      const std::string_view word(at, size);
      const TokenId id = vocabulary().find_padded(word);
      if (id != no_token && std::ssize(word) <= options_.max_word_characters) [[likely]] {
        ids.push_back(id);
      } else {
        encode_pieces(word, scratch, ids);
      }
      at += size + (at[size] == ' ');
    }
    return static_cast<std::size_t>(std::min(at, end) - stretch.text.data());
  }

  void decode(std::string_view token, bool, std::string& text) const override {
    constexpr std::string_view attached[] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
    if (text.empty()) {
      text = token;
    } else if (token.starts_with(options_.prefix)) {
      text += token.substr(options_.prefix.size());
    } else {
      const auto opens = [&](std::string_view start) { return token.starts_with(start); };
      if (std::none_of(std::begin(attached), std::end(attached), opens)) text += ' ';
      text += token;
    }
  }

 private:
  /// The number of ASCII letters and digits at `text`, up to 16.
  static std::size_t count_alphanumeric(const char* text) {
    const auto count = [](std::uint64_t block) {
      return bytes::count_leading(bytes::within(block | bytes::repeat(0x20), 'a', 'z') |
                                  bytes::within(block, '0', '9'));
    };
    const std::size_t low = count(bytes::load(text)), high = count(bytes::load(text + 8));
    return low + low / 8 * high;
  }

  /// The bytes of the first word of any text that does not start with whitespace.
  static std::size_t word_size(std::string_view text) {
    std::size_t size = 0;
    while (size < text.size()) {
      const Character next = character_at(text, size);
      if (unicode::flags(next.code) & (unicode::space | unicode::punctuation))
        return size > 0 ? size : next.size;
      size += next.size;
    }
    return size;
  }

  /// Takes the longest known piece each time. A word that is too long, or has a rest that no piece starts,
  /// is one unknown token.
  [[gnu::noinline]] void encode_pieces(std::string_view word, std::string& scratch,
                                       std::vector<TokenId>& ids) const {
    const Index most = options_.max_word_characters;
    if (std::ssize(word) > most &&
        std::ssize(word) - std::count_if(word.begin(), word.end(), is_continuation) > most) {
      return ids.push_back(options_.unknown);
    }
    // The word is copied after room for the prefix, which is then written in front of each later piece.
    const std::string& prefix = options_.prefix;
    const std::size_t end = prefix.size() + word.size(), first_id = ids.size();
    if (scratch.size() < end + Vocabulary::padding) scratch.resize(2 * end + Vocabulary::padding);
    char* const copy = scratch.data();
    word.copy(copy + prefix.size(), word.size());
    for (std::size_t at = prefix.size(), key = at; at < end;) {
      std::size_t stop = std::min(end, key + vocabulary().longest());
      TokenId id = no_token;
      // A candidate that ends inside a character equals no token, so it needs no test of its own.
      while (stop > at && (id = vocabulary().find_padded({copy + key, stop - key})) == no_token) --stop;
      if (id == no_token) {
        ids.resize(first_id);
        return ids.push_back(options_.unknown);
      }
      ids.push_back(id);
      at = stop;
      key = at - prefix.size();
      std::copy(prefix.begin(), prefix.end(), copy + key);
    }
  }

  WordPieceOptions options_;
};

}  // namespace attend::inline ATTEND_ISA::text
