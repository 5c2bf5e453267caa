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
/// safe to call from many threads. A text's logits depend neither on its batch nor on the thread count.
class TextClassifier {
 public:
  /// `files` is a folder's path, or `ModelFiles::from_memory`.
  static TextClassifier load(const ModelFiles& files, LoadOptions options = {}) {
    options.executor = options.make_executor();
    const Config json(files.open("config.json"));
    const EncoderConfig config(json);
    const Checkpoint checkpoint(files);
    EncoderParameters encoder(checkpoint, config);
    const HeadParameters head(checkpoint, config, encoder.prefix);

    TextClassifier classifier(Tokenizer::load(files), Labels(json, head.outputs(), head.linear()));
    if (classifier.tokenizer_.size() > config.vocabulary) {
      throw FileError(files.name(), ": the tokenizer has ", classifier.tokenizer_.size(),
                      " tokens, but the model has ", config.vocabulary);
    }
    classifier.max_length_ = length_limit(files, config.positions);
    classifier.executor_ = options.executor;
    classifier.model_ = with_backend(options, [&]<class B>(const B& backend) -> Model {
      const auto model =
          std::make_shared<const SequenceClassifier<B>>(config, std::move(encoder), head, backend);
      return [model, backend](const TokenBatch& batch) { return backend.download(model->forward(batch)); };
    });
    return classifier;
  }

  Prediction classify(std::string_view text) const {
    return std::move(classify(std::span(&text, 1)).front());
  }

  /// One prediction for each text, in order. Many at once is faster than one at a time.
  std::vector<Prediction> classify(std::span<const std::string_view> texts) const {
    constexpr std::size_t texts_per_round = 1024;  // bounds the memory for token ids
    constexpr Index tokens_per_batch =
        1024;  // enough to hide reading the weights, few enough to stay in cache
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
        } while (next != encodings.end() && batch.tokens() + std::ssize(next->ids) <= tokens_per_batch);
        const Tensor<float, 2> logits = model_(batch);
        if (!logits.matrix().allFinite())
          throw Error("classify: the logits are not finite, so the model's weights are damaged");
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
  const Tokenizer& tokenizer() const { return tokenizer_; }

  /// The most tokens that are read of a text, special ones included.
  Index max_length() const { return max_length_; }

 private:
  using Model = std::function<Tensor<float, 2>(const TokenBatch&)>;

  TextClassifier(Tokenizer tokenizer, Labels labels)
      : tokenizer_(std::move(tokenizer)), labels_(std::move(labels)) {}

  /// Transformers cuts at the tokenizer's limit, which is often absent or written as 1e30.
  static Index length_limit(const ModelFiles& files, Index positions) {
    if (!files.has("tokenizer_config.json")) return positions;
    const double limit = Config(files.open("tokenizer_config.json")).get("model_max_length", 0.0);
    return limit >= 1 && limit < static_cast<double>(positions) ? static_cast<Index>(limit) : positions;
  }

  Tokenizer tokenizer_;
  Labels labels_;
  Index max_length_ = 0;
  std::shared_ptr<Executor> executor_;
  Model model_;
};

}  // namespace attend::inline ATTEND_ISA
