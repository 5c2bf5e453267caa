#pragma once

#include <algorithm>
#include <string>

#include "attend/nn/encoder_config.hpp"
#include "attend/text/tokenizer.hpp"

namespace attend::inline ATTEND_ISA {

/// A tokenizer that is known to fit an encoder, with the length that it cuts texts to.
class EncoderTokenizer {
 public:
  /// With a `max_length` of 0, tokenizer_config.json has the say.
  EncoderTokenizer(const ModelFiles& files, const EncoderConfig& config, Index max_length, bool lowercase)
      : EncoderTokenizer(files, config, max_length, text::TokenizerConfig(files, lowercase)) {}

  const Tokenizer& tokenizer() const { return tokenizer_; }
  Index max_length() const { return max_length_; }

  /// Whether the model gets a pair's token types. Otherwise every token has the type 0.
  bool typed() const { return typed_; }

 private:
  EncoderTokenizer(const ModelFiles& files, const EncoderConfig& config, Index max_length,
                   const text::TokenizerConfig& stated)
      : tokenizer_(text::load_pipeline(files, stated)),
        max_length_(max_length > 0 ? std::min(max_length, config.max_length())
                                   : stated.length_limit(config.max_length())),
        typed_(config.token_types > 1 && stated.gives_token_types(config.family->model_type == "bert")) {
    const std::string file = text::vocabulary_file(files);
    const Index tokens = tokenizer_.size(), rows = config.vocabulary;
    const bool cut = file == "vocab.txt" && tokens < rows && looks_cut(files.open(file), tokens, rows);
    if (tokens <= rows && !cut) return;
    throw FileError(
        files.name(), ": the tokenizer has ", tokens, " tokens, but the model has ", rows, "; ", file,
        cut ? " looks cut short, or" : "", " belongs to another model, so ", fetch_again,
        cut ? ". If it is whole, save the tokenizer with Transformers, which writes tokenizer.json" : "");
  }

  /// Spare rows are all that a cut vocab.txt shows, so they need a reason. A table may be padded to a
  /// multiple of 8, 16 and so on to 128. Or it has a round size that the vocabulary, which ends with a whole
  /// line, never reached.
  static bool looks_cut(const File& vocabulary, Index tokens, Index rows) {
    const Index multiple = std::min<Index>(rows & -rows, 128);
    if (multiple >= 8 && rows - tokens < multiple) return false;
    return rows % 100 != 0 || vocabulary.part(vocabulary.size() - 1, 1) != "\n";
  }

  Tokenizer tokenizer_;
  Index max_length_;
  bool typed_;
};

}  // namespace attend::inline ATTEND_ISA
