#include "explain/page.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "explain/page_script.hpp"
#include "explain/page_style.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

constexpr Index most_weights = 1'000'000;

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool markup = std::string_view("&<>\"'").contains(c);
    escaped += markup ? concat("&#", int{c}, ';') : std::string(1, c);
  }
  return escaped;
}

/// The `kept` largest weights of each row, as four base-64 digits: two for the key, and two for the weight's
/// square root, which keeps small weights precise. The first row, which a classifier reads, is kept whole.
void append_largest(TensorView<const float, 2> map, Index kept, std::string& out) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::vector<Index> keys(map.shape(1));
  for (Index query = 0; query < map.shape(0); ++query) {
    const float* row = map[query].data();
    const Index count = query == 0 ? map.shape(1) : kept;
    std::iota(keys.begin(), keys.end(), 0);
    std::nth_element(keys.begin(), keys.begin() + count - 1, keys.end(),
                     [&](Index a, Index b) { return row[a] > row[b]; });
    for (const Index key : std::span(keys).first(count)) {
      const long level = std::lround(4095 * std::sqrt(std::clamp(row[key], 0.0F, 1.0F)));
      out += {digits[key / 64], digits[key % 64], digits[level / 64], digits[level % 64]};
    }
  }
}

/// For each layer, the mean of its heads and then each head.
std::string packed_maps(const Tensor<float, 4>& weights, Index kept) {
  if (!weights.matrix().allFinite())
    throw Error("the attention is not finite, so the model's weights are damaged");
  const auto [layers, heads, queries, keys] = weights.shape();
  std::string packed;
  for (Index layer = 0; layer < layers; ++layer) {
    Tensor<float, 2> mean(queries, keys);
    for (Index head = 0; head < heads; ++head) {
      const float* map = weights[layer][head].data();
      for (Index i = 0; i < mean.size(); ++i) mean.data()[i] += map[i] / static_cast<float>(heads);
    }
    append_largest(mean, kept, packed);
    for (Index head = 0; head < heads; ++head) append_largest(weights[layer][head], kept, packed);
  }
  return packed;
}

std::string prediction_html(const Explanation& explanation) {
  constexpr std::size_t most_labels = 6;
  if (explanation.labels.empty()) return "<h1>Attention</h1><p>This model has no classification head.</p>\n";
  std::vector<Explanation::Label> labels = explanation.labels;
  std::sort(labels.begin(), labels.end(), [](const auto& a, const auto& b) {
    return a.score != b.score ? a.score > b.score : a.name < b.name;
  });
  labels.resize(std::min(labels.size(), most_labels));
  std::string html = concat("<h1>", html_escaped(labels.front().name), "</h1><div class=bars>");
  for (const auto& [name, score] : labels) {
    const std::string percent = fixed(100 * score, 2) + '%';
    html += concat("<span>", html_escaped(name), "</span>",
                   explanation.is_regression
                       ? concat("<b></b><span>", fixed(score, 4))
                       : concat("<i><i style=\"width:", percent, "\"></i></i><span>", percent),
                   "</span>");
  }
  return html + "</div>\n";
}

}  // namespace

std::string attention_page(const Explanation& explanation) {
  const auto [layers, heads, queries, keys] = explanation.weights.shape();
  const Index kept = std::clamp<Index>(most_weights / (layers * (heads + 1) * queries) - 1, 1, keys);
  std::string tokens;
  for (const auto& [text, special] : explanation.tokens)
    tokens += concat("<button", special ? " class=special>" : ">", html_escaped(text), "</button>");

  return concat(
      "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; "
      "script-src 'unsafe-inline'\">\n"
      "<title>Attention of ",
      html_escaped(explanation.model), "</title>\n<style>", page_style, "</style>\n<header>",
      prediction_html(explanation), "<p>", html_escaped(explanation.model), " &middot; ", layers,
      " layers of ", heads, " heads &middot; ", queries, " tokens",
      explanation.truncated ? ", to which the text was cut" : "", "</p></header>\n",
      "<main><section id=reading><h2 id=looking>Tokens</h2><div id=tokens>", tokens, "</div>\n",
      "<p>Point at a token to see where it looks; click to hold it. "
      "<label><input type=checkbox id=hide checked> Leave special tokens out of the "
      "shading</label></p></section>\n"
      "<section><h2>Every layer and head</h2><div id=grid></div><p>Click one to open it.</p></section>\n"
      "<section><h2 id=chosen></h2><canvas id=map></canvas><p>Each row is a token, and shows where it "
      "looks.</p>"
      "<div id=largest class=bars></div></section></main>\n<footer><p>",
      kept < keys ? concat("To keep the page small, it holds only the ", kept,
                           " largest weights of each row after the first. ")
                  : "",
      "Attention shows what a head reads, which need not be what decided the answer.</p></footer>\n",
      "<script type=text/plain id=weights data-layers=", layers, " data-heads=", heads, " data-kept=", kept,
      '>', packed_maps(explanation.weights, kept), "</script>\n<script>", page_script,
      "</script>\n</html>\n");
}

}  // namespace attend::cli
