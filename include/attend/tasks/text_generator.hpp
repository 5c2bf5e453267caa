#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/cpu/sum.hpp"
#include "attend/models/factory.hpp"
#include "attend/models/sampler.hpp"
#include "attend/nn/decoder.hpp"
#include "attend/text/tokenizer.hpp"
#include "attend/text/utf8.hpp"

namespace attend {

enum class StopReason : std::uint8_t { end_of_text, max_tokens, context_limit, cancelled };

struct Generation {
  std::string text;          ///< the continuation, without the prompt or special tokens
  std::vector<TokenId> ids;  ///< the new tokens, with the end-of-text token if there was one
  StopReason stop = StopReason::max_tokens;
};

inline namespace ATTEND_ISA {

/// Continues a text with a Hugging Face Llama checkpoint. Copies share the model, and it is safe to call from
/// many threads.
class TextGenerator {
 public:
  /// `files` is a folder's path, or `ModelFiles::from_memory`.
  static TextGenerator load(const ModelFiles& files, const LoadOptions& options = {}) {
    const Config json(files.open("config.json"));
    const DecoderConfig config(json);
    TextGenerator generator(Tokenizer::load(files), config, read_end_ids(files, json));
    if (generator.tokenizer_.size() > config.vocabulary) {
      throw FileError(files.name(), ": \"vocab_size\" is ", config.vocabulary, ", but the tokenizer has ",
                      generator.tokenizer_.size(), " tokens");
    }
    generator.start_ = with_backend(options, [&]<class B>(const B& backend) -> Start {
      const auto model = std::make_shared<const Decoder<B>>(config, files, backend);
      return [model](Index capacity) -> Step {
        return [model, cache = model->make_cache(capacity)](auto ids, auto logits) mutable {
          model->forward_into(logits, ids, cache);
        };
      };
    });
    return generator;
  }

  /// Continues `prompt` as it stands, with no chat template. `on_text` gets the text in pieces, each of them
  /// valid UTF-8, and returns false to stop.
  Generation generate(std::string_view prompt, const GenerateOptions& options = {},
                      const std::function<bool(std::string_view piece)>& on_text = {}) const {
    if (options.max_tokens < 0)
      throw ArgumentError("generate: max_tokens is ", options.max_tokens, ", expected at least 0");
    Sampler sampler(options);
    std::vector<TokenId> input = encode(prompt);
    const Index count = std::min(options.max_tokens, max_length_ - std::ssize(input));

    Generation result;
    result.stop = count < options.max_tokens ? StopReason::context_limit : StopReason::max_tokens;
    std::string bytes;  // decoded, and not yet passed on
    const auto pass_on = [&](bool last) {
      const std::string piece = take_characters(bytes, last);
      result.text += piece;
      return piece.empty() || !on_text || on_text(piece);
    };

    constexpr Index most_reserved = 1024;  // a generous max_tokens is seldom reached
    const Step step = start_(std::ssize(input) + std::min(count, most_reserved));
    auto logits = Tensor<float, 1>::uninitialized({vocabulary_});
    while (std::ssize(result.ids) < count) {
      step(input, logits);
      if (!cpu::all_finite(logits.data(), logits.size()))
        throw Error(
            "generate: the logits are not finite, so the model's weights are damaged, or too large for fp16");
      const TokenId id = sampler.next(logits);
      result.ids.push_back(id);
      if (std::find(end_ids_.begin(), end_ids_.end(), id) != end_ids_.end()) {
        result.stop = StopReason::end_of_text;
        break;
      }
      input = {id};
      if (id < tokenizer_.size()) bytes += tokenizer_.decode(input);  // a model may have spare rows
      if (!pass_on(false)) {
        result.stop = StopReason::cancelled;
        return result;
      }
    }
    pass_on(true);
    return result;
  }

  const Tokenizer& tokenizer() const { return tokenizer_; }

  /// The most tokens of a prompt and its continuation together.
  Index max_length() const { return max_length_; }

 private:
  /// Reads more tokens of one text, and writes the logits of the next.
  using Step = std::function<void(std::span<const TokenId> ids, TensorView<float, 1> logits)>;
  using Start = std::function<Step(Index capacity)>;

  TextGenerator(Tokenizer tokenizer, const DecoderConfig& config, std::vector<TokenId> end_ids)
      : tokenizer_(std::move(tokenizer)),
        end_ids_(std::move(end_ids)),
        vocabulary_(config.vocabulary),
        max_length_(config.positions) {}

  static std::vector<TokenId> read_end_ids(const ModelFiles& files, const Config& model) {
    const std::string key = "eos_token_id", file = "generation_config.json";
    const Config generation = files.has(file) ? Config(files.open(file)) : model;
    const Config& config = generation.has(key) ? generation : model;
    return config.list<TokenId>(key);
  }

  std::vector<TokenId> encode(std::string_view prompt) const {
    Encoding encoding = tokenizer_.encode(prompt, {.max_length = max_length_});
    if (prompt.empty() || encoding.ids.empty()) throw ArgumentError("generate: the prompt is empty");
    if (std::ssize(encoding.ids) == max_length_) {
      throw ArgumentError("generate: the prompt is too long: the model's context of ", max_length_,
                          " tokens must hold it and at least one more");
    }
    return std::move(encoding.ids);
  }

  /// Moves the characters out of `bytes`, with U+FFFD for broken ones. A token may end inside a character, so
  /// a broken end stays unless these are the `last` bytes.
  static std::string take_characters(std::string& bytes, bool last) {
    std::string characters;
    std::size_t at = 0;
    while (at < bytes.size()) {
      const auto [code, size] = text::character_at(bytes, at);
      if (!last && code == 0xFFFD && at + size == bytes.size()) break;
      text::append_utf8(code, characters);
      at += size;
    }
    bytes.erase(0, at);
    return characters;
  }

  Tokenizer tokenizer_;
  std::vector<TokenId> end_ids_;
  Index vocabulary_;
  Index max_length_;
  Start start_;
};

}  // namespace ATTEND_ISA
}  // namespace attend
