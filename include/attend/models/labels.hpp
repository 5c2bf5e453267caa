// From a classifier's logits to its answer, as Transformers' text-classification pipeline does it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attend/io/json.hpp"

namespace attend {

struct Prediction {
  std::string label;
  int index = 0;    ///< of `label` among the classifier's labels
  float score = 0;  ///< the label's probability; for a regression head, its value
  std::vector<float> logits;
  bool truncated = false;       ///< the text was longer than the model takes, and was cut
  std::vector<float> scores{};  ///< the `score` of every label
  Index windows = 1;            ///< the parts that the text was read in
};

inline namespace ATTEND_ISA {

inline float sigmoid_score(float logit) { return 1 / (1 + std::exp(-logit)); }

class Labels {
 public:
  /// A linear head with one output decides between two labels by its sign.
  Labels(const Config& config, Index outputs, bool linear_head) {
    const auto problem = config.get<std::string>("problem_type", "");
    const auto stored = config.get("id2label", Json::object());
    if (problem == "regression") {
      scoring_ = Scoring::raw;
    } else if (outputs == 1 && linear_head) {
      scoring_ = Scoring::sign;
    } else if (outputs == 1 || problem == "multi_label_classification") {
      scoring_ = Scoring::sigmoid;
    }

    const Index count = scoring_ == Scoring::sign ? 2 : outputs;
    if (!stored.empty() && std::ssize(stored) != count) {
      throw FileError(config.name(), ": \"id2label\" has ", stored.size(), " labels, but the classifier has ",
                      count);
    }
    const Config names(stored, config.name() + ": \"id2label\"");
    for (Index i = 0; i < count; ++i) {
      if (stored.empty()) {
        names_.push_back(scoring_ != Scoring::sign ? concat("LABEL_", i) : i == 0 ? "NEGATIVE" : "POSITIVE");
      } else {
        const Json& name = names.at(concat(i));
        names_.push_back(name.is_string() ? name.get<std::string>() : name.dump());
      }
    }
    for (std::set<std::string_view> seen; const std::string& name : names_) {
      if (seen.insert(name).second) continue;
      throw FileError(config.name(), ": \"id2label\" has the name \"", excerpt(name),
                      "\" twice; give each label a name of its own there");
    }
  }

  const std::vector<std::string>& names() const { return names_; }
  /// The number of logits.
  Index outputs() const { return scoring_ == Scoring::sign ? 1 : std::ssize(names_); }
  bool is_regression() const { return scoring_ == Scoring::raw; }
  /// Whether the sign of each logit is a decision of its own.
  bool has_thresholds() const { return scoring_ == Scoring::sigmoid || scoring_ == Scoring::sign; }

  Prediction predict(std::span<const float> logits) const {
    auto index = static_cast<int>(std::max_element(logits.begin(), logits.end()) - logits.begin());
    const float best = logits[index];
    std::vector<float> scores(logits.begin(), logits.end());
    if (scoring_ == Scoring::softmax) {
      float total = 0;
      for (float& score : scores) total += score = std::exp(score - best);
      for (float& score : scores) score /= total;
    } else if (scoring_ == Scoring::sigmoid) {
      for (float& score : scores) score = sigmoid_score(score);
    } else if (scoring_ == Scoring::sign) {
      index = best > 0 ? 1 : 0;
      scores = {sigmoid_score(-best), sigmoid_score(best)};
    }
    return {names_[index], index, scores[index], {logits.begin(), logits.end()}, false, scores};
  }

 private:
  enum class Scoring : std::uint8_t { softmax, sigmoid, sign, raw };

  Scoring scoring_ = Scoring::softmax;
  std::vector<std::string> names_;
};

}  // namespace ATTEND_ISA
}  // namespace attend
