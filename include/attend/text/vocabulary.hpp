#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/index.hpp"
#include "attend/text/bytes.hpp"

namespace attend::inline ATTEND_ISA::text {

inline constexpr TokenId no_token = -1;

/// Tokens by id and ids by token: one block of text, and an open hash table of four bytes a slot.
class Vocabulary {
 public:
  static constexpr int id_bits = 22;
  static constexpr Index max_size = (Index{1} << id_bits) - 1;
  /// How many bytes `find_padded` may read past the end of its argument.
  static constexpr std::size_t padding = 16;

  /// Where a token lies in the text. An id that is not in use has size 0.
  struct Entry {
    std::uint32_t offset = 0, size = 0;
  };

  /// A token's first 16 bytes, filled up with zeros.
  struct Head {
    std::uint64_t low, high;

    bool operator==(const Head&) const = default;
    std::uint64_t hash() const { return mix(low + high * 0xD6E8FEB86659FD93); }
  };

  static Head head(const char* token, std::size_t size) {
    static constexpr std::array<char, 2 * padding> ones_then_zeros = [] {
      std::array<char, 2 * padding> mask{};
      for (std::size_t i = 0; i < padding; ++i) mask[i] = '\xFF';
      return mask;
    }();
    const char* mask = ones_then_zeros.data() + padding - std::min(size, padding);
    return {bytes::load(token) & bytes::load(mask), bytes::load(token + 8) & bytes::load(mask + 8)};
  }

  static std::uint64_t mix(std::uint64_t value) { return (value ^ value >> 32) * 0x9E3779B97F4A7C15; }

  /// `entries[id]` points into `text`. Of equal tokens, the last is the one that is found.
  Vocabulary(std::string text, std::vector<Entry> entries)
      : text_(std::move(text.append(padding, '\0'))),
        entries_(std::move(entries)),
        slots_(std::bit_ceil(2 * entries_.size() + 1), empty),
        last_slot_(slots_.size() - 1) {
    // Low ids tend to be the frequent tokens: going in first, they are found at the first probe.
    for (TokenId id = 0; id < size(); ++id) {
      if (token(id).empty()) continue;
      const Probe found = probe(token(id));
      slots_[found.slot] = found.tag | static_cast<std::uint32_t>(id);
      longest_ = std::max(longest_, token(id).size());
    }
  }

  Index size() const { return std::ssize(entries_); }
  std::size_t longest() const { return longest_; }
  std::string_view token(TokenId id) const { return {text_.data() + entries_[id].offset, entries_[id].size}; }

  /// The id, or no_token.
  [[gnu::always_inline]] TokenId find_padded(std::string_view token) const { return probe(token).id; }

  TokenId find(std::string_view token) const {
    std::string padded(token);
    return find_padded({padded.append(padding, '\0').data(), token.size()});
  }

 private:
  static constexpr std::uint32_t empty = ~std::uint32_t{0}, id_mask = max_size;

  struct Probe {
    std::size_t slot;   ///< the token's, or the empty one where it belongs
    std::uint32_t tag;  ///< hash bits kept above the id, which settle most misses without reading the text
    TokenId id;
  };

  [[gnu::always_inline]] Probe probe(std::string_view token) const {
    const std::size_t size = token.size();
    const Head key = head(token.data(), size);  // NOLINT(bugprone-suspicious-stringview-data-usage)
    std::uint64_t hash = key.hash();
    for (std::size_t i = padding; i < size; ++i) hash = mix(hash + static_cast<unsigned char>(token[i]));
    const std::uint32_t tag = static_cast<std::uint32_t>(hash >> 32) & ~id_mask;
    for (std::size_t slot = hash >> 32 & last_slot_;; slot = (slot + 1) & last_slot_) {
      if (slots_[slot] == empty) return {slot, tag, no_token};
      const std::uint32_t id = slots_[slot] ^ tag;
      if (id > id_mask || entries_[id].size != size) continue;
      const char* stored = text_.data() + entries_[id].offset;
      if (key == head(stored, size) && (size <= padding || token == std::string_view(stored, size))) {
        return {slot, tag, static_cast<TokenId>(id)};
      }
    }
  }

  std::string text_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> slots_;
  std::size_t last_slot_;
  std::size_t longest_ = 0;
};

}  // namespace attend::inline ATTEND_ISA::text
