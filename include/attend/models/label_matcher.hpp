// The one rule by which the labels of a data set are matched to those of a model.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/model_files.hpp"
#include "attend/models/label_name.hpp"

namespace attend::inline ATTEND_ISA {

/// When the number i stands for the i-th of n names, counting from 0.
enum class Positions : std::uint8_t {
  never,
  if_all_present,  ///< Only if the data has every number from 0 to n - 1.
  always,
};

/// A label of the data, and the name that it was taken for.
struct LabelMatch {
  std::string label, name;
};

/// Matches labels to names as they are read. A label is a name in any case, the start of one name ("pos"),
/// or a name's position. Two different labels never share a name, unless one of them is its position.
class LabelMatcher {
 public:
  LabelMatcher(std::vector<std::string> names, Positions positions)
      : names_(std::move(names)), parsed_(names_.begin(), names_.end()), positions_(positions) {
    // "1" could be the name "1" or "1 star", or else the name after it.
    for (const LabelName& name : parsed_) {
      if (name.number) positions_ = Positions::never;
      if (name.key.find_first_of("0123456789") == 0)
        positions_ = std::min(positions_, Positions::if_all_present);
    }
  }

  /// The order of a model's labels is arbitrary, so training relies on it only where there are two, or
  /// where their names are nothing but their positions.
  static Positions positions_in_training(std::span<const std::string> names) {
    std::size_t numbered = 0;
    while (numbered < names.size() && names[numbered] == concat("LABEL_", numbered)) ++numbered;
    return names.size() == 2 || numbered == names.size() ? Positions::if_all_present : Positions::never;
  }

  /// The index of the name that each of `labels` is, if they stand for all of a model's names and for each
  /// in one way. Only then does a trained head keep its meaning.
  static std::optional<std::vector<std::size_t>> one_to_one(std::span<const std::string> labels,
                                                            const std::vector<std::string>& names) {
    LabelMatcher matcher(names, positions_in_training(names));
    std::vector<std::size_t> indices;
    try {
      for (const std::string& label : labels) indices.push_back(matcher.add(label));
      matcher.check_complete();
    } catch (const ArgumentError&) {
      return std::nullopt;
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (matcher.taken_.contains({i, false}) == matcher.taken_.contains({i, true})) return std::nullopt;
    }
    return indices;
  }

  /// The index of the name that `label` would be if it were the only one.
  std::optional<std::size_t> find(const LabelName& label) const {
    const std::optional<std::size_t> named = by_name(label);
    return named ? named : by_position(label);
  }

  /// Returns the index of the label's name. Throws if it has none, or if another label has taken it.
  std::size_t add(const std::string& written) {
    if (const auto known = indices_.find(written); known != indices_.end()) return known->second;
    const LabelName label(written);
    const std::optional<std::size_t> index = find(label);
    if (!index) {
      throw ArgumentError("the label \"", excerpt(label.spelling), "\" is not one of ", listed_names(),
                          positions_ == Positions::never ? "" : concat(", or 0 to ", names_.size() - 1));
    }
    const LabelName& holder = taken_.try_emplace({*index, !by_name(label)}, label).first->second;
    if (holder.key != label.key || holder.decimal_comma != label.decimal_comma) {
      throw ArgumentError("the labels \"", excerpt(holder.spelling), "\" and \"", excerpt(label.spelling),
                          "\" differ, but both would be ", excerpt(names_[*index]));
    }
    if (label.decimal_comma && label.spelling != parsed_[*index].spelling) read_as_number_ = label.spelling;
    only_decimal_commas_ = only_decimal_commas_ && label.decimal_comma;
    if (!read_as_number_.empty() && !only_decimal_commas_)
      throw ArgumentError("the label \"", read_as_number_, "\" may be a list, since others lack its comma");
    return indices_[written] = *index;
  }

  /// Whether the numbers so far, if any, are enough to be positions.
  bool is_complete() const {
    const std::size_t count = positions_used().size();
    return positions_ == Positions::always || count == 0 || count == names_.size();
  }

  /// To be called after the last label.
  void check_complete() const {
    if (is_complete()) return;
    throw ArgumentError("the labels have only ", excerpt(comma_separated(positions_used())),
                        " of the numbers 0 to ", names_.size() - 1, ", so it is ambiguous which of ",
                        listed_names(), " they are");
  }

  /// Each spelling so far, in the order of their names.
  std::vector<LabelMatch> matches() const {
    std::set<std::pair<std::size_t, std::string>> spellings;
    for (const auto& [written, index] : indices_) spellings.emplace(index, LabelName(written).spelling);
    std::vector<LabelMatch> matches;
    for (const auto& [index, spelling] : spellings) matches.push_back({spelling, names_[index]});
    return matches;
  }

 private:
  /// "very_good" and "very-good" read as "very good". The hyphen of "A-" stays, since it joins nothing.
  static std::string spaced(std::string key) {
    for (std::size_t i = 1; i + 1 < key.size(); ++i) key[i] = key[i] == '_' || key[i] == '-' ? ' ' : key[i];
    return key;
  }

  /// Three or more characters that end inside a word: "pos" of "positive", but not "AAA" of "AAA-".
  static bool abbreviates(std::string_view start, std::string_view name) {
    const auto is_letter = [](text::Character c) {
      return (text::unicode::flags(c.code) & text::unicode::letter) != 0;
    };
    return name.size() > start.size() && name.starts_with(start) &&
           std::ssize(start) - std::ranges::count_if(start, text::is_continuation) >= 3 &&
           is_letter(text::character_before(name, start.size())) &&
           is_letter(text::character_at(name, start.size()));
  }

  std::optional<std::size_t> only(const auto& fits) const {
    if (std::ranges::count_if(parsed_, fits) != 1) return std::nullopt;
    return std::ranges::find_if(parsed_, fits) - parsed_.begin();
  }

  /// From the strictest reading to the loosest.
  std::optional<std::size_t> by_name(const LabelName& label) const {
    auto found = only([&](const LabelName& name) { return name.spelling == label.spelling; });
    if (!found) found = only([&](const LabelName& name) { return name.key == label.key; });
    if (found) return found;
    if (label.number)
      return only([&](const LabelName& name) { return label.whole() && name.whole() == label.whole(); });
    const std::string words = spaced(label.key);
    found = only([&](const LabelName& name) { return spaced(name.key) == words; });
    return found ? found : only([&](const LabelName& name) { return abbreviates(words, spaced(name.key)); });
  }

  std::optional<std::size_t> by_position(const LabelName& label) const {
    const double position = label.whole().value_or(-1);
    if (positions_ == Positions::never || position < 0 || position >= static_cast<double>(names_.size()))
      return std::nullopt;
    return static_cast<std::size_t>(position);
  }

  std::vector<std::size_t> positions_used() const {
    std::vector<std::size_t> positions;
    for (const auto& [use, label] : taken_) {
      if (use.second) positions.push_back(use.first);
    }
    return positions;
  }

  std::string listed_names() const { return excerpt(comma_separated(names_)); }

  std::vector<std::string> names_;
  std::vector<LabelName> parsed_;
  Positions positions_;
  std::map<std::string, std::size_t> indices_;               // by spelling
  std::map<std::pair<std::size_t, bool>, LabelName> taken_;  // by index, and whether by position
  std::string read_as_number_;                               // a label such as "1,0"
  bool only_decimal_commas_ = true;
};

}  // namespace attend::inline ATTEND_ISA
