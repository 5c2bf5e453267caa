#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "attend/backend/token_batch.hpp"
#include "attend/models/encoder_tokenizer.hpp"
#include "attend/train/tape.hpp"
#include "attend/train/train_options.hpp"

namespace attend::inline ATTEND_ISA {

/// A hash of whole numbers or characters, by which a checkpoint knows its run's inputs.
std::uint64_t fingerprint(const auto& items, std::uint64_t hash = 0) {
  hash = random_call::split_mix(hash, std::ssize(items));
  for (const auto item : items)
    hash = random_call::split_mix(hash, static_cast<std::make_unsigned_t<decltype(item)>>(item));
  return hash;
}

/// A tokenized training set, and which of its texts each step takes. Steps count from 1.
class TrainingBatches {
 public:
  /// What goes through the model at once.
  struct Part {
    TokenBatch tokens{};
    std::vector<int> labels{};
    Index batch_size = 0;  ///< the texts of all parts on all ranks
    PassOptions pass{};
  };

  TrainingBatches(const TrainingSet& data, const EncoderTokenizer& input, const TrainOptions& options)
      : options_(options),
        texts_(input.tokenizer().encode(std::vector<std::string_view>(data.texts.begin(), data.texts.end()),
                                        {.max_length = input.max_length()}, *options.load.make_executor())),
        labels_(data.labels),
        label_names_(data.label_names),
        per_epoch_(ceil_div(std::ssize(texts_), options.batch_size)),
        steps_(per_epoch_ * options.epochs) {
    if (options.max_steps > 0) steps_ = std::min(steps_, options.max_steps);
    order_for(steps_);
    total_tokens_ = tokens_before(end_of(steps_));
  }

  Index steps() const { return steps_; }

  /// All that is known of a step before it is taken.
  TrainStep describe(Index step) {
    order_for(step);
    const Index tokens = tokens_before(end_of(step));
    return {.step = step,
            .total_steps = steps_,
            .epoch = epoch_,
            .ends_epoch = step % per_epoch_ == 0 || step == steps_,
            .tokens = tokens - tokens_before(first_of(step)),
            .tokens_left = total_tokens_ - tokens};
  }

  /// This rank's share of the step's batch.
  std::vector<Part> parts(Index step) {
    order_for(step);
    const Index first = first_of(step), size = end_of(step) - first;
    const auto share = [&](Index rank) { return first + size * rank / options_.ranks; };
    std::vector<Part> parts;
    for (Index i = share(options_.rank); i < share(options_.rank + 1); ++i) {
      const std::vector<TokenId>& ids = texts_[order_[i]].ids;
      if (parts.empty() || parts.back().tokens.tokens() + std::ssize(ids) > options_.tokens_per_pass) {
        parts.push_back({.batch_size = size,
                         .pass = {.seed = derive_seed(options_.seed, SeedUse::dropout, step),
                                  .first_token = starts_[i] - starts_[first]}});
      }
      parts.back().tokens.add(ids);
      parts.back().labels.push_back(labels_[order_[i]]);
    }
    return parts;
  }

  Json fingerprints() const {
    std::uint64_t texts = 0;
    for (const Encoding& text : texts_) texts = fingerprint(text.ids, texts);
    return {{"examples", texts_.size()},
            {"texts", texts},
            {"labels", fingerprint(labels_)},
            {"label_names", label_names_}};
  }

 private:
  // Places in the order of the step's epoch.
  Index first_of(Index step) const { return (step - 1) % per_epoch_ * options_.batch_size; }
  Index end_of(Index step) const {
    return std::min(first_of(step) + options_.batch_size, std::ssize(texts_));
  }

  /// The run's tokens before a place in the current epoch.
  Index tokens_before(Index place) const { return (epoch_ - 1) * starts_.back() + starts_[place]; }

  void order_for(Index step) {
    const Index epoch = ceil_div(step, per_epoch_);
    if (std::exchange(epoch_, epoch) == epoch) return;
    order_.resize(texts_.size());
    std::iota(order_.begin(), order_.end(), 0);
    if (options_.shuffle) shuffle(order_, derive_seed(options_.seed, SeedUse::order, epoch));
    starts_ = {0};
    for (const Index text : order_) starts_.push_back(starts_.back() + std::ssize(texts_[text].ids));
  }

  TrainOptions options_;
  std::vector<Encoding> texts_;
  std::vector<int> labels_;
  std::vector<std::string> label_names_;
  Index per_epoch_, steps_;
  Index total_tokens_ = 0;
  Index epoch_ = 0;
  std::vector<Index> order_, starts_;  // of that epoch: its texts, and the tokens before each
};

}  // namespace attend::inline ATTEND_ISA
