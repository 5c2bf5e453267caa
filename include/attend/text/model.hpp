// What follows the normalizers: a splitter finds words, and a model cuts each into tokens.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/core/index.hpp"
#include "attend/text/tokens.hpp"
#include "attend/text/vocabulary.hpp"

namespace attend::inline ATTEND_ISA::text {

/// A part of the normalized text between two added tokens: valid UTF-8, with Vocabulary::padding readable
/// bytes after it.
struct Stretch {
  std::string_view text;
  bool first;             ///< nothing comes before it
  bool last;              ///< nothing comes after it
  const Origin* origins;  ///< of its bytes, or null if offsets are not wanted
};

/// A word of a stretch, with Vocabulary::padding readable bytes after it. It may start with a mark that the
/// splitter has put there.
struct Word {
  std::string_view text;
  std::size_t at;  ///< where the text after the mark lies in the stretch
  std::size_t mark_size = 0;
  std::size_t mark_at = 0;  ///< where the character lies that the mark stands for

  std::size_t place_of(std::size_t byte) const { return byte < mark_size ? mark_at : at + byte - mark_size; }
};

/// BPE and Unigram take up to 40 times a word's size in memory.
inline constexpr std::size_t max_word_bytes = std::size_t{1} << 24;

[[noreturn, gnu::noinline]] inline void refuse_long_word() {
  throw ArgumentError("encode: a word or a run of spaces is longer than the limit of ", max_word_bytes,
                      " bytes");
}

/// A splitter and a model.
class WordEncoder {
 public:
  virtual ~WordEncoder() = default;

  virtual const Vocabulary& vocabulary() const = 0;

  /// Appends the tokens of the words that no later text can change, and returns how many bytes they cover.
  virtual std::size_t encode(const Stretch& stretch, Tokens& tokens) const = 0;
};

/// The two are compiled into one loop, since a call for each word would cost as much as most words do.
///
/// A Splitter's `split(stretch, visit)` visits each whole Word and returns the bytes that they cover. A
/// Model's `encode(word, scratch, ids)` appends a word's ids. After that, `locate(word, ids, scratch, visit)`
/// calls `visit(first, last)` for each of them, with the first and the last byte of the word that it covers.
template <class Splitter, class Model>
class WordEncoderOf final : public WordEncoder {
 public:
  WordEncoderOf(Splitter splitter, Model model) : splitter_(std::move(splitter)), model_(std::move(model)) {}

  const Vocabulary& vocabulary() const override { return model_.vocabulary(); }

  [[gnu::flatten]] std::size_t encode(const Stretch& stretch, Tokens& tokens) const override {
    if (stretch.origins != nullptr) return encode_traced(stretch, tokens);
    typename Model::Scratch scratch;
    return splitter_.split(stretch, [&](const Word& word) { model_.encode(word.text, scratch, tokens.ids); });
  }

 private:
  [[gnu::noinline]] std::size_t encode_traced(const Stretch& stretch, Tokens& tokens) const {
    typename Model::Scratch scratch;
    return splitter_.split(stretch, [&](const Word& word) {
      model_.encode(word.text, scratch, tokens.ids);
      const auto ids = std::span(tokens.ids).subspan(tokens.places.size());
      model_.locate(word.text, ids, scratch, [&](std::size_t first, std::size_t last) {
        tokens.add_place(stretch.origins[word.place_of(first)], stretch.origins[word.place_of(last)],
                         vocabulary().token(tokens.ids[tokens.places.size()]));
      });
      ++tokens.words;
    });
  }

  Splitter splitter_;
  Model model_;
};

}  // namespace attend::inline ATTEND_ISA::text
