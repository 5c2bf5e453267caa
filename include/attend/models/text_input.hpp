#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/models/encoder_model.hpp"
#include "attend/models/encoder_tokenizer.hpp"

namespace attend::inline ATTEND_ISA {

/// An argument that takes any list of strings. It borrows their characters.
struct TextList {
  std::vector<std::string_view> views;

  TextList(std::initializer_list<std::string_view> texts) : views(texts) {}
  template <class Texts>
    requires std::convertible_to<decltype(*std::begin(std::declval<const Texts&>())), std::string_view>
  TextList(const Texts& texts) : views(std::begin(texts), std::end(texts)) {}
};

/// Takes texts through an encoder.
class TextInput : public EncoderTokenizer {
 public:
  using EncoderTokenizer::EncoderTokenizer;

  /// Runs texts or pairs, cut to the limit, and calls `take(encoding, rows)` for each in order.
  template <class Text>
  void run(const EncoderModel& model, std::span<const Text> texts, const auto& take) const {
    in_rounds(texts, [&](std::span<const Text> round) {
      run_encoded(model, tokenizer().encode(round, {.max_length = max_length()}, model.executor()), take);
    });
  }

  void run_encoded(const EncoderModel& model, const std::vector<Encoding>& encodings,
                   const auto& take) const {
    model.run(
        std::ssize(encodings),
        [&](Index i) {
          return TokenSequence{encodings[i].ids, typed() ? encodings[i].types : std::span<const TokenId>()};
        },
        [&](Index i, EncoderModel::Rows rows) { take(encodings[i], rows); });
  }

  /// Calls `use` with a part of the texts at a time, which bounds the memory for token ids.
  template <class Text>
  static void in_rounds(std::span<const Text> texts, const auto& use) {
    constexpr std::size_t most = 1024;
    for (std::size_t first = 0; first < texts.size(); first += most)
      use(texts.subspan(first, std::min(most, texts.size() - first)));
  }
};

}  // namespace attend::inline ATTEND_ISA
