// Records that have a second text.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/tokenizer.hpp"
#include "data/reader.hpp"

namespace attend::cli {

inline std::string_view second_text(const Record& record) {
  return record.pair ? std::string_view(*record.pair) : std::string_view();
}

/// An empty second text makes no pair, as in Transformers.
inline bool is_pair(const Record& record) { return !second_text(record).empty(); }

/// For a subcommand or a flag that reads one text at a time, and so would drop the second.
inline void refuse_pairs(const Reader& reader, const std::vector<Record>& batch, std::string_view name) {
  const auto pair = std::ranges::find_if(batch, is_pair);
  if (pair == batch.end()) return;
  throw FileError(reader.place(*pair), ": there is a second text, in text_pair or --pair-column, but ", name,
                  " takes no pairs; join the two texts, or leave the second out with --no-pairs");
}

/// A result for each record, in order: from one call on the single texts and one on the pairs.
auto for_texts_and_pairs(const std::vector<Record>& batch, const auto& on_texts, const auto& on_pairs) {
  std::vector<std::string_view> texts;
  std::vector<TextPair> pairs;
  for (const Record& record : batch) {
    if (is_pair(record)) {
      pairs.push_back({record.text, second_text(record)});
    } else {
      texts.emplace_back(record.text);
    }
  }
  auto of_texts = on_texts(texts);
  if (pairs.empty()) return of_texts;
  auto of_pairs = on_pairs(pairs);
  decltype(of_texts) results;
  auto next_text = of_texts.begin(), next_pair = of_pairs.begin();
  for (const Record& record : batch)
    results.push_back(std::move(is_pair(record) ? *next_pair++ : *next_text++));
  return results;
}

}  // namespace attend::cli
