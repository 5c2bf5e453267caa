#include "data/names.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/models/label_name.hpp"
#include "attend/text/unicode.hpp"
#include "support/output.hpp"

namespace attend::cli {

std::optional<double> number_of(std::string_view text) {
  std::string digits(without_margins(text));
  std::ranges::replace(digits, ',', '.');
  const char* const end = digits.data() + digits.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(digits.data() + int{digits.starts_with('+')}, end, value);
  return stop == end && error == std::errc() && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string_view without_margins(std::string_view text) {
  return text::unicode::trim_end(text.substr(text::unicode::skip_spaces(text, 0)));
}

std::string folded(std::string_view name) {
  constexpr std::u32string_view ignored = U" \t\n_-\u00a0\u200b\ufeff";
  std::string kept;
  for (std::size_t at = 0; at < name.size();) {
    const auto [code, size] = text::character_at(name, at);
    if (!ignored.contains(code)) kept += name.substr(at, size);
    at += size;
  }
  return caseless(kept);
}

Column::Column(std::string flag, const std::string& chosen, std::vector<std::string> usual)
    : flag_(std::move(flag)),
      name_(chosen.empty() ? usual.front() : chosen),
      keys_(chosen.empty() ? std::move(usual) : std::vector{chosen}) {
  for (std::string& key : keys_) key = folded(key);
}

bool Column::accepts(std::string_view name) const { return std::ranges::count(keys_, folded(name)) > 0; }

bool Column::among(const Cells& names) const {
  return std::ranges::any_of(names, [&](const std::string& name) { return accepts(name); });
}

// The exact spelling wins over another, as "text" does over "Text", and both over the other usual names.
std::size_t Column::find(const Cells& names) const {
  std::array<std::vector<std::size_t>, 3> by_rank;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (accepts(names[i]))
      by_rank[names[i] == name_ ? 0 : folded(names[i]) == keys_.front() ? 1 : 2].push_back(i);
  }
  const auto& found = !by_rank[0].empty() ? by_rank[0] : !by_rank[1].empty() ? by_rank[1] : by_rank[2];
  if (found.size() == 1) return found.front();
  const std::string problem =
      found.empty() ? "there is no"
                    : concat("both \"", names[found[0]], "\" and \"", names[found[1]], "\" could be the");
  throw FileError(problem, " \"", name_, "\" among the columns ", excerpt(comma_separated(names), 200),
                  "; name one with ", flag_);
}

Columns::Columns(const InputOptions& options)
    : text("--text-column", options.text_column,
           {"text", "sentence", "review", "review text", "comment", "tweet"}),
      pair("--pair-column", options.pair_column, {"text_pair"}),
      label("--label-column", options.label_column, {"label", "labels", "sentiment", "class", "target"}),
      wants_pair(options.paired),
      needs_pair(options.paired && !options.pair_column.empty()),
      needs_label(options.labelled) {}

void Columns::find(const Cells& names) {
  text_place = text.find(names);
  const bool has_pair = needs_pair || (wants_pair && pair.among(names) && !pair.accepts(text.name()));
  pair_place = has_pair ? std::optional(pair.find(names)) : std::nullopt;
  if (needs_label) label_place = label.find(names);
}

Record Columns::take(Cells& cells, std::size_t line, Cells kept) const {
  Record record{.label = label_place ? cells[*label_place] : "", .line = line, .cells = std::move(kept)};
  if (record.label.size() > max_label_bytes)
    throw FileError("the label is over ", max_label_bytes, " bytes; check --label-column");
  if (pair_place) record.pair = cells[*pair_place];
  record.text = std::move(cells[text_place]);
  return record;
}

}  // namespace attend::cli
