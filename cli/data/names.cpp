#include "data/names.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/text/unicode.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

std::string label_key(const std::string& label) {
  const std::optional<double> number = number_of(label);
  return number ? fixed(*number, 6) : folded(label);
}

}  // namespace

std::string caseless(std::string_view name) {
  namespace unicode = text::unicode;
  std::string result;
  const auto add = [&](char32_t code) {
    const unicode::Mapping* lower = unicode::find(unicode::lowercases, code);
    text::append_utf8(lower != nullptr ? lower->first : code, result);
  };
  for (std::size_t at = 0; at < name.size();) {
    const auto [code, size] = text::character_at(name, at);
    at += size;
    if (code >= 128) {
      unicode::decompose(code, add);
    } else {
      result += static_cast<char>(code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code);
    }
  }
  return result;
}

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
    if (ignored.find(code) == std::u32string_view::npos) kept += name.substr(at, size);
    at += size;
  }
  return caseless(kept);
}

Column::Column(std::string flag, const std::string& chosen, std::vector<std::string> usual)
    : flag_(std::move(flag)), accepted_(chosen.empty() ? std::move(usual) : std::vector{chosen}) {
  for (const std::string& name : accepted_) keys_.push_back(folded(name));
}

bool Column::accepts(std::string_view name) const {
  return std::find(keys_.begin(), keys_.end(), folded(name)) != keys_.end();
}

Column Column::text(const InputOptions& options) {
  return {"--text-column",
          options.text_column,
          {"text", "sentence", "review", "review text", "comment", "tweet"}};
}

Column Column::pair(const InputOptions& options) {
  return {"--pair-column", options.pair_column, {"text_pair"}};
}

Column Column::label(const InputOptions& options) {
  return {"--label-column", options.label_column, {"label", "labels", "sentiment", "class", "target"}};
}

std::vector<std::size_t> Column::matches(std::span<const std::string> names) const {
  std::vector<std::size_t> found;
  for (const std::string& wanted : keys_) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (folded(names[i]) == wanted) found.push_back(i);
    }
    if (&wanted == &keys_.front() && !found.empty()) break;
  }
  // Of "Text" and "text", the exact spelling wins.
  const auto inexact = [&](std::size_t i) { return names[i] != accepted_.front(); };
  if (!std::all_of(found.begin(), found.end(), inexact)) std::erase_if(found, inexact);
  return found;
}

std::size_t Column::find(std::span<const std::string> names) const {
  const std::vector<std::size_t> found = matches(names);
  if (found.size() == 1) return found.front();
  const std::string problem = found.empty() ? concat("there is no \"", accepted_.front(), "\"")
                                            : concat("both \"", names[found[0]], "\" and \"", names[found[1]],
                                                     "\" could be the \"", accepted_.front(), "\"");
  throw FileError(problem, " among the columns ", excerpt(comma_separated(names), 200), "; name one with ",
                  flag_);
}

LabelMatcher::LabelMatcher(std::span<const std::string> labels, std::span<const std::string> aliases)
    : exact_(!aliases.empty()) {
  if (exact_ && aliases.size() != labels.size()) {
    throw FlagError("--labels has ", aliases.size(), " names, but the model has ", labels.size(),
                    " labels: ", comma_separated(labels));
  }
  for (const std::string& name : exact_ ? aliases : labels) {
    names_.push_back(name);
    keys_.push_back(label_key(name));
  }
  // Where the labels are numbers themselves, such as 1 to 5, a number cannot also be a position.
  exact_ = exact_ || std::any_of(names_.begin(), names_.end(), number_of);
  // Nor where they start with one: "1" could be "1 star", or the label after it.
  const auto counts = [](const std::string& name) {
    return !name.empty() && name[0] >= '0' && name[0] <= '9';
  };
  if (std::ranges::any_of(names_, counts)) return;
  for (std::size_t i = 0; !exact_ && i < names_.size(); ++i)
    positions_.push_back(label_key(std::to_string(i)));
}

std::optional<std::size_t> LabelMatcher::match(const std::string& key) const {
  const auto only = [](const std::vector<std::string>& keys, const auto& fits) -> std::optional<std::size_t> {
    if (std::count_if(keys.begin(), keys.end(), fits) != 1) return std::nullopt;
    return std::find_if(keys.begin(), keys.end(), fits) - keys.begin();
  };
  const auto same = [&](const std::string& name) { return name == key; };
  if (const auto named = only(keys_, same); named || exact_) return named;
  if (const auto numbered = only(positions_, same)) return numbered;
  return only(keys_, [&](const std::string& name) { return key.size() >= 3 && name.starts_with(key); });
}

std::size_t LabelMatcher::index(const std::string& label, const std::string& place) const {
  if (const auto found = match(label_key(label))) return *found;
  if (label.empty()) throw FileError(place, ": the label is empty; fill it in or remove the row");
  throw FileError(place, ": the label \"", excerpt(label), "\" is not one of ",
                  excerpt(comma_separated(names_), 200),
                  positions_.empty() ? "" : concat(", or 0 to ", names_.size() - 1),
                  "; list the file's labels in the model's order with --labels");
}

}  // namespace attend::cli
