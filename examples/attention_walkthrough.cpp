// Self-attention on one sentence, step by step, from a dictionary to the context vectors of three heads.
// usage: attention_walkthrough [HEAT_MAP.svg]
#include <attend/ops.hpp>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

using attend::Index;
using Words = std::vector<std::string>;

constexpr Index embedding_size = 16;
constexpr Index key_size = 24;  // queries and keys must have one size, and values may have another
constexpr Index value_size = 28;
constexpr Index heads = 3;
constexpr Index focus = 1;  // the word that is followed through the steps

void show(const std::string& title, const attend::TensorLike auto& x) {
  std::cout << '\n' << title << ' ' << attend::shape_text(x.shape()) << '\n' << x << '\n';
}

/// Projections for each head. Small weights around zero keep the softmax from settling on one word.
attend::Tensor<float, 3> projections(Index size, std::uint64_t seed) {
  return attend::random_normal({heads, size, embedding_size},
                               {.seed = seed, .deviation = 1 / std::sqrt(embedding_size)});
}

/// Draws `weights` [heads, queries, keys] as one grid for each head.
void write_heat_map(std::ostream& svg, const Words& words, const attend::Tensor<float, 3>& weights) {
  constexpr Index cell = 36;
  constexpr Index margin = 56;
  const Index count = std::ssize(words);
  const Index side = margin + count * cell;
  const auto text = [&](Index x, Index y, const auto& content, const char* attributes = "") {
    svg << "<text x='" << x << "' y='" << y << "' " << attributes << '>' << content << "</text>\n";
  };
  svg << std::fixed << std::setprecision(2) << "<svg xmlns='http://www.w3.org/2000/svg' width='"
      << heads * side + 20 << "' height='" << side + 40
      << "' font-family='sans-serif' font-size='12' text-anchor='middle'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  for (Index head = 0; head < heads; ++head) {
    const Index left = head * side + margin;
    text(left + count * cell / 2, 22, attend::concat("Head ", head + 1), "font-weight='bold'");
    for (Index query = 0; query < count; ++query) {
      const Index y = margin + query * cell;
      text(left + query * cell + cell / 2, margin - 8, words[query]);
      text(left - 8, y + cell / 2 + 4, words[query], "text-anchor='end'");
      for (Index key = 0; key < count; ++key) {
        const Index x = left + key * cell;
        const float weight = weights(head, query, key);
        const float shade = std::sqrt(weight);
        svg << "<rect x='" << x << "' y='" << y << "' width='" << cell - 1 << "' height='" << cell - 1
            << "' fill='#08519c' fill-opacity='" << shade << "'/>\n";
        text(x + cell / 2, y + cell / 2 + 4, weight, shade > 0.7F ? "fill='white'" : "");
      }
    }
  }
  text((heads * side + margin) / 2, side + 26,
       "Each row shows how much its word attends to the words above, and sums to 1.");
  svg << "</svg>\n";
}

}  // namespace

int main(int argc, char** argv) {
  std::istringstream sentence("the cat is on a new mat");
  const Words words(std::istream_iterator<std::string>(sentence), {});
  const Index length = std::ssize(words);
  const std::string word = '"' + words[focus] + '"';
  std::cout << std::fixed << std::setprecision(2);

  std::map<std::string, int> dictionary;
  for (const std::string& each : words) dictionary[each];
  std::cout << "1. A dictionary numbers the distinct words in alphabetical order\n";
  for (int next = 0; auto& [each, id] : dictionary) {
    id = next++;
    std::cout << (id > 0 ? ", " : "") << each << '=' << id;
  }
  std::cout << '\n';
  attend::Tensor<int, 1> ids(length);
  for (Index i = 0; i < length; ++i) ids(i) = dictionary.at(words[i]);
  show("2. The sentence as ids", ids);

  const auto table = attend::random_normal({std::ssize(dictionary), embedding_size}, {.seed = 1});
  const auto x = attend::embedding(ids, table);
  show("3. Each id picks a row of the embedding table", x);

  const auto query_weights = projections(key_size, 2);
  const auto key_weights = projections(key_size, 3);
  const auto value_weights = projections(value_size, 4);

  // The first head alone, for one word.
  const auto query = attend::matmul(query_weights[0], x[focus]);
  const auto keys = attend::linear(x, key_weights[0]);
  const auto values = attend::linear(x, value_weights[0]);
  show("4. The query of " + word, query);
  show("5. The key of each word", keys);
  show("6. The value of each word", values);

  auto scores = attend::matmul(keys, query);
  scores.matrix() /= std::sqrt(float{key_size});
  show("7. Scores: the query times each key, over the square root of the key size", scores);
  const auto attention = attend::softmax(scores);
  show("8. Softmax turns them into weights that sum to 1", attention);
  const auto context = attend::matmul(attention, values);
  show("9. The context vector of " + word + " is the weighted sum of the values", context);

  // All heads and all words in one call. Each head's queries meet only that head's keys.
  const auto project = [&](const auto& weights) { return attend::matmul(x, weights.view().transpose()); };
  attend::Tensor<float, 3> weights(heads, length, length);
  const auto contexts = attend::scaled_dot_product_attention(project(query_weights), project(key_weights),
                                                             project(value_weights), {.weights = weights});
  show("10. The weights of " + word + " in each head; the first row is step 8",
       weights.view().transpose(0, 1)[focus]);
  show("11. Its context vector in each head; the first row is step 9",
       contexts.view().transpose(0, 1)[focus]);

  const std::string path = argc > 1 ? argv[1] : "attention.svg";
  std::ofstream svg(path);
  write_heat_map(svg, words, weights);
  if (!svg.flush()) {
    std::cerr << "cannot write " << path << '\n';
    return 1;
  }
  std::cout << "\nThe weights of every word are drawn in " << path << '\n';
}
