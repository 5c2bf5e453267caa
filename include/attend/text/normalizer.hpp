#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/rewriter.hpp"

namespace attend::inline ATTEND_ISA::text {

/// A stage that rewrites text before it is split into words.
class Normalizer {
 public:
  virtual ~Normalizer() = default;

  virtual void apply(std::string_view text, Rewriter& output) const = 0;

  /// Whether a text that is cut between these two characters gives the same output in two parts.
  virtual bool can_cut(char32_t before, char32_t after) const = 0;

  /// Whether it takes any bytes, and reads the invalid ones as U+FFFD. The first stage must.
  virtual bool repairs() const { return true; }
};

using Normalizers = std::vector<std::unique_ptr<const Normalizer>>;

/// Takes a text that arrives in parts through the normalizers. Each holds back the end of its input, which
/// the next part may change.
class NormalizerChain {
 public:
  NormalizerChain(const Normalizers& normalizers, bool traces)
      : normalizers_(normalizers), stages_(normalizers.size()), traces_(traces) {}

  /// The bytes that are held back.
  std::size_t held() const {
    std::size_t size = unread_;
    for (const Stage& stage : stages_) size += stage.input.text.size();
    return size;
  }

  /// The next part is `source` from `at` on, and ends on a whole character. Nothing of the `last` is held
  /// back.
  void append(std::string_view source, std::size_t at, bool last, TracedText& output) {
    // The first stage reads the source in place.
    at -= unread_;
    std::vector<Origin>& origins = stages_.front().input.origins;
    origins.clear();
    for (std::size_t i = at; traces_ && i < source.size(); ++i) origins.push_back(static_cast<Origin>(i));
    unread_ = source.size() - at - run(0, source.substr(at), last, output);
    for (std::size_t i = 1; i < stages_.size(); ++i)
      stages_[i].input.remove_prefix(run(i, stages_[i].input.text, last, output));
  }

  void restart() {
    if (held() == 0 && !traces_) return;
    stages_.assign(stages_.size(), {});
    unread_ = 0;
  }

 private:
  struct Stage {
    TracedText input;
    std::vector<Origin> queue;
  };

  static std::size_t last_cut(const Normalizer& normalizer, std::string_view text) {
    if (text.empty()) return 0;
    Character after = character_before(text, text.size());
    for (std::size_t at = text.size() - after.size; at > 0; at -= after.size) {
      const Character before = character_before(text, at);
      if (normalizer.can_cut(before.code, after.code)) return at;
      after = before;
    }
    return 0;
  }

  /// Returns how much of `text` the stage has used.
  std::size_t run(std::size_t index, std::string_view text, bool last, TracedText& output) {
    Stage& stage = stages_[index];
    if (!last) text = text.substr(0, last_cut(*normalizers_[index], text));
    if (!text.empty()) {
      Rewriter rewriter(text, traces_ ? stage.input.origins.data() : nullptr, stage.queue,
                        index + 1 < stages_.size() ? stages_[index + 1].input : output);
      normalizers_[index]->apply(text, rewriter);
    }
    if (last) stage.queue.clear();
    return text.size();
  }

  const Normalizers& normalizers_;
  std::vector<Stage> stages_;
  bool traces_;
  std::size_t unread_ = 0;  ///< of the source
};

inline std::string normalize(std::string_view text, const Normalizers& normalizers) {
  TracedText output;
  NormalizerChain(normalizers, false).append(text, 0, true, output);
  return std::move(output.text);
}

}  // namespace attend::inline ATTEND_ISA::text
