#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/models/encoder_model.hpp"
#include "attend/text/tokenizer.hpp"

namespace attend::inline ATTEND_ISA {

/// An argument that takes any list of strings. It borrows their characters.
struct TextList {
  std::vector<std::string_view> views;

  TextList(std::initializer_list<std::string_view> texts) : views(texts) {}
  template <class Texts>
  requires std::convertible_to<decltype(*std::begin(std::declval<const Texts&>())), std::string_view>
  TextList(const Texts& texts) : views(std::begin(texts), std::end(texts)) {}
};

/// A tokenizer that is known to fit an encoder, with the length that it cuts texts to.
class TextInput {
 public:
  /// With a `max_length` of 0, tokenizer_config.json has the say.
  TextInput(const ModelFiles& files, const EncoderConfig& config, Index max_length, bool lowercase)
      : tokenizer_(Tokenizer::load(files, lowercase)) {
    const text::TokenizerConfig stated(files, lowercase);
    max_length_ = max_length > 0 ? std::min(max_length, config.max_length())
                                 : length_limit(stated.settings(), config.max_length());
    typed_ = config.token_types > 1 && stated.gives_token_types(config.family->model_type == "bert");
    check_vocabulary(files, tokenizer_.size(), config.vocabulary);
  }

  const Tokenizer& tokenizer() const { return tokenizer_; }
  Index max_length() const { return max_length_; }

  /// Runs texts or pairs, cut to the limit, and calls `take(encoding, rows)` for each in order.
  template <class Text>
  void run(const EncoderModel& model, std::span<const Text> texts, const auto& take) const {
    in_rounds(texts, [&](std::span<const Text> round) {
      run_encoded(model, tokenizer_.encode(round, {.max_length = max_length_}, model.executor()), take);
    });
  }

  void run_encoded(const EncoderModel& model, const std::vector<Encoding>& encodings,
                   const auto& take) const {
    model.run(
        std::ssize(encodings),
        [&](Index i) {
          return TokenSequence{encodings[i].ids, typed_ ? encodings[i].types : std::span<const TokenId>()};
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

 private:
  /// An embedding table may be padded to a multiple of 8, 16 and so on to 128. It may also have a tenth of
  /// its rows to spare, unless the tokens are from vocab.txt, where that is all that a cut file shows.
  static void check_vocabulary(const ModelFiles& files, Index tokens, Index rows) {
    const std::string file = text::vocabulary_file(files);
    const Index spare = rows - tokens, multiple = std::min<Index>(rows & -rows, 128);
    const bool padded = spare == 0 || (spare > 0 && multiple >= 8 && spare < multiple);
    const bool few = spare > 0 && spare <= rows / 10, may_be_cut = spare > 0 && file == "vocab.txt";
    if (padded || (few && !may_be_cut)) return;
    throw FileError(
        files.name(), ": the tokenizer has ", tokens, " tokens, but the model has ", rows, "; ", file,
        may_be_cut ? " looks cut short, or" : "", " belongs to another model, so ", fetch_again,
        few ? ". If it is whole, save the tokenizer with Transformers, which writes tokenizer.json" : "");
  }

  /// Transformers cuts at the tokenizer's limit, which is often absent, or written as 1e30 or Infinity.
  static Index length_limit(const Config& settings, Index most) {
    const char* key = "model_max_length";
    const double limit = is_tagged_float(settings.get(key, Json())) ? 0 : settings.get(key, 0.0);
    return limit >= 1 && limit < static_cast<double>(most) ? static_cast<Index>(limit) : most;
  }

  Tokenizer tokenizer_;
  Index max_length_ = 0;
  bool typed_ = false;  ///< otherwise every token has the type 0
};

}  // namespace attend::inline ATTEND_ISA
