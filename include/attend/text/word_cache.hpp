#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "attend/text/vocabulary.hpp"

namespace attend::inline ATTEND_ISA::text {

/// The ids of short words that were met before. A slot keeps the first word that asks for it, so threads
/// share it without a lock; frequent words tend to come first. Words need Vocabulary::padding bytes after
/// them.
class WordCache {
 public:
  /// It has about a slot for every four `tokens` of the vocabulary, and at most 4 MB.
  explicit WordCache(Index tokens) : slots_(std::bit_ceil(std::min<std::size_t>(tokens / 4, 1 << 16))) {}

  /// Appends the word's ids. If they are not here, `find()` appends them, and says whether they may be kept.
  void encode(std::string_view word, std::vector<TokenId>& ids, const auto& find) const {
    const bool fits = word.size() <= most_bytes;
    const Key key = fits ? key_of(word) : Key{};
    Slot& slot = slot_of(key);
    std::uint16_t size = slot.size.load(std::memory_order_acquire);
    if (fits && size == word.size() && slot.key == key) {
      for (std::size_t i = 0; i < slot.count; ++i) ids.push_back(slot.ids[i]);
      return;
    }
    const std::size_t first = ids.size();
    if (!find() || !fits || ids.size() - first > most_ids) return;
    if (size != vacant || !slot.size.compare_exchange_strong(size, claimed)) return;
    slot.key = key;
    slot.count = static_cast<std::uint16_t>(ids.size() - first);
    std::copy(ids.begin() + first, ids.end(), slot.ids.begin());
    slot.size.store(static_cast<std::uint16_t>(word.size()), std::memory_order_release);
  }

 private:
  static constexpr std::size_t most_bytes = 2 * Vocabulary::padding, most_ids = 7;
  static constexpr std::uint16_t vacant = 0, claimed = 0xFFFF;

  struct Key {
    Vocabulary::Head first, second;
    bool operator==(const Key&) const = default;
  };

  /// One line of the processor's cache.
  struct alignas(64) Slot {
    Key key{};
    std::array<TokenId, most_ids> ids{};
    std::uint16_t count = 0;
    std::atomic<std::uint16_t> size = vacant;  ///< of the word, once the rest is written
  };

  static Key key_of(std::string_view word) {
    const std::size_t split = std::min(word.size(), Vocabulary::padding);
    return {Vocabulary::head(&word[0], split), Vocabulary::head(&word[0] + split, word.size() - split)};
  }

  Slot& slot_of(const Key& key) const {
    return slots_[Vocabulary::mix(key.first.hash() + key.second.hash()) >> 32 & (slots_.size() - 1)];
  }

  mutable std::vector<Slot> slots_;
};

}  // namespace attend::inline ATTEND_ISA::text
