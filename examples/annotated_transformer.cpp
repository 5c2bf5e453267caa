// An encoder-decoder transformer, composed from the recording back end, learns to copy sequences of digits.
// Only the forward pass is written. It exits with 1 unless it copies every sequence that it is tested on.
#include <algorithm>
#include <attend/ops/random.hpp>
#include <attend/train.hpp>
#include <iostream>
#include <random>
#include <set>

namespace {

using attend::Index;
using Backend = attend::Recording<float>;
using Matrix = Backend::Matrix;               // [sequences * length, width]
using Tokens = std::vector<attend::TokenId>;  // [sequences * length]

constexpr Index digits = 10, length = 10, width = 32, heads = 4, layers = 2;
constexpr attend::TokenId start = digits;  // what the decoder reads before it has written anything

class Transformer {
 public:
  Transformer(const Backend& backend, attend::Variables<>& variables) : b_(backend), variables_(variables) {
    for (Index i = 0; i < layers; ++i) {
      encoder_.push_back({new_attention(), new_feed_forward()});
      decoder_.push_back({new_attention(), new_attention(), new_feed_forward()});
    }
  }

  /// Each token of the source looks at all the others.
  Matrix encode(const Tokens& source) const {
    Matrix x = embed(source);
    for (const EncoderLayer& layer : encoder_) x = feed_forward(attend(x, layer.self), layer.feed_forward);
    return b_.norm(x, encoder_norm_);
  }

  /// The logits of each next digit. A token looks at those before it, and then at the encoded source.
  Matrix decode(const Tokens& written, const Matrix& memory) const {
    Matrix x = embed(written);
    for (const DecoderLayer& layer : decoder_) {
      x = attend(x, layer.self, {.causal = true});
      x = feed_forward(attend(x, layer.cross, {}, &memory), layer.feed_forward);
    }
    return b_.linear(b_.norm(x, decoder_norm_), output_);
  }

 private:
  struct Attention {
    Backend::Norm norm;
    Backend::Linear query, key, value, out;
  };
  struct FeedForward {
    Backend::Norm norm;
    Backend::Linear up, down;
  };
  struct EncoderLayer {
    Attention self;
    FeedForward feed_forward;
  };
  struct DecoderLayer {
    Attention self, cross;
    FeedForward feed_forward;
  };

  /// Attention alone cannot tell the order of tokens, so each has a vector for its position added.
  Matrix embed(const Tokens& tokens) const {
    Tokens positions(tokens.size());
    for (Index i = 0; i < std::ssize(tokens); ++i) positions[i] = static_cast<attend::TokenId>(i % length);
    const Matrix words = b_.embed(tokens, words_);
    return b_.embed(positions, positions_, &words);
  }

  /// x + softmax(Q K' / sqrt(head size)) V. Keys and values come from `memory` if there is one, else from x.
  Matrix attend(const Matrix& x, const Attention& w, const attend::AttentionOptions& options = {},
                const Matrix* memory = nullptr) const {
    const auto project = [&](const Matrix& from, const Backend::Linear& weights) {
      return b_.linear(from, weights).heads(0, heads, width / heads, from.rows() / length, length);
    };
    const Matrix normed = b_.norm(x, w.norm);
    const auto q = project(normed, w.query);
    const auto k = project(memory ? *memory : normed, w.key);
    const auto v = project(memory ? *memory : normed, w.value);
    return b_.linear(b_.grouped_attention(q, k, v, options), w.out, {.residual = &x});
  }

  Matrix feed_forward(const Matrix& x, const FeedForward& w) const {
    const Matrix hidden = b_.linear(b_.norm(x, w.norm), w.up, {.activation = attend::Activation::relu});
    return b_.linear(hidden, w.down, {.residual = &x});
  }

