#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/index.hpp"
#include "attend/text/vocabulary.hpp"

namespace attend::inline ATTEND_ISA::text {

/// A part of the normalized text between two added tokens: valid UTF-8, with Vocabulary::padding readable
/// bytes after it.
struct Stretch {
  std::string_view text;
  bool first;  ///< nothing comes before it
  bool last;   ///< nothing comes after it
};

/// Splits text into words and words into tokens.
class Model {
 public:
  explicit Model(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}
  virtual ~Model() = default;

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// Appends the ids of the words that no later text can change, and returns how many bytes they cover.
  virtual std::size_t encode(const Stretch& stretch, std::vector<TokenId>& ids) const = 0;

  /// Appends what `token` stands for.
  virtual void decode(std::string_view token, bool added, std::string& text) const = 0;

 private:
  Vocabulary vocabulary_;
};

}  // namespace attend::inline ATTEND_ISA::text
