#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/models/reranking_config.hpp"
#include "attend/tasks/text_classifier.hpp"

namespace attend {

struct Relevance {
  Index index = 0;  ///< of the document among those given
  float logit = 0;
  float score = 0;         ///< the logit's sigmoid
  bool truncated = false;  ///< the query and the document together were too long, and were cut
};

inline namespace ATTEND_ISA {

/// Best first. Equals go by their index.
inline void sort_by_relevance(std::vector<Relevance>& results) {
  std::sort(results.begin(), results.end(), [](const Relevance& a, const Relevance& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.index < b.index;
  });
}

/// Orders documents by how well they answer a query, with a cross-encoder: a classifier of pairs that has one
/// output. Copies share the model, and it is safe to call from many threads.
class Reranker {
 public:
  static Reranker load(const ModelFiles& files, LoadOptions options = {}) {
    options.recheck = false;  // a score has no threshold to be near
    const RerankingConfig settings(files);
    Reranker reranker(TextClassifier::load_with(files, options, settings.max_length, settings.lowercase),
                      settings.default_prompt);
    RerankingConfig::require_one_output(files, reranker.classifier_.outputs());
    return reranker;
  }

  /// In the documents' order. The model's default prompt, if it has one, goes in front of the query.
  std::vector<Relevance> score(std::string_view query, const TextList& documents) const {
    const std::string prompted = concat(prompt_, query);
    std::vector<TextPair> pairs;
    pairs.reserve(documents.views.size());
    for (const std::string_view document : documents.views) pairs.push_back({prompted, document});
    std::vector<Relevance> results;
    for (const Prediction& prediction : classifier_.classify_pairs(pairs)) {
      const float logit = prediction.logits.front();
      results.push_back({std::ssize(results), logit, sigmoid_score(logit), prediction.truncated});
    }
    return results;
  }

  /// Best first.
  std::vector<Relevance> rerank(std::string_view query, const TextList& documents) const {
    std::vector<Relevance> results = score(query, documents);
    sort_by_relevance(results);
    return results;
  }

  /// The model itself, with its tokenizer and its length limit.
  const TextClassifier& classifier() const { return classifier_; }

 private:
  Reranker(TextClassifier classifier, std::string prompt)
      : classifier_(std::move(classifier)), prompt_(std::move(prompt)) {}

  TextClassifier classifier_;
  std::string prompt_;
};

}  // namespace ATTEND_ISA
}  // namespace attend
