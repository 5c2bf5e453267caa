#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/thread_pool.hpp"
#include "attend/io/model_files.hpp"
#include "attend/text/load.hpp"

namespace attend {

struct Encoding {
  std::vector<TokenId> ids;
  bool truncated = false;  ///< tokens past max_length were left out
};

struct EncodeOptions {
  Index max_length = 0;        ///< counts the special tokens; 0 leaves the text uncut
  bool special_tokens = true;  ///< puts the model's tokens, such as [CLS] and [SEP], around the text
};

/// Turns UTF-8 text into the ids that Hugging Face's fast tokenizers give: BERT's WordPiece, or byte-level
/// BPE. Invalid bytes read as U+FFFD. It is immutable, cheap to copy and safe to use from many threads.
class Tokenizer {
 public:
  /// Reads tokenizer.json, else vocab.txt, with the settings in the files beside it.
  static Tokenizer load(const ModelFiles& files) { return Tokenizer(text::load_pipeline(files)); }

  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const {
    text::TokenStream stream(*pipeline_);
    return encode_with(stream, text, options);
  }

  std::vector<Encoding> encode(std::span<const std::string_view> texts, const EncodeOptions& options = {},
                               Executor& executor = default_executor()) const {
    std::vector<Encoding> encodings(texts.size());
    Index bytes = 0;
    for (const std::string_view text : texts) bytes += std::ssize(text);
    const Index mean_bytes = bytes / std::max<Index>(std::ssize(texts), 1) + 1;
    parallel_ranges(executor, std::ssize(texts), mean_bytes, [&](Index begin, Index end) {
      text::TokenStream stream(*pipeline_);
      for (Index i = begin; i < end; ++i) encodings[i] = encode_with(stream, texts[i], options);
    });
    return encodings;
  }

  /// The highest id + 1.
  Index size() const { return pipeline_->size; }

  /// The token as the vocabulary spells it, such as "##ing".
  std::string_view token(TokenId id) const {
    if (id < 0 || id >= size()) throw ArgumentError("the token id ", id, " is outside [0, ", size(), ")");
    const text::Vocabulary& vocabulary = pipeline_->model->vocabulary();
    return id < vocabulary.size() ? vocabulary.token(id) : pipeline_->added.at(id).content;
  }

  std::optional<TokenId> id(std::string_view token) const {
    const TokenId found = pipeline_->find(token);
    return found != text::no_token ? std::optional(found) : std::nullopt;
  }

  /// Byte-level BPE gives the exact bytes, so the results for single ids join into the result for all, and
  /// may end inside a character. WordPiece gives normalized words with spaces between them.
  std::string decode(std::span<const TokenId> ids, bool skip_special = true) const {
    std::string text;
    for (const TokenId id : ids) {
      const auto found = pipeline_->added.find(id);
      const bool added = found != pipeline_->added.end();
      if (!(skip_special && added && found->second.special)) pipeline_->model->decode(token(id), added, text);
    }
    return text;
  }

 private:
  explicit Tokenizer(text::Pipeline pipeline)
      : pipeline_(std::make_shared<const text::Pipeline>(std::move(pipeline))) {}

  Encoding encode_with(text::TokenStream& stream, std::string_view text, const EncodeOptions& options) const {
    const text::Template bare, &around = options.special_tokens ? pipeline_->single : bare;
    const Index specials = std::ssize(around.before) + std::ssize(around.after);
    if (options.max_length != 0 && options.max_length < specials) {
      throw ArgumentError("encode: max_length is ", options.max_length,
                          ", expected 0 for no limit, or at least the ", specials, " special tokens");
    }
    constexpr Index all = std::numeric_limits<Index>::max();
    const Index limit = options.max_length != 0 ? options.max_length - specials : all;
    const bool keeps_end = pipeline_->keeps_end;
    const std::span<const TokenId> ids = stream.run(text, static_cast<std::size_t>(keeps_end ? all : limit));
    const Index count = std::min(std::ssize(ids), limit);
    const std::span<const TokenId> kept = keeps_end ? ids.last(count) : ids.first(count);

    Encoding encoding{std::vector<TokenId>(specials + kept.size()), kept.size() < ids.size()};
    auto next = std::copy(around.before.begin(), around.before.end(), encoding.ids.begin());
    next = std::copy(kept.begin(), kept.end(), next);
    std::copy(around.after.begin(), around.after.end(), next);
    return encoding;
  }

  std::shared_ptr<const text::Pipeline> pipeline_;
};

}  // namespace attend
