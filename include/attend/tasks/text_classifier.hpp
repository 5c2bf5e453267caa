#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/nn/sequence_classifier.hpp"
#include "attend/tasks/factory.hpp"
#include "attend/tasks/labels.hpp"
#include "attend/text/tokenizer.hpp"

namespace attend::inline ATTEND_ISA {

/// Text in, label out, from a Hugging Face DistilBERT or BERT checkpoint. Copies share the model, and it is
/// safe to call from many threads. On the CPU, a text's logits depend neither on its batch nor on the thread
/// count.
class TextClassifier {
 public:
  /// `files` is a folder's path, or `ModelFiles::from_memory`.
  static TextClassifier load(const ModelFiles& files, LoadOptions options = {}) {
    options = settled(options);
    const Config json(files.open("config.json"));
    const EncoderConfig config(json);
    const Checkpoint checkpoint(files);
    EncoderParameters encoder(checkpoint, config);
    const HeadParameters head(checkpoint, config, encoder.prefix);

    TextClassifier classifier(Tokenizer::load(files), Labels(json, head.outputs(), head.linear()));
    check_vocabulary(files, classifier.tokenizer_.size(), config.vocabulary);
    classifier.max_length_ = length_limit(files, config.positions);
    classifier.executor_ = options.executor;
    // A parameter gives up its pages when it dies.
    classifier.trim_ = [checkpoint, config, name = encoder.prefix + "embeddings.word_embeddings.weight"] {
      checkpoint.parameter(name, {config.vocabulary, config.width});
    };
    classifier.model_ = with_backend(options, [&]<class B>(const B& backend) -> Model {
      const auto model =
          std::make_shared<const SequenceClassifier<B>>(config, std::move(encoder), head, backend);
      classifier.limits_ = B::limits;
      return backend.serve([model](const TokenBatch& batch) { return model->forward(batch); });
    });
    return classifier;
  }

  Prediction classify(std::string_view text) const {
    return std::move(classify(std::span(&text, 1)).front());
  }

  /// One prediction for each text, in order. Many at once is faster than one at a time.
  std::vector<Prediction> classify(std::span<const std::string_view> texts) const {
    constexpr std::size_t texts_per_round = 1024;  // bounds the memory for token ids
    std::vector<Prediction> predictions;
    predictions.reserve(texts.size());
    while (predictions.size() < texts.size()) {
      const auto round =
          texts.subspan(predictions.size(), std::min(texts_per_round, texts.size() - predictions.size()));
      const std::vector<Encoding> encodings =
          tokenizer_.encode(round, {.max_length = max_length_}, *executor_);
      for (auto next = encodings.begin(); next != encodings.end();) {
        auto encoding = next;
        TokenBatch batch;
        do {
          batch.add((next++)->ids);
        } while (next != encodings.end() && batch.sequences() < limits_.sequences &&
                 batch.tokens() + std::ssize(next->ids) <= limits_.tokens);
        const Tensor<float, 2> logits = model_(batch);
        if (!logits.matrix().allFinite())
          throw Error(
              "classify: the logits are not finite, so the model's weights are damaged, or too large for "
              "fp16");
        for (Index i = 0; encoding != next; ++encoding, ++i) {
          predictions.push_back(labels_.predict({logits[i].data(), logits[i].data() + logits.shape(1)}));
          predictions.back().truncated = encoding->truncated;
        }
      }
    }
    return predictions;
  }
  std::vector<Prediction> classify(std::span<const std::string> texts) const {
    return classify(std::vector<std::string_view>(texts.begin(), texts.end()));
  }
  std::vector<Prediction> classify(std::initializer_list<std::string_view> texts) const {
    return classify(std::span(texts.begin(), texts.size()));
  }

  const std::vector<std::string>& labels() const { return labels_.names(); }
  /// Whether the outputs are values rather than scores of labels.
  bool is_regression() const { return labels_.is_regression(); }
  const Tokenizer& tokenizer() const { return tokenizer_; }

  /// The most tokens that are read of a text, special ones included.
  Index max_length() const { return max_length_; }

  /// Takes the word embeddings out of resident memory. Later calls read what they need from the file again.
  void trim_memory() const { trim_(); }

 private:
  using Model = std::function<Tensor<float, 2>(const TokenBatch&)>;

  TextClassifier(Tokenizer tokenizer, Labels labels)
      : tokenizer_(std::move(tokenizer)), labels_(std::move(labels)) {}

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
  static Index length_limit(const ModelFiles& files, Index positions) {
    if (!files.has("tokenizer_config.json")) return positions;
    const double limit = Config(files.open("tokenizer_config.json")).get("model_max_length", 0.0);
    return limit >= 1 && limit < static_cast<double>(positions) ? static_cast<Index>(limit) : positions;
  }

  Tokenizer tokenizer_;
  Labels labels_;
  Index max_length_ = 0;
  BatchLimits limits_{};
  std::shared_ptr<Executor> executor_;
  Model model_;
  std::function<void()> trim_;
};

}  // namespace attend::inline ATTEND_ISA
