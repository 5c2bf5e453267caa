#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/cpu/sum.hpp"
#include "attend/models/embedding_config.hpp"
#include "attend/models/text_input.hpp"

namespace attend {

struct Embedding {
  std::vector<float> values;
  bool truncated = false;  ///< the text was longer than the model takes, and was cut
};

inline namespace ATTEND_ISA {

/// From -1 to 1, and 0 if either is all zeros.
inline float cosine_similarity(const Embedding& a, const Embedding& b) {
  if (a.values.size() != b.values.size())
    throw ArgumentError("cosine_similarity: got ", a.values.size(), " and ", b.values.size(), " values");
  const auto dot = [](const Embedding& x, const Embedding& y) {
    return cpu::dot(x.values.data(), y.values.data(), std::ssize(x.values));
  };
  const float lengths = std::sqrt(dot(a, a)) * std::sqrt(dot(b, b));
  return lengths > 0 ? std::clamp(dot(a, b) / lengths, -1.0F, 1.0F) : 0;
}

/// Text in, vector out, as sentence-transformers gives it. Copies share the model, and it is safe to call
/// from many threads. On the CPU, an embedding depends neither on its batch nor on the thread count.
class TextEmbedder {
 public:
  static TextEmbedder load(const ModelFiles& files, const LoadOptions& options = {}) {
    const EmbeddingConfig config(files);
    StoredEncoder stored(files);
    TextInput input(files, stored.config, config.max_length, config.lowercase);
    return {config, std::move(input),
            EncoderModel::of_states(std::move(stored), states_for(config), options)};
  }

  Embedding embed(std::string_view text, const EmbedOptions& options = {}) const {
    return std::move(embed(std::span(&text, 1), options).front());
  }

  /// One embedding for each text, in order. Many at once is faster than one at a time.
  std::vector<Embedding> embed(const TextList& texts, const EmbedOptions& options = {}) const {
    const std::string& prompt = config_.prompt_for(options);
    const Index skipped = config_.pools_prompt || prompt.empty() ? 0 : prompt_tokens(prompt);
    std::vector<Embedding> embeddings;
    embeddings.reserve(texts.views.size());
    const auto take = [&](const Encoding& encoding, EncoderModel::Rows states) {
      embeddings.push_back({vector_of(states, skipped), encoding.truncated});
    };
    TextInput::in_rounds(std::span(texts.views), [&](std::span<const std::string_view> round) {
      if (prompt.empty()) return input_.run(model_, round, take);
      std::vector<std::string> prompted(round.size(), prompt);
      for (std::size_t i = 0; i < round.size(); ++i) prompted[i] += round[i];
      input_.run<std::string_view>(model_, TextList(prompted).views, take);
    });
    return embeddings;
  }
  std::vector<Embedding> embed(std::initializer_list<std::string_view> texts,
                               const EmbedOptions& options = {}) const {
    return embed(TextList(texts), options);
  }

  /// The number of values in an embedding.
  Index dimensions() const {
    const Index all = model_.config().width * std::ssize(config_.pooling);
    return config_.max_dimensions > 0 ? std::min(all, config_.max_dimensions) : all;
  }

  const EmbeddingConfig& config() const { return config_; }
  const Tokenizer& tokenizer() const { return input_.tokenizer(); }
  /// The most tokens that are read of a text, with the prompt and the special ones.
  Index max_length() const { return input_.max_length(); }
  /// Frees the word embeddings that were read so far. Later calls read what they need from the file again.
  void trim_memory() const { model_.trim_memory(); }

 private:
  TextEmbedder(EmbeddingConfig config, TextInput input, EncoderModel model)
      : config_(std::move(config)), input_(std::move(input)), model_(std::move(model)) {}

  /// The two usual poolings are the back end's work. Their one row then passes through `pool` unchanged.
  static States states_for(const EmbeddingConfig& config) {
    if (config.pools_prompt && config.pooling == std::vector{Pooling::mean}) return States::mean;
    if (config.pools_prompt && config.pooling == std::vector{Pooling::first_token})
      return States::first_token;
    return States::all_tokens;
  }

  /// With the special token before it, and without the one after.
  Index prompt_tokens(std::string_view prompt) const {
    const std::vector<TokenId> ids = tokenizer().encode(prompt, {.max_length = max_length()}).ids;
    const bool closed = !ids.empty() && tokenizer().decode({&ids.back(), 1}).empty();
    return std::ssize(ids) - (closed ? 1 : 0);
  }

  std::vector<float> vector_of(EncoderModel::Rows states, Index skipped) const {
    std::vector<float> values;
    values.reserve(dimensions());
    for (const Pooling mode : config_.pooling)
      pool(mode, states, std::min(skipped, states.shape(0) - 1), values);
    if (config_.normalize) {
      const double length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
      const auto factor = static_cast<float>(1 / std::max(length, 1e-12));
      for (float& value : values) value *= factor;
    }
    values.resize(dimensions());
    return values;
  }

  EmbeddingConfig config_;
  TextInput input_;
  EncoderModel model_;
};

}  // namespace ATTEND_ISA
}  // namespace attend