  attend::Parameter<> new_variable(Index rows, Index columns, double mean, double deviation) {
    const auto seed = static_cast<std::uint64_t>(variables_.end() - variables_.begin());
    return variables_.add(
        std::to_string(seed),
        attend::random_normal({rows, columns}, {.seed = seed, .mean = mean, .deviation = deviation}));
  }
  Backend::Linear new_linear(Index inputs = width, Index outputs = width) {
    const auto weight = new_variable(outputs, inputs, 0, 0.5 / std::sqrt(static_cast<double>(inputs)));
    return b_.pack_linear(weight, new_variable(1, outputs, 0, 0));
  }
  Backend::Norm new_norm() {
    const auto gain = new_variable(1, width, 1, 0);
    return b_.pack_norm(gain, new_variable(1, width, 0, 0), 1e-5, true);
  }
  Attention new_attention() { return {new_norm(), new_linear(), new_linear(), new_linear(), new_linear()}; }
  FeedForward new_feed_forward() {
    return {new_norm(), new_linear(width, 2 * width), new_linear(2 * width, width)};
  }

  Backend b_;
  attend::Variables<>& variables_;
  Backend::Table words_ = b_.pack_table(new_variable(digits + 1, width, 0, 1));
  Backend::Table positions_ = b_.pack_table(new_variable(length, width, 0, 1));
  std::vector<EncoderLayer> encoder_;
  std::vector<DecoderLayer> decoder_;
  Backend::Norm encoder_norm_ = new_norm(), decoder_norm_ = new_norm();
  Backend::Linear output_ = new_linear(width, digits);
};

/// Random sequences, none of which comes twice.
class Sequences {
 public:
  Tokens next(Index count) {
    Tokens all, one(length);
    while (std::ssize(all) < count * length) {
      for (attend::TokenId& digit : one) digit = static_cast<attend::TokenId>(random_() % digits);
      if (seen_.insert(one).second) all.insert(all.end(), one.begin(), one.end());
    }
    return all;
  }

 private:
  std::mt19937 random_{1};
  std::set<Tokens> seen_;
};

/// What the decoder reads: each sequence one place later, after `start`.
Tokens shifted(const Tokens& tokens) {
  Tokens result(tokens.size());
  for (Index i = 0; i < std::ssize(tokens); ++i) result[i] = i % length == 0 ? start : tokens[i - 1];
  return result;
}

/// Writes one sequence, taking the likeliest digit each time. The causal mask hides the unwritten places.
Tokens greedy_decode(const Backend& backend, const Transformer& model, const Tokens& source) {
  backend.start();
  const Matrix memory = model.encode(source);
  Tokens written(length);
  for (Index i = 0; i < length; ++i)
    backend.download(model.decode(shifted(written), memory)).matrix().row(i).maxCoeff(&written[i]);
  return written;
}

std::string text_of(const Tokens& tokens) {
  std::string text;
  for (const attend::TokenId digit : tokens) text += std::to_string(digit);
  return text;
}

}  // namespace

int main() try {
  constexpr int steps = 400, batch = 32, tests = 10;
  const Backend backend(std::make_shared<attend::InlineExecutor>());  // too small a model to share out
  attend::Variables<> variables;
  const Transformer model(backend, variables);
  attend::AdamW optimizer(variables, {.clip = 1});
  Sequences sequences;

  for (int step = 1; step <= steps; ++step) {
    const Tokens tokens = sequences.next(batch);
    backend.start();
    const Matrix logits = model.decode(shifted(tokens), model.encode(tokens));
    const auto loss = attend::cross_entropy(backend.download(logits), tokens);
    backend.backward(logits, loss.gradient);
    optimizer.step(5e-3 * std::min(step / 20.0, 1 - (step - 1.0) / steps));  // warm up, then decay
    if (step % 50 == 0) std::cout << "step " << step << "  loss " << loss.value << '\n';
  }

  int copied = 0;
  for (int i = 0; i < tests; ++i) {
    const Tokens source = sequences.next(1), written = greedy_decode(backend, model, source);
    std::cout << text_of(source) << " -> " << text_of(written) << '\n';
    if (written == source) ++copied;
  }
  std::cout << copied << " of " << tests << " unseen sequences copied\n";
  return copied == tests ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
