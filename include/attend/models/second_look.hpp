// Finds the texts whose label int8 may have changed, and holds the int16 model that reads them again.
// docs/precisions.md gives the evidence for the rule.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "attend/cpu/build_info.hpp"
#include "attend/models/labels.hpp"
#include "attend/models/margins.hpp"
#include "attend/models/probe_texts.hpp"
#include "attend/models/text_input.hpp"

namespace attend::inline ATTEND_ISA {

/// It reads the int16 weights when a text first needs them, from the files that `stored` keeps open, and
/// shares the embedding tables. If that fails, a later call tries again. It is safe to call from many
/// threads. In each call, `narrow` is the int8 model of the same checkpoint.
class SecondLook {
 public:
  /// There is none for values, nor where int8 is computed in a wider type anyway.
  static std::shared_ptr<const SecondLook> make(const StoredEncoder& stored, const HeadParameters& head,
                                                const Labels& labels, const LoadOptions& options) {
    const bool wanted = options.recheck && options.precision == Precision::int8 && !labels.is_regression();
    if (!wanted || !build_info().fast_int8) return nullptr;
    return std::make_shared<const SecondLook>(stored, head, labels.has_thresholds(), options.executor);
  }

  /// `host` is the caller's own executor, if there is one.
  SecondLook(StoredEncoder stored, HeadParameters head, bool thresholds, std::shared_ptr<Executor> host)
      : stored_(std::move(stored)),
        head_(std::move(head)),
        thresholds_(thresholds),
        host_(std::move(host)),
        widest_(head_.classifier.weight.tensor(), weight_factor, thresholds) {}

  /// The head's weights clear most texts at no cost. For the others, the measured error decides.
  bool is_close(std::span<const float> logits, const TextInput& input, const EncoderModel& narrow) const {
    return widest_.is_close(logits) && measured(input, narrow).is_close(logits);
  }

  const EncoderModel& wide_model(const EncoderModel& narrow) const {
    const std::lock_guard lock(mutex_);
    if (wide_) return *wide_;
    LoadOptions options = narrow.options();
    options.precision = Precision::int16;
    const auto held = host_ ? std::make_shared<HeldBack>(host_) : nullptr;
    if (held) options.executor = held;
    wide_ = EncoderModel::of_logits(stored_, head_, options);
    if (held) held->release();
    return *wide_;
  }

 private:
  /// A margin is this many times the root mean square of the error on the probe texts,
  static constexpr float error_factor = 7;
  /// and at most this many times the distance between two labels' weights.
  static constexpr float weight_factor = 3;

  /// Runs tasks on the calling thread until it is released. A host's executor must get no task while the
  /// mutex is held, since its threads may be waiting for that mutex. A ThreadPool waits for no thread that
  /// has yet to start a task, so it needs none of this.
  class HeldBack final : public Executor {
   public:
    explicit HeldBack(std::shared_ptr<Executor> host) : host_(std::move(host)) {}
    void release() { current_ = host_; }

    int workers() const override { return current_->workers(); }
    void parallel_for(Index count, TaskRef task) override { current_->parallel_for(count, task); }
    bool nests() const override { return current_->nests(); }

   private:
    std::shared_ptr<Executor> host_;
    std::shared_ptr<Executor> current_ = std::make_shared<InlineExecutor>();
  };

  /// It measures without the mutex, because that gives the executor tasks. Threads that do so at the same
  /// time get the same margins.
  const Margins& measured(const TextInput& input, const EncoderModel& narrow) const {
    if (const std::lock_guard lock(mutex_); measured_) return *measured_;
    Tensor<float, 2> errors = probe(input, narrow);
    const Tensor<float, 2> exact = probe(input, wide_model(narrow));
    std::ranges::transform(errors, exact, errors.begin(), std::minus{});
    const std::lock_guard lock(mutex_);
    if (!measured_)
      measured_.emplace(std::move(errors), error_factor / std::sqrt(float{probe_texts.size()}), thresholds_);
    return *measured_;
  }

  /// Logits, [outputs, probe texts].
  Tensor<float, 2> probe(const TextInput& input, const EncoderModel& model) const {
    Tensor<float, 2> logits(head_.outputs(), probe_texts.size());
    Index text = 0;
    input.run<std::string_view>(model, probe_texts, [&](const Encoding&, EncoderModel::Rows rows) {
      attend::copy(rows[0], logits.view().transpose()[text++]);
    });
    return logits;
  }

  StoredEncoder stored_;
  HeadParameters head_;
  bool thresholds_;
  std::shared_ptr<Executor> host_;
  Margins widest_;

  mutable std::mutex mutex_;  // guards these two, which never change once they are set
  mutable std::optional<EncoderModel> wide_;
  mutable std::optional<Margins> measured_;
};

}  // namespace attend::inline ATTEND_ISA
