// What the encoder's task classes share: a checkpoint on its back end, and the batching of their input.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "attend/cpu/sum.hpp"
#include "attend/models/factory.hpp"
#include "attend/models/stored_encoder.hpp"
#include "attend/nn/mean_pooling.hpp"

namespace attend::inline ATTEND_ISA {

/// The hidden states that a model gives for a sequence.
enum class States : std::uint8_t { all_tokens, first_token, mean };

/// A model on any back end. Copies share it, and it is safe to call from many threads.
class EncoderModel {
 public:
  using Rows = TensorView<const float, 2>;

  /// One row of logits for each sequence.
  static EncoderModel of_logits(StoredEncoder stored, const HeadParameters& head,
                                const LoadOptions& options) {
    EncoderModel model(stored, false, options);
    with_backend(model.options_, [&]<class B>(const B& backend) {
      const auto classifier = std::make_shared<const SequenceClassifier<B>>(
          stored.config, std::move(stored.parameters), head, backend);
      model.serve(backend, [classifier](const TokenBatch& batch) { return classifier->forward(batch); });
    });
    return model;
  }

  static EncoderModel of_states(StoredEncoder stored, States states, const LoadOptions& options) {
    EncoderModel model(stored, states == States::all_tokens, options);
    const auto output =
        states == States::first_token ? EncoderOutput::first_token : EncoderOutput::all_tokens;
    with_backend(model.options_, [&]<class B>(const B& plain) {
      const B backend = calibrating(plain);
      const auto encoder =
          std::make_shared<const Encoder<B>>(stored.config, std::move(stored.parameters), output, backend);
      const auto mean = states == States::mean ? std::make_shared<const MeanPooling<B>>(
                                                     backend, stored.config.width, stored.config.heads)
                                               : nullptr;
      model.serve(backend, [encoder, mean](const TokenBatch& batch) {
        auto x = encoder->forward(batch);
        if (mean) x = mean->forward(encoder->backend(), x, batch);
        return x;
      });
      if constexpr (Calibrates<B>) {
        if (backend.calibrates()) encoder->forward(random_batch(stored.config));
      }
      model.weigh_ = [encoder](const TokenBatch& batch, Tensor<float, 4>& weights) {
        encoder->forward(batch, &weights);
      };
    });
    return model;
  }

  const EncoderConfig& config() const { return config_; }
  /// Those that it was loaded with, and the executor and the device that it got.
  const LoadOptions& options() const { return options_; }
  Executor& executor() const { return *options_.executor; }

  /// Runs `sequence(i)`, a TokenSequence, for each i below `count`, and calls `take(i, rows)` in order.
  void run(Index count, const auto& sequence, const auto& take) const {
    // The outputs of a round are held at once, so those of every token come a batch at a time.
    const std::size_t most_batches = per_token_ ? 1 : SIZE_MAX;
    for (Index next = 0, taken = 0; next < count;) {
      std::vector<TokenBatch> batches;
      while (next < count && batches.size() < most_batches) {
        TokenBatch& batch = batches.emplace_back();
        do {
          batch.add_sequence(sequence(next++));
        } while (next < count && batch.sequences() < limits_.sequences &&
                 batch.tokens() + std::ssize(sequence(next).ids) <= limits_.tokens);
      }
      const Outputs outputs = queue_all_ && batches.size() > 1 ? queue_all_(batches) : forward_all(batches);
      for (std::size_t i = 0; i < batches.size(); ++i) {
        if (!cpu::all_finite(outputs[i].data(), outputs[i].size()))
          throw Error(
              "the model's outputs are not finite, so its weights are damaged, or too large for fp16");
        const std::vector<Index> starts = per_token_ ? batches[i].offsets : batches[i].one_row_each();
        for (Index s = 0; s < batches[i].sequences(); ++s)
          take(taken++, outputs[i].view().slice(0, starts[s], starts[s + 1] - starts[s]));
      }
    }
  }

  /// [layers, heads, tokens, tokens], from a model of `States::all_tokens`.
  Tensor<float, 4> attention_weights(const TokenSequence& sequence) const {
    TokenBatch batch;
    batch.add_sequence(sequence);
    Tensor<float, 4> weights(config_.layers, config_.heads, batch.tokens(), batch.tokens());
    weigh_(batch, weights);
    return weights;
  }

  /// Takes the word embeddings that were read so far out of resident memory.
  void trim_memory() const { evict_words_(); }

 private:
  using Outputs = std::vector<Tensor<float, 2>>;  // of each batch

  EncoderModel(const StoredEncoder& stored, bool per_token, const LoadOptions& options)
      : config_(stored.config),
        evict_words_(stored.word_evictor()),
        per_token_(per_token),
        options_(settled(options)) {}

  template <class B>
  void serve(const B& backend, const auto& forward) {
    limits_ = B::limits;
    forward_ = backend.serve(forward);
    if constexpr (requires { backend.serve_all(forward); }) queue_all_ = backend.serve_all(forward);
  }

  template <Backend B>
  static B calibrating(const B& backend) {
    if constexpr (Calibrates<B>) return backend.calibrating();
    return backend;
  }

  /// What a model is calibrated on. Several short sequences show more of it than one long one.
  static TokenBatch random_batch(const EncoderConfig& config) {
    TokenBatch batch;
    std::vector<TokenId> ids(std::min<Index>(6, config.max_length()));
    for (std::uint32_t drawn = 0; batch.sequences() < 8; batch.add(ids)) {
      for (TokenId& id : ids) id = static_cast<TokenId>(scramble(++drawn) % config.vocabulary);
    }
    return batch;
  }

  /// With a few batches for each thread, each takes whole ones, the largest first, and no activation crosses
  /// between cores. Otherwise the threads share every operation.
  Outputs forward_all(const std::vector<TokenBatch>& batches) const {
    Outputs outputs(batches.size());
    std::vector<std::size_t> order(batches.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](auto a, auto b) { return batches[a].tokens() > batches[b].tokens(); });
    std::atomic<std::size_t> next = 0;
    const auto work = [&](Index) {
      for (std::size_t i = 0; (i = next++) < order.size();) outputs[order[i]] = forward_(batches[order[i]]);
    };
    Executor& threads = executor();
    const bool apart =
        options_.device == Device::cpu && threads.nests() && std::ssize(batches) >= 3 * threads.workers();
    apart ? threads.parallel_for(threads.workers(), work) : work(0);
    return outputs;
  }

  EncoderConfig config_;
  std::function<void()> evict_words_;
  bool per_token_;
  LoadOptions options_;
  BatchLimits limits_{};
  std::function<Tensor<float, 2>(const TokenBatch&)> forward_;
  std::function<Outputs(std::span<const TokenBatch>)> queue_all_;  // only a GPU has it
  std::function<void(const TokenBatch&, Tensor<float, 4>&)> weigh_;
};

}  // namespace attend::inline ATTEND_ISA
