#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/tasks/encoder_model.hpp"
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
  TextInput(const ModelFiles& files, const EncoderConfig& config, std::shared_ptr<Executor> executor,
            Index max_length = 0, bool lowercase = false)
      : tokenizer_(Tokenizer::load(files, lowercase)), executor_(std::move(executor)) {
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
      run_encoded(model, tokenizer_.encode(round, {.max_length = max_length_}, *executor_), take);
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
  /// An embedding table may be padded to a round size, or have up to a tenth of its rows to spare.
  static void check_vocabulary(const ModelFiles& files, Index tokens, Index rows) {
    const Index spare = rows - tokens;
    const bool padded = rows % 8 == 0 && spare < 128;
    if (spare >= 0 && (padded || spare <= rows / 10)) return;
    throw FileError(files.name(), ": the tokenizer has ", tokens, " tokens, but the model has ", rows, "; ",
                    files.has("tokenizer.json") ? "tokenizer.json" : "vocab.txt",
                    spare > 0 ? " looks cut short, or" : "", " belongs to another model");
  }

  /// Transformers cuts at the tokenizer's limit, which is often absent or written as 1e30.
  static Index length_limit(const Config& settings, Index most) {
    const double limit = settings.get("model_max_length", 0.0);
    return limit >= 1 && limit < static_cast<double>(most) ? static_cast<Index>(limit) : most;
  }

  Tokenizer tokenizer_;
  Index max_length_ = 0;
  bool typed_ = false;  ///< otherwise every token has the type 0
  std::shared_ptr<Executor> executor_;
};

}  // namespace attend::inline ATTEND_ISA
