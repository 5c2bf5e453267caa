#include "support/confusion.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "attend/core/error.hpp"

namespace attend::cli {
namespace {

double ratio(double part, std::size_t whole) { return whole == 0 ? 0 : part / static_cast<double>(whole); }

}  // namespace

std::string matching_text(const std::vector<LabelMatch>& matching) {
  return printable(comma_separated(matching, [](const LabelMatch& match) {
    return match.label == match.name ? match.name : concat(match.label, " = ", match.name);
  }));
}

JsonObject matching_json(const std::vector<LabelMatch>& matching) {
  JsonObject json;
  for (const LabelMatch& match : matching) json.add(match.label, match.name);
  return json;
}

ConfusionMatrix::ConfusionMatrix(std::vector<std::string> labels)
    : labels_(std::move(labels)), counts_(labels_.size(), std::vector<std::size_t>(labels_.size())) {}

void ConfusionMatrix::add(std::size_t truth, std::size_t predicted) {
  ++counts_.at(truth).at(predicted);
  ++count_;
}

std::size_t ConfusionMatrix::correct() const {
  std::size_t sum = 0;
  for (std::size_t label = 0; label < labels_.size(); ++label) sum += counts_[label][label];
  return sum;
}

std::size_t ConfusionMatrix::times_true(std::size_t label) const {
  return std::accumulate(counts_[label].begin(), counts_[label].end(), std::size_t{0});
}

std::size_t ConfusionMatrix::times_predicted(std::size_t label) const {
  std::size_t sum = 0;
  for (const auto& row : counts_) sum += row[label];
  return sum;
}

double ConfusionMatrix::accuracy() const { return ratio(static_cast<double>(correct()), count_); }

double ConfusionMatrix::f1(std::size_t label) const {
  return ratio(2 * static_cast<double>(counts_[label][label]), times_true(label) + times_predicted(label));
}

double ConfusionMatrix::macro_f1() const {
  double sum = 0;
  std::size_t occurring = 0;
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    sum += f1(label);
    if (times_true(label) + times_predicted(label) > 0) ++occurring;
  }
  return ratio(sum, occurring);
}

JsonObject ConfusionMatrix::json(const std::vector<LabelMatch>& matching) const {
  std::vector<double> f1s(labels_.size());
  for (std::size_t label = 0; label < labels_.size(); ++label) f1s[label] = f1(label);
  return JsonObject()
      .add("accuracy", accuracy())
      .add("count", count_)
      .add("correct", correct())
      .add("macro_f1", macro_f1())
      .add("labels", labels_)
      .add("matching", matching_json(matching))
      .add("f1", f1s)
      .add("confusion", counts_);
}

std::string ConfusionMatrix::table(const std::vector<LabelMatch>& matching) const {
  std::size_t width = 8;
  for (const std::string& label : labels_) width = std::max(width, printable(label).size());
  const auto cell = [&](const std::string& text) {
    return std::string(2 + width - std::min(width, text.size()), ' ') + text;
  };
  std::string text = concat("accuracy  ", fixed(accuracy(), 4), "  (", correct(), " of ", count_,
                            ")\nmacro F1  ", fixed(macro_f1(), 4), "\nlabels    ", matching_text(matching),
                            "\n\ntrue labels down, predicted labels across\n", cell(""));
  for (const std::string& label : labels_) text += cell(printable(label));
  text += cell("F1") + '\n';
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    text += cell(printable(labels_[label]));
    for (const std::size_t count : counts_[label]) text += cell(std::to_string(count));
    text += cell(fixed(f1(label), 4)) + '\n';
  }
  return text;
}

}  // namespace attend::cli
