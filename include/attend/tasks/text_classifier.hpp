#pragma once

#include <cmath>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/models/labels.hpp"
#include "attend/models/second_look.hpp"
#include "attend/models/text_input.hpp"
#include "attend/models/text_options.hpp"

namespace attend::inline ATTEND_ISA {

/// Text in, label out, from a Hugging Face DistilBERT, BERT or RoBERTa checkpoint. Copies share the model,
/// and it is safe to call from many threads. On the CPU, a text's logits depend neither on its batch nor on
/// the thread count.
class TextClassifier {
 public:
  /// `files` is a folder's path, or `ModelFiles::from_memory`.
  static TextClassifier load(const ModelFiles& files, const LoadOptions& options = {}) {
    return load_with(files, options, 0, false);
  }

  Prediction classify(std::string_view text, const ClassifyOptions& options = {}) const {
    return std::move(classify(std::span(&text, 1), options).front());
  }

  /// One prediction for each text, in order. Many at once is faster than one at a time.
  std::vector<Prediction> classify(const TextList& texts, const ClassifyOptions& options = {}) const {
    const std::span views(texts.views);
    if (!options.windows) return classify_cut(views);
    const Index overlap = options.overlap.value_or(max_length() / 4);
    return decide(views, [&](const EncoderModel& model, std::span<const std::string_view> chosen) {
      std::vector<Prediction> predictions;
      TextInput::in_rounds(chosen, [&](std::span<const std::string_view> round) {
        classify_in_windows(model, round, overlap, predictions);
      });
      return predictions;
    });
  }
  std::vector<Prediction> classify(std::initializer_list<std::string_view> texts,
                                   const ClassifyOptions& options = {}) const {
    return classify(TextList(texts), options);
  }

  /// For a model that reads two texts at once, such as a premise and a hypothesis.
  std::vector<Prediction> classify_pairs(std::span<const TextPair> pairs) const {
    return classify_cut(pairs);
  }
  Prediction classify_pair(std::string_view first, std::string_view second) const {
    const TextPair pair{first, second};
    return std::move(classify_pairs({&pair, 1}).front());
  }

  const std::vector<std::string>& labels() const { return labels_.names(); }
  /// The number of logits.
  Index outputs() const { return labels_.outputs(); }
  /// Whether the outputs are values rather than scores of labels.
  bool is_regression() const { return labels_.is_regression(); }
  const Tokenizer& tokenizer() const { return input_.tokenizer(); }

  /// The most tokens that are read of a text, special ones included.
  Index max_length() const { return input_.max_length(); }

  /// Frees the word embeddings that were read so far. Later calls read what they need from the file again.
  void trim_memory() const { model_.trim_memory(); }

 private:
  friend class Reranker;

  static TextClassifier load_with(const ModelFiles& files, const LoadOptions& options, Index max_length,
                                  bool lowercase) {
    StoredEncoder stored(files);
    const HeadParameters head = stored.head();
    TextInput input(files, stored.config, max_length, lowercase);
    Labels labels(stored.json, head.outputs(), head.linear());
    auto second_look = SecondLook::make(stored, head, labels, options);
    EncoderModel model = EncoderModel::of_logits(std::move(stored), head, options);
    return {std::move(input), std::move(labels), std::move(model), std::move(second_look)};
  }

  TextClassifier(TextInput input, Labels labels, EncoderModel model,
                 std::shared_ptr<const SecondLook> second_look)
      : input_(std::move(input)),
        labels_(std::move(labels)),
        model_(std::move(model)),
        second_look_(std::move(second_look)) {}

  /// `read(model, texts)` gives a prediction for each text. The close calls are read again, all together.
  template <class Text>
  std::vector<Prediction> decide(std::span<const Text> texts, const auto& read) const {
    std::vector<Prediction> predictions = read(model_, texts);
    if (!second_look_) return predictions;
    std::vector<Text> close;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (!second_look_->is_close(predictions[i].logits, input_, model_)) continue;
      close.push_back(texts[i]);
      places.push_back(i);
    }
    if (close.empty()) return predictions;
    std::vector<Prediction> again = read(second_look_->wide_model(model_), std::span<const Text>(close));
    for (std::size_t i = 0; i < places.size(); ++i) predictions[places[i]] = std::move(again[i]);
    return predictions;
  }

  template <class Text>
  std::vector<Prediction> classify_cut(std::span<const Text> texts) const {
    return decide(texts, [&](const EncoderModel& model, std::span<const Text> chosen) {
      std::vector<Prediction> predictions;
      predictions.reserve(chosen.size());
      input_.run(model, chosen, [&](const Encoding& encoding, EncoderModel::Rows logits) {
        predictions.push_back(labels_.predict({logits.data(), logits.data() + logits.size()}));
        predictions.back().truncated = encoding.truncated;
      });
      return predictions;
    });
  }

  void classify_in_windows(const EncoderModel& model, std::span<const std::string_view> texts, Index overlap,
                           std::vector<Prediction>& predictions) const {
    std::vector<Encoding> windows;
    std::vector<Index> counts;
    for (const std::string_view text : texts) {
      std::vector<Encoding> own = tokenizer().encode_windows(text, max_length(), overlap);
      counts.push_back(std::ssize(own));
      std::move(own.begin(), own.end(), std::back_inserter(windows));
    }
    auto count = counts.begin();
    std::vector<double> sums(outputs());
    Index seen = 0;
    double tokens = 0;
    input_.run_encoded(model, windows, [&](const Encoding& window, EncoderModel::Rows logits) {
      const auto length = static_cast<double>(window.ids.size());
      for (Index i = 0; i < outputs(); ++i) sums[i] = std::fma(length, double{logits(0, i)}, sums[i]);
      tokens += length;
      if (++seen < *count) return;
      std::vector<float> mean(sums.size());
      for (Index i = 0; i < outputs(); ++i) mean[i] = static_cast<float>(std::exchange(sums[i], 0) / tokens);
      predictions.push_back(labels_.predict(mean));
      predictions.back().windows = *count++;
      seen = 0, tokens = 0;
    });
  }

  TextInput input_;
  Labels labels_;
  EncoderModel model_;
  std::shared_ptr<const SecondLook> second_look_;  // only int8 has one
};

}  // namespace attend::inline ATTEND_ISA
