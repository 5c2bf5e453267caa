#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/cpu/sum.hpp"
#include "attend/models/factory.hpp"
#include "attend/models/generation_config.hpp"
#include "attend/models/sampler.hpp"
#include "attend/nn/decoder.hpp"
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
    TextGenerator generator{GenerationConfig(files)};
    generator.start_ = with_backend(options, [&]<class B>(const B& backend) -> Start {
      const auto model = std::make_shared<const Decoder<B>>(generator.config_.decoder, files, backend);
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
    if (options.temperature > 0) require_fixed(config_.settings, fixed_settings::sampling);
    std::vector<TokenId> input = encode(prompt);
    std::set<TokenId> seen;
    const Index count = std::min(options.max_tokens, max_length() - std::ssize(input));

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
    auto logits = Tensor<float, 1>::uninitialized({config_.decoder.vocabulary});
    while (std::ssize(result.ids) < count) {
      step(input, logits);
      if (!cpu::all_finite(logits.data(), logits.size()))
        throw Error(
            "generate: the logits are not finite, so the model's weights are damaged, or too large for fp16");
      seen.insert(input.begin(), input.end());
      penalize(seen, logits);
      const TokenId id = sampler.next(logits);
      result.ids.push_back(id);
      if (std::ranges::count(config_.end_ids, id) > 0) {
        result.stop = StopReason::end_of_text;
        break;
      }
      input = {id};
      if (id < tokenizer().size()) bytes += tokenizer().decode(input);  // a model may have spare rows
      if (!pass_on(false)) {
        result.stop = StopReason::cancelled;
        return result;
      }
    }
    pass_on(true);
    return result;
  }

  const Tokenizer& tokenizer() const { return config_.tokenizer; }

  /// The most tokens of a prompt and its continuation together.
  Index max_length() const { return config_.decoder.positions; }

 private:
  /// Reads more tokens of one text, and writes the logits of the next.
  using Step = std::function<void(std::span<const TokenId> ids, TensorView<float, 1> logits)>;
  using Start = std::function<Step(Index capacity)>;

  explicit TextGenerator(GenerationConfig config) : config_(std::move(config)) {}

  /// Makes the tokens that the text already has less likely, by the model's `repetition_penalty`.
  void penalize(const std::set<TokenId>& seen, TensorView<float, 1> logits) const {
    const auto penalty = static_cast<float>(config_.repetition_penalty);
    for (const TokenId id : seen) logits(id) = logits(id) < 0 ? logits(id) * penalty : logits(id) / penalty;
  }

  std::vector<TokenId> encode(std::string_view prompt) const {
    Encoding encoding = tokenizer().encode(prompt, {.max_length = max_length()});
    if (prompt.empty() || encoding.ids.empty()) throw ArgumentError("generate: the prompt is empty");
    if (std::ssize(encoding.ids) == max_length()) {
      throw ArgumentError("generate: the prompt is too long: the model's context of ", max_length(),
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

  GenerationConfig config_;
  Start start_;
};

}  // namespace ATTEND_ISA
}  // namespace attend
