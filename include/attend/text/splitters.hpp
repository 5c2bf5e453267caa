// The stages that cut text into words. model.hpp says what a splitter does.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "attend/text/byte_level.hpp"
#include "attend/text/bytes.hpp"
#include "attend/text/model.hpp"
#include "attend/text/unicode.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Words end at whitespace, and each punctuation mark is a word.
struct BertSplitter {
  Index max_word_characters;  ///< the model reads a longer word as one unknown token

  std::size_t split(const Stretch& stretch, const auto& visit) const {
    const char* const begin = stretch.text.data();
    const char* const end = begin + stretch.text.size();
    const char* at = begin;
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
          // Of an unfinished word that is already too long, an end that is still too long gives the same id.
          const auto enough = max_character_bytes * static_cast<std::size_t>(max_word_characters + 1);
          if (size > enough && stretch.origins == nullptr) at += character_start(rest, size - enough);
          break;
        }
      }
      visit(Word{{at, size}, static_cast<std::size_t>(at - begin)});
      at += size + (at[size] == ' ');
    }
    return static_cast<std::size_t>(std::min(at, end) - begin);
  }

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
};

/// GPT-2's words, each of which has the space before it.
struct ByteLevelSplitter {
  bool prefix_space = false;  ///< text that does not start with a space gets one
  bool split_digits = false;  ///< each digit is a word

  std::size_t split(const Stretch& stretch, const auto& visit) const {
    const std::string_view text = stretch.text;
    const auto is_whole = [&](std::size_t end) {
      return stretch.last || end + byte_level::lookahead <= text.size();
    };
    std::size_t at = 0;
    if (prefix_space && stretch.first && !text.empty() && text[0] != ' ') {
      const std::string spaced = std::string(1, ' ').append(text).append(Vocabulary::padding, '\0');
      const std::size_t size = word_size({spaced.data(), 1 + text.size()});
      // If the space is a word, the next must be whole too, or the next call would bring the space again.
      if (!is_whole(size > 1 ? size - 1 : word_size(text))) return 0;
      visit(Word{{spaced.data(), size}, 0, 1, 0});
      at = size - 1;
    }
    while (at < text.size()) {
      const std::size_t size = word_size(text.substr(at));
      if (!is_whole(at + size)) break;
      visit(Word{{&text[at], size}, at});
      at += size;
    }
    return at;
  }

  std::size_t word_size(std::string_view text) const {
    const std::size_t size = byte_level::word_size(text, split_digits);
    if (size > max_word_bytes) refuse_long_word();
    return size;
  }
};

struct MetaspaceOptions {
  std::string mark;                   ///< one character, which stands for a space and starts a word
  bool prepends = true;               ///< a word that has no mark gets one
  bool drops_whitespace = false;      ///< all whitespace ends a word, and is left out
  bool isolates_punctuation = false;  ///< each punctuation mark is a word
};

/// SentencePiece's words.
class MetaspaceSplitter {
 public:
  explicit MetaspaceSplitter(MetaspaceOptions options)
      : options_(std::move(options)),
        mark_(character_at(options_.mark, 0).code),
        splitting_((options_.drops_whitespace ? unicode::space : 0U) |
                   (options_.isolates_punctuation ? unicode::punctuation : 0U)) {
    const auto add = [&](char32_t code) {
      std::string spelled;
      append_utf8(code, spelled);
      may_end_word_[static_cast<unsigned char>(spelled[0])] = true;
    };
    add(' ');
    add(mark_);
    for (const std::uint32_t* run = unicode::flag_runs; run + 1 != std::end(unicode::flag_runs); ++run) {
      for (char32_t code = *run >> unicode::flag_bits;
           (*run & splitting_) && code < run[1] >> unicode::flag_bits;)
        add(code++);
    }
  }

  std::size_t split(const Stretch& stretch, const auto& visit) const {
    const std::string_view text = stretch.text;
    std::string marked = options_.mark;
    std::size_t at = 0;
    while (at < text.size()) {
      const auto [code, size] = character_at(text, at);
      const std::uint32_t flags = may_end_word(text[at]) ? unicode::flags(code) & splitting_ : 0;
      if (flags & unicode::space) {
        at += size;
        continue;
      }
      const bool is_mark = code == ' ' || code == mark_;
      const std::size_t start = is_mark ? at + size : at;
      const std::size_t end = flags & unicode::punctuation ? at + size : word_end(text, at + size);
      if (end - start > max_word_bytes) refuse_long_word();
      if (end == text.size() && !stretch.last) break;
      const std::size_t mark_size = is_mark || options_.prepends ? options_.mark.size() : 0;
      visit(Word{mark_size > 0 ? with_mark(&text[0] + start, end - start, marked) : text.substr(at, end - at),
                 start, mark_size, at});
      at = end;
    }
    return at;
  }

 private:
  bool may_end_word(char byte) const { return may_end_word_[static_cast<unsigned char>(byte)]; }

  std::size_t word_end(std::string_view text, std::size_t at) const {
    for (; at < text.size(); ++at) {
      if (!may_end_word(text[at])) continue;
      const char32_t code = character_at(text, at).code;
      if (code == ' ' || code == mark_ || (unicode::flags(code) & splitting_)) break;
    }
    return at;
  }

  /// Copies a word behind the mark that `marked` starts with. Most take one copy of a fixed size.
  std::string_view with_mark(const char* word, std::size_t size, std::string& marked) const {
    const std::size_t whole = options_.mark.size() + size;
    if (marked.size() < whole + Vocabulary::padding) marked.resize(2 * (whole + Vocabulary::padding));
    char* const copy = &marked[options_.mark.size()];
    size <= Vocabulary::padding ? std::memcpy(copy, word, Vocabulary::padding)
                                : std::memcpy(copy, word, size);
    return {marked.data(), whole};
  }

  MetaspaceOptions options_;
  char32_t mark_;
  std::uint32_t splitting_;               ///< the flags of the characters that end a word
  std::array<bool, 256> may_end_word_{};  ///< by a character's first byte
};

}  // namespace attend::inline ATTEND_ISA::text
